#include "lib/log/names.h"

#include <stdlib.h>

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"

enum {
    FIRST_NEWER_GCC = 15
};

void names_deinit(struct names *names)
{
    free(names->frames);
    names->frames = NULL;
}

static const char *const gcc_runtimes[] = {"libasan.so", "libhwasan.so", "liblsan.so",
                                           "libtsan.so", "libubsan.so",  NULL};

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
    else if (span_starts_any(name, gcc_runtimes) || !span_find(name, ".so"))
        names->seen_maker = info->gcc_version >= FIRST_NEWER_GCC ? MAKER_NEWER_GCC : MAKER_GCC;
    return names->seen_maker ?: MAKER_CLANG;
}

static const char *demangle_for(enum runtime_maker maker, struct symbols *symbols, const char *name)
{
    if (!symbols)
        return name;
    return (maker == MAKER_CLANG ? symbols_demangle_as_llvm : symbols_demangle)(symbols, name);
}

static void spell_as_runtime(struct names *names, const struct place *place, struct index *index,
                             struct code *code)
{
    code->clang_version = index_info(index)->clang_version;
    if (code->clang_version)
        names->seen_clang_version = code->clang_version;
    else if (strstr(code->module.path ?: "", "libclang_rt."))
        code->clang_version = names->seen_clang_version;
    code->maker = find_maker(names, place, &code->module, index);
    code->count = symbols_respell(code->module.symbols, code->module.offset,
                                  code->maker == MAKER_CLANG ? SPELLING_CLANG : SPELLING_GCC,
                                  names->frames, code->count);
}

void names_find_code(struct names *names, const struct place *place, enum names_spelling spelling,
                     struct code *code)
{
    names->frames = names->frames ?: malloc(INDEX_INLINE_DEPTH_MAX * sizeof *names->frames);
    *code = (struct code){.frames = names->frames};
    if (!names->frames)
        return;
    code->count = names->find_code(names->context, place, &code->module, names->frames);
    struct symbols *symbols = code->module.symbols;
    if (spelling == AS_RUNTIME && symbols && symbols_index(symbols))
        spell_as_runtime(names, place, symbols_index(symbols), code);
    for (size_t i = 0; i < code->count; i++)
        names->frames[i].function = demangle_for(code->maker, symbols, names->frames[i].function);
}

bool names_find_data(struct names *names, const struct place *place, enum names_spelling spelling,
                     struct module_match *module, struct source_variable *variable)
{
    *module = (struct module_match){0};
    if (!names->find_data(names->context, place, module, variable) || !variable->name)
        return false;
    /* Without an index, the name is the report's own, and is demangled already. */
    if (!module->symbols || !symbols_index(module->symbols))
        return true;
    bool is_by_clang = index_info(symbols_index(module->symbols))->clang_version;
    enum runtime_maker maker = names->told_maker ?: is_by_clang ? MAKER_CLANG : MAKER_GCC;
    variable->name = demangle_for(spelling == AS_RUNTIME ? maker : MAKER_UNKNOWN, module->symbols,
                                  variable->name);
    return true;
}

const char *names_without_interceptor(const char *function)
{
    static const char *const prefixes[] = {"___interceptor_", "__interceptor_trampoline_",
                                           "__interceptor_"};
    for (size_t i = 0; function[0] == '_' && i < COUNT_OF(prefixes); i++)
        if (text_starts(function, prefixes[i]))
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
    names_add_line_and_column(frame, out);
}

void names_add_line_and_column(const struct source_frame *frame, struct buffer *out)
{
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
