#include "daemon/indexer/module.h"

#include "daemon/indexer/elf/package_note.h"
#include "daemon/indexer/elf/relocation.h"
#include "lib/base/file.h"

enum {
    DWO_FILE_WEIGHT = 32 << 10, /* opening one takes as long as decoding so many bytes */
    /* Except on x86, LLVM merges globals into blocks of this size, and describes them by offset. */
    MERGED_GLOBALS_SIZE = 4096,
};

static void open_debug_info(struct module *module)
{
    const struct build_request *request = &module->request;
    struct image *image = &module->image;
    const char *path = request->real_path;
    if (!image_has_dwarf(image)) {
        const char *found = search_debug_file(request, image, &module->log, &module->debug_image);
        image = found ? &module->debug_image : image;
        path = found ? found : path;
    }
    if (request->kind == INDEX_OF_NAMES)
        return;
    struct debug_file_options options = {.with_locals = request->kind == INDEX_WITH_LOCALS,
                                         .with_types = request->kind == INDEX_OF_FIELDS};
    debug_file_init(&module->dwarf, image, options);
    if (image_has_dwarf(image))
        module->missing_alternate =
            search_alternate_file(request, image, path, &module->log, &module->alternate_image);
    if (module->alternate_image.elf) {
        debug_file_init(&module->alternate, &module->alternate_image, options);
        module->alternate.is_shared = true;
        module->dwarf.alternate = &module->alternate;
    }
    split_files_init(&module->split_files, request, path);
    uint16_t machine = image->header.e_machine;
    module->input = (struct decoder_input){
        .file = &module->dwarf,
        .split_files = &module->split_files,
        .with_locals = options.with_locals,
        .with_starts = request->kind == INDEX_WITH_STARTS,
        .has_global_entries = machine == EM_PPC64,
        .is_from_gold = image_section_size(&module->image, ".note.gnu.gold-version"),
        .variable_offset_max = machine == EM_X86_64 || machine == EM_386 ? 0 : MERGED_GLOBALS_SIZE,
    };
    image_get_layout(image, &module->input.code, &module->input.data);
}

/* Raises `newest` to the number that follows `mark` in the text, if there is one. */
static void note_version(const char *text, const char *mark, uint16_t *newest)
{
    const char *found = text ? strstr(text, mark) : NULL;
    unsigned long version = found ? strtoul(found + strlen(mark), NULL, 10) : 0;
    if (version > *newest && version <= UINT16_MAX)
        *newest = (uint16_t)version;
}

/* Compilers sign there, and so do all linkers but GNU's two, of which only gold folds functions. */
static void read_comments(struct module *module)
{
    struct bytes section = image_find_section(&module->image, ".comment");
    if (!section.size && module->debug_image.elf)
        section = image_find_section(&module->debug_image, ".comment");
    module->linker_can_fold = module->input.is_from_gold || !section.size;
    for (struct cursor comments = cursor_over(section); cursor_left(&comments);) {
        const char *comment = cursor_string(&comments);
        note_version(comment, "clang version ", &module->info.clang_version);
        note_version(strstr(comment, "GCC: ("), ") ", &module->info.gcc_version);
        module->linker_can_fold |= strstr(comment, "Linker: ") || strstr(comment, "mold ");
    }
}

struct module *module_open(const struct build_request *request, int fd)
{
    struct module *module = memory_check(calloc(1, sizeof *module));
    module->request = *request;
    module->request.real_path = memory_keep_text(&module->log.arena, request->real_path);
    module->request.directory = memory_keep_text(&module->log.arena, request->directory);
    if ((module->unusable = image_open(&module->image, fd)))
        return module;
    const GElf_Ehdr *header = &module->image.header;
    module->info.is_64_bit = header->e_ident[EI_CLASS] == ELFCLASS64;
    module->info.build_id = module->image.build_id;
    module->info.is_relocatable = header->e_type == ET_REL;
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN && header->e_type != ET_REL)
        module->unusable = "it is neither an executable nor a library nor an object file";
    else if (header->e_type == ET_REL && !relocation_knows_machine(header->e_machine))
        module->unusable = "it is an object file of an architecture whose relocations are unknown";
    if (module->unusable)
        return module;
    open_debug_info(module);
    read_comments(module);
    module->info.package = package_note_find(&module->image);
    image_get_load_span(&module->image, &module->info.load_start, &module->info.load_end);
    GElf_Phdr code = image_only_code_segment(&module->image);
    module->info.code_start = code.p_vaddr;
    module->info.code_end = code.p_vaddr + code.p_filesz;
    module->info.code_offset = code.p_offset;
    image_get_code(&module->image, &module->code);
    module->info.code_sample = image_sample(&module->code);
    return module;
}

void module_close(struct module *module)
{
    if (!module)
        return;
    claims_deinit(&module->claims);
    split_files_deinit(&module->split_files);
    debug_file_deinit(&module->dwarf);
    debug_file_deinit(&module->alternate);
    free(module->code.items);
    intervals_deinit(&module->input.code);
    intervals_deinit(&module->input.data);
    search_log_deinit(&module->log);
    image_close(&module->image);
    image_close(&module->debug_image);
    image_close(&module->alternate_image);
    free(module);
}

static bool log_is_current(const struct search_log *log)
{
    for (size_t i = 0; i < log->steps.count; i++) {
        struct file_stamp now = file_stamp_at(log->steps.items[i].path);
        if (!file_stamp_equal(&now, &log->steps.items[i].stamp))
            return false;
    }
    return true;
}

bool module_is_current(const struct module *module)
{
    return log_is_current(&module->log) && log_is_current(&module->split_files.log);
}

const struct claims *module_claims(struct module *module)
{
    bool is_short = module->dwarf.sections[DEBUG_INFO].bytes.size < module->request.small_size;
    if (!module->claims.is_complete)
        claims_add_rest(&module->claims, &module->dwarf, &module->input.code,
                        is_short ? 1 : module->request.threads);
    return &module->claims;
}

bool module_is_small(struct module *module)
{
    const struct section *sections = module->dwarf.sections;
    uint64_t size = sections[DEBUG_INFO].bytes.size + sections[DEBUG_LINE].bytes.size +
                    image_section_size(&module->image, ".dynsym") +
                    image_section_size(&module->image, ".symtab") +
                    image_section_size(&module->debug_image, ".symtab");
    if (size < module->request.small_size)
        size += module_claims(module)->skeleton_count * DWO_FILE_WEIGHT;
    return module->unusable || size < module->request.small_size;
}
