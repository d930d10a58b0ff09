/* What the preload reads of a program: its kind, its symbol table, and its runtime's code. */
#include <sys/mman.h>

#include "client/preload/sanitizer/print_site.h"
#include "client/preload/sanitizer/print_site_decoder.h"
#include "client/preload/sanitizer/symbol_table.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/raw/program.h"

static void inspect(struct bytes file)
{
    AUTO_CLOSE int fd = memfd_create("program", MFD_CLOEXEC);
    if (fd < 0 || file_write_all(fd, file.data, file.size) < 0)
        abort();
    struct program program;
    program_inspect(fd, &program);
    if (program.kind == PROGRAM_SCRIPT &&
        !memchr(program.interpreter, '\0', sizeof program.interpreter))
        abort();
}

static bool lies_in(struct bytes whole, uintptr_t start, size_t size)
{
    return start >= (uintptr_t)whole.data && start + size <= (uintptr_t)whole.data + whole.size;
}

/* The patch must fit the place, and the functions that it calls must be in the code. */
static void search_code(struct bytes code)
{
    struct print_site site;
    for (struct cursor part = cursor_over(code); print_site_find(code, &part, &site);) {
        uint8_t patch[PRINT_SITE_PATCH_MAX];
        print_site_make_patch(&site, UINTPTR_MAX, patch);
        if (site.size < 16 || site.size > sizeof patch || !print_site_is_patched(patch) ||
            !lies_in(code, site.first_call, site.size) || !lies_in(code, site.write, 1) ||
            !lies_in(code, site.remove_colours, 1))
            abort();
    }
    print_site_find_stored_variable(code);
}

/* The search above uses only this machine's decoder. */
static void decode(const struct decoder *decoder, struct bytes code)
{
    uintptr_t variable;
    struct decoded_call call;
    const uint8_t *load = decoder->find_tested_load(cursor_over(code), &variable);
    if (load && !lies_in(code, (uintptr_t)load, 1))
        abort();
    if (decoder->read_last_call(code, &call) && !lies_in(code, (uintptr_t)call.start, 1))
        abort();
    decoder->find_passed_variable(code);
    decoder->count_stores(code, &variable);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes file = {data, size};
    inspect(file);
    const ElfW(Sym) *symbol = symbol_table_find(file, STT_FUNC, "ma");
    if (symbol && !lies_in(file, (uintptr_t)symbol, sizeof *symbol))
        abort();
    search_code(file);
    decode(&decoder_x86_64, file);
    decode(&decoder_aarch64, file);
    return 0;
}
