#include "lib/log/names.h"

#include <stdlib.h>

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"

void names_deinit(struct names *names)
{
    free(names->frames);
    names->frames = NULL;
    names->capacity = 0;
}

static struct index *find_index(struct names *names, const struct place *place,
                                struct module_match *module)
{
    if (!names->find_module(names->context, place, module))
        *module = (struct module_match){0};
    return module->symbols ? symbols_index_at(module->symbols, module->offset) : NULL;
}

static bool is_gcc_runtime(struct span name)
{
    static const char *const names[] = {"libasan.so", "libhwasan.so", "liblsan.so", "libtsan.so",
                                        "libubsan.so"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (span_starts(name, names[i]))
            return true;
    return false;
}

/* A runtime is gcc's if it is one of gcc's libraries, or lies in a program that clang had no part
 * in. Other libraries say nothing, so the latest module that did counts for them. Only older
 * runtimes of gcc leave out a build-id. */
static enum runtime_maker find_maker(struct names *names, const struct place *place,
                                     const struct module_match *module, struct index *index)
{
    const struct index_info *info = index_info(index);
    if (names->told_maker)
        return names->told_maker;
    if (span_is_empty(place->build_id)) {
        bool omits_it = info->build_id.size && !span_is_empty(place->module) && !place->is_short;
        return omits_it || !info->clang_version ? MAKER_GCC : MAKER_CLANG;
    }
    struct span name = span_base_name(span_of(module->path ?: ""));
    if (info->clang_version)
        names->seen_maker = MAKER_CLANG;
    else if (is_gcc_runtime(name) || !span_find(name, ".so"))
        names->seen_maker = MAKER_NEWER_GCC;
    return names->seen_maker ?: MAKER_CLANG;
}

static const char *demangle_for(const struct names *names, enum runtime_maker maker,
                                struct symbols *symbols, const char *name)
{
    return (maker == MAKER_CLANG && !names->as_indexed ? symbols_demangle_as_llvm
                                                       : symbols_demangle)(symbols, name);
}

void names_find_code(struct names *names, const struct place *place, struct code *code)
{
    *code = (struct code){0};
    struct index *index = find_index(names, place, &code->module);
    if (!index)
        return;
    struct symbols *symbols = code->module.symbols;
    if (!names->frames && !(names->frames = malloc(INDEX_INLINE_DEPTH_MAX * sizeof *names->frames)))
        return;
    int count = symbols_find_code(symbols, code->module.offset, true, names->frames);
    code->frames = names->frames;
    code->clang_version = index_info(index)->clang_version;
    if (code->clang_version)
        names->seen_clang_version = code->clang_version;
    else if (strstr(code->module.path ?: "", "libclang_rt."))
        code->clang_version = names->seen_clang_version;
    code->maker = find_maker(names, place, &code->module, index);
    code->count = symbols_respell(symbols, code->module.offset,
                                  names->as_indexed            ? SPELLING_OWN
                                  : code->maker == MAKER_CLANG ? SPELLING_CLANG
                                                               : SPELLING_GCC,
                                  names->frames, count > 0 ? (size_t)count : 0);
    for (size_t i = 0; i < code->count; i++)
        names->frames[i].function =
            demangle_for(names, code->maker, symbols, names->frames[i].function);
}

bool names_find_data(struct names *names, const struct place *place, struct module_match *module,
                     struct source_variable *variable)
{
    struct index *index = find_index(names, place, module);
    if (!index || symbols_find_data(module->symbols, module->offset, variable) <= 0 ||
        !variable->name)
        return false;
    enum runtime_maker maker = names->told_maker
                                   ?: index_info(index)->clang_version ? MAKER_CLANG
                                                                       : MAKER_GCC;
    variable->name = demangle_for(names, maker, module->symbols, variable->name);
    return true;
}

const char *names_without_interceptor(const char *function)
{
    static const char *const prefixes[] = {"___interceptor_", "__interceptor_trampoline_",
                                           "__interceptor_"};
    for (size_t i = 0; function[0] == '_' && i < COUNT_OF(prefixes); i++)
        if (strncmp(function, prefixes[i], strlen(prefixes[i])) == 0)
            return function + strlen(prefixes[i]);
    return function;
}

void names_add_path(const struct names *names, const char *path, struct buffer *out)
{
    struct span text = span_of(path);
    if (names->strip_path_prefix)
        span_skip_past(&text, names->strip_path_prefix);
    span_skip(&text, "./");
    escape_bytes(out, ESCAPE_LINE, text.at, span_size(text));
}

void names_add_location(const struct names *names, const struct source_frame *frame,
                        struct buffer *out)
{
    names_add_path(names, frame->file, out);
    if (!frame->line)
        return;
    buffer_add_char(out, ':');
    buffer_add_decimal(out, frame->line);
    if (frame->column) {
        buffer_add_char(out, ':');
        buffer_add_decimal(out, frame->column);
    }
}

void names_add_build_id(const struct place *place, struct buffer *out)
{
    if (span_is_empty(place->build_id))
        return;
    buffer_add_text(out, " (BuildId: ");
    buffer_add_span(out, place->build_id);
    buffer_add_char(out, ')');
}

void names_add_module(const struct place *place, struct buffer *out)
{
    buffer_add_char(out, '(');
    buffer_add_span(out, place->module);
    buffer_add_char(out, '+');
    buffer_add_hex(out, place->offset);
    buffer_add_char(out, ')');
    names_add_build_id(place, out);
}
