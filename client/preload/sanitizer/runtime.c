#include "client/preload/sanitizer/runtime.h"

#include "client/preload/sanitizer/interface.h"
#include "client/preload/sanitizer/print_site.h"
#include "client/preload/sanitizer/symbol_table.h"
#include "lib/raw/phrase.h"
#include "lib/raw/run_link.h"
#include "lib/raw/settings.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"

/* Every runtime has these. The code that prints is linked a little after the first, and right after
 * the second, unless the program has its own. */
#define EXPORTED_SYMBOL "__sanitizer_set_report_fd"
#define ADJACENT_SYMBOL "__sanitizer_on_print"
#define IMPORTED_SYMBOL "__sanitizer_symbolize_code"
#define PRINTING_SYMBOL "_ZN11__sanitizerL24SharedPrintfCodeNoBuffer"
#define CALLBACK_SYMBOL "_ZN11__sanitizerL23PrintfAndReportCallbackE"
/* Only gcc's runtimes contain libbacktrace. */
#define GCC_SYMBOL "__asan_backtrace_create_state"
#define GCC_MESSAGE "libbacktrace could not find executable"
#define MINIMAL_SYMBOL "__ubsan_handle_add_overflow_minimal"

enum {
    ADJACENT_SIZE = 8 * 1024,
    NEARBY_SIZE = 256 * 1024,
    STRIPPED_SEARCH_MAX = 16 * 1024 * 1024,
};

/* The start of the runtimes' variable. */
struct report_file {
    const void *mutex;
    int fd;
};

static STARTUP_LARGE struct runtime runtimes[RUNTIMES_MAX];
size_t runtime_count;
bool runtime_is_fuzzer;

struct runtime *runtime_at(uintptr_t address)
{
    for (struct runtime *runtime = runtimes; runtime < runtimes + runtime_count; runtime++)
        if (runtime->capture && address >= runtime->start && address < runtime->end)
            return runtime;
    return NULL;
}

static bool is_variable(const struct loaded_module *module, uintptr_t address)
{
    return address % sizeof(void *) == 0 &&
           module_segment_at(module, address, PF_W).size >= sizeof(void *);
}

/* A stripped file is known by one of libbacktrace's messages. */
static bool file_has_libbacktrace(struct loaded_module module)
{
    struct bytes file = symbol_table_map_file(module);
    bool has_symbols = file.size && symbol_table_find(file, STT_FUNC, PRINTING_SYMBOL);
    bool found = has_symbols && symbol_table_find(file, STT_FUNC, GCC_SYMBOL);
    for (size_t i = 0; !has_symbols && !found && i + sizeof GCC_MESSAGE < file.size; i++)
        found =
            file.data[i] == *GCC_MESSAGE && phrase_after((const char *)file.data + i, GCC_MESSAGE);
    SYSTEM_CALL(munmap, file.data, file.size);
    return found;
}

/* What the instructions point to must look as the runtime's variables do. */
static bool search(const struct loaded_module *module, uintptr_t from, size_t size,
                   struct print_site *site)
{
    struct bytes rest = module_segment_at(module, from, PF_X), code = module_code(module, from);
    struct cursor part =
        cursor_over((struct bytes){rest.data, size < rest.size ? size : rest.size});
    while (print_site_find(code, &part, site)) {
        const struct report_file *file = (const void *)site->report_file;
        if (is_variable(module, site->callback) && is_variable(module, (uintptr_t)file) &&
            is_variable(module, (uintptr_t)&file->fd) && file->fd >= -1 &&
            module_segment_at(module, (uintptr_t)file->mutex, PF_W).size)
            return true;
    }
    return false;
}

/* An exported symbol leads there at once. Rust, and gcc's -static-libasan, export none. */
static bool find_print_site(const struct runtime *runtime, const struct loaded_module *module,
                            struct print_site *site)
{
    uintptr_t exported = dynamic_address(&runtime->dynamic, EXPORTED_SYMBOL);
    uintptr_t adjacent = dynamic_address(&runtime->dynamic, ADJACENT_SYMBOL);
    if (exported &&
        ((adjacent - exported < NEARBY_SIZE && search(module, adjacent, ADJACENT_SIZE, site)) ||
         search(module, exported, NEARBY_SIZE, site)))
        return true;
    ElfW(Sym) function = symbol_table_look_up(*module, STT_FUNC, PRINTING_SYMBOL);
    if (function.st_value &&
        search(module, module->wire.bias + function.st_value, function.st_size, site))
        return true;
    return search(module, (uintptr_t)module_code(module, exported).data, STRIPPED_SEARCH_MAX, site);
}

void runtime_keep_callback(struct runtime *runtime, text_function *callback)
{
    if (*runtime->callback != callback) {
        runtime->earlier_callback = *runtime->callback;
        *runtime->callback = callback;
    }
}

static enum capture listen_to(struct runtime *runtime, const struct loaded_module *module,
                              const struct listeners *listeners)
{
    struct print_site site = {0};
    if (find_print_site(runtime, module, &site)) {
        runtime->write = (text_function *)site.write;
        runtime->remove_colours = (void (*)(char *))site.remove_colours;
        runtime->report_fd = &((const struct report_file *)site.report_file)->fd;
        uint8_t patch[PRINT_SITE_PATCH_MAX];
        print_site_make_patch(&site, (uintptr_t)listeners->before_write, patch);
        if (listeners->before_write && dynamic_overwrite(site.first_call, patch, site.size)) {
            runtime->patch = (const uint8_t *)site.first_call;
            return CAPTURE_BEFORE_WRITE;
        }
    } else {
        site.callback =
            module->wire.bias + symbol_table_look_up(*module, STT_OBJECT, CALLBACK_SYMBOL).st_value;
    }
    if (!is_variable(module, site.callback))
        return CAPTURE_ON_PRINT;
    runtime->callback = (text_function **)site.callback;
    runtime_keep_callback(runtime, listeners->callback);
    return CAPTURE_CALLBACK;
}

/* These show the end of a report that has no last line. The program may set its own instead. */
static void set_callbacks(struct runtime *runtime, const struct loaded_module *module,
                          const struct listeners *listeners)
{
    const struct dynamic *dynamic = &runtime->dynamic;
    uintptr_t set_death_callback = dynamic_address(dynamic, "__sanitizer_set_death_callback");
    if (set_death_callback && listeners->on_death)
        ((void (*)(void (*)(void)))set_death_callback)(listeners->on_death);

    const ElfW(Sym) *setter = dynamic_find(dynamic, "__asan_set_error_report_callback");
    if (!setter)
        return;
    uintptr_t set = dynamic->bias + setter->st_value;
    uintptr_t variable =
        print_site_find_stored_variable((struct bytes){(const void *)set, setter->st_size});
    runtime->error_callback = is_variable(module, variable) ? (text_function **)variable : NULL;
    runtime->own_error_callback = listeners->after_address_error;
    if (runtime->error_callback && !*runtime->error_callback)
        ((void (*)(text_function *))set)(listeners->after_address_error);
}

/* In the runtimes' own order. Of one that exports nothing, the tools are not known. */
static void read_options(struct runtime *runtime)
{
    static const struct tool {
        char symbol[32], variable[16];
    } tools[] = {
        {"__asan_init", "ASAN_OPTIONS="},    {"__hwasan_init", "HWASAN_OPTIONS="},
        {"__msan_init", "MSAN_OPTIONS="},    {"__tsan_init", "TSAN_OPTIONS="},
        {"__lsan_disable", "LSAN_OPTIONS="}, {"__ubsan_get_current_report_data", "UBSAN_OPTIONS="}};
    const char *(*const compiled_in[])(void) = {__asan_default_options, __hwasan_default_options,
                                                __msan_default_options, __tsan_default_options,
                                                __lsan_default_options, __ubsan_default_options};
    bool is_exported = dynamic_find(&runtime->dynamic, EXPORTED_SYMBOL);
    for (size_t i = 0; i < sizeof tools / sizeof *tools; i++) {
        runtime->options.undefined_prints_stack = false; /* only the last has that option */
        if (is_exported && !dynamic_find(&runtime->dynamic, tools[i].symbol))
            continue;
        options_parse(&runtime->options, compiled_in[i] ? compiled_in[i]() : NULL);
        options_parse(&runtime->options, settings_find(environ, tools[i].variable));
    }
    runtime->options.recovers |= &__msan_keep_going && __msan_keep_going;
}

/* An entry is also free once its module has been unloaded. */
static struct runtime *take_entry(const struct loaded_module *module)
{
    struct runtime *entry = runtimes;
    struct loaded_module present;
    while (entry < runtimes + runtime_count && entry->capture &&
           module_find(entry->start, &present))
        entry++;
    if (entry == runtimes + RUNTIMES_MAX)
        return NULL;
    runtime_count += entry == runtimes + runtime_count;
    *entry = (struct runtime){.start = module->wire.start, .end = module->wire.end};
    return entry;
}

static enum capture attach(struct runtime *runtime, const struct loaded_module *module,
                           const struct listeners *listeners, bool is_minimal)
{
    if (is_minimal) {
        uintptr_t slot = dynamic_find_slot(&runtime->dynamic, "write");
        return slot && dynamic_overwrite(slot, &listeners->minimal_write, sizeof(void *))
                   ? CAPTURE_MINIMAL
                   : CAPTURE_NONE;
    }
    read_options(runtime);
    set_callbacks(runtime, module, listeners);
    return listen_to(runtime, module, listeners);
}

/* A library that was unloaded can come back at the same address, as it is in its file. */
static bool is_attached(const struct loaded_module *module, const struct listeners *listeners)
{
    const struct runtime *runtime = runtime_at(module->wire.start);
    if (!runtime || runtime->start != module->wire.start || runtime->end != module->wire.end)
        return false;
    return runtime->patch ? print_site_is_patched(runtime->patch)
                          : runtime->callback && *runtime->callback == listeners->callback;
}

/* A runtime's own definition is weak, and libFuzzer's takes its place. */
static bool has_libfuzzer(const struct dynamic *program)
{
    const ElfW(Sym) *symbol = dynamic_find(program, "__sanitizer_cov_8bit_counters_init");
    return symbol && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL;
}

void runtime_attach(uintptr_t address, const struct listeners *listeners, bool calls_on_print)
{
    struct loaded_module module;
    if (!module_find(address, &module) || is_attached(&module, listeners))
        return;
    for (struct runtime *old = runtimes; old < runtimes + runtime_count; old++)
        if (old->capture && old->start < module.wire.end && module.wire.start < old->end)
            old->capture = CAPTURE_NONE;
    struct dynamic dynamic;
    dynamic_init(&dynamic, module.link_map);
    if (!*module.link_map->l_name)
        runtime_is_fuzzer = has_libfuzzer(&dynamic) && !settings_get(SETTING_INPUT);
    bool is_exported = dynamic_find(&dynamic, EXPORTED_SYMBOL);
    bool is_full = calls_on_print || is_exported || dynamic_imports(&dynamic, IMPORTED_SYMBOL);
    if (!is_full && !dynamic_find(&dynamic, MINIMAL_SYMBOL))
        return;
    struct runtime *runtime = take_entry(&module);
    if (runtime) {
        runtime->dynamic = dynamic;
        runtime->capture = attach(runtime, &module, listeners, !is_full);
    }
    /* A shared runtime's call of __sanitizer_on_print is bound to ours. */
    bool will_call = calls_on_print || (is_exported && *module.link_map->l_name);
    if (!runtime || !runtime->capture || (runtime->capture == CAPTURE_ON_PRINT && !will_call))
        run_link_tell_blind(RUN_BLIND_UNKNOWN_RUNTIME, NULL, -1);
}

/* A runtime in a program is clang's if it is exported. Otherwise it is gcc's or Rust's. */
bool runtime_is_gcc(struct runtime *runtime)
{
    struct loaded_module module;
    if (runtime->origin)
        return runtime->origin == ORIGIN_GCC;
    /* A static runtime beside a shared one calls the other's copy. */
    bool is_gcc = dynamic_find(&runtime->dynamic, GCC_SYMBOL) ||
                  (runtime_count > 1 && dynamic_find_slot(&runtime->dynamic, GCC_SYMBOL));
    if (!is_gcc && runtime->capture != CAPTURE_MINIMAL &&
        !dynamic_find(&runtime->dynamic, EXPORTED_SYMBOL) && module_find(runtime->start, &module))
        is_gcc = file_has_libbacktrace(module);
    runtime->origin = is_gcc ? ORIGIN_GCC : ORIGIN_CLANG;
    return is_gcc;
}

/* The runtime's own definitions are weak, and a program's are not. */
static bool has_default(const struct runtime *runtime, const char *name)
{
    const ElfW(Sym) *symbol = dynamic_find(&runtime->dynamic, name);
    return symbol && ELF64_ST_BIND(symbol->st_info) == STB_WEAK;
}

bool runtime_may_have_reader(const struct runtime *runtime)
{
    uintptr_t entry = startup_value(STARTUP_ENTRY);
    bool is_in_program = entry >= runtime->start && entry < runtime->end;
    if (!runtime->calls_our_on_print &&
        !(is_in_program && has_default(runtime, "__sanitizer_on_print")))
        return true;
    if (!has_default(runtime, "__sanitizer_report_error_summary") ||
        runtime_at((uintptr_t)__sanitizer_report_error_summary) != runtime)
        return true;
    return dynamic_find(&runtime->dynamic, "__asan_set_error_report_callback") &&
           !(runtime->error_callback && *runtime->error_callback == runtime->own_error_callback);
}
