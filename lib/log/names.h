/* Looks up a place, and prints what is there as the runtime that wrote the log would. */
#pragma once

#include "lib/log/dialect/line.h"
#include "lib/symbols/symbols.h"

struct module_match {
    struct symbols *symbols; /* NULL if there are none */
    const char *path;
    uint64_t offset; /* the place's link-time address */
};

/* Whose runtime wrote a log. */
enum runtime_maker {
    MAKER_UNKNOWN,
    MAKER_CLANG,
    MAKER_GCC,
    MAKER_NEWER_GCC, /* its SUMMARY follows the rule of clang 18 */
};

struct names {
    /* The look-ups, which give names as they are stored. Each sets `module` if it knows which that
     * is. `frames` has room for INDEX_INLINE_DEPTH_MAX. All lives until the next call. */
    size_t (*find_code)(void *context, const struct place *place, struct module_match *module,
                        struct source_frame *frames);
    bool (*find_data)(void *context, const struct place *place, struct module_match *module,
                      struct source_variable *variable);
    void *context;
    const char *strip_path_prefix; /* as the runtimes' option; NULL for none */
    struct source_frame *frames;   /* room for the last look-up */
    /* As the process told, if it did; and as the modules in the log have shown so far. */
    enum runtime_maker told_maker, seen_maker;
    unsigned seen_clang_version; /* a shared runtime does not show its own */
};

/* It lives until the next look-up. */
struct code {
    struct module_match module;        /* its path is NULL if it is unknown */
    const struct source_frame *frames; /* innermost first, demangled */
    size_t count;                      /* 0 if nothing is known */
    unsigned clang_version;            /* of the module's compiler; 0 for another */
    enum runtime_maker maker;          /* unknown for symd's own spelling */
};

enum names_spelling {
    AS_RUNTIME, /* as the sanitizer that wrote the log spells them */
    AS_INDEXED,
};

void names_deinit(struct names *names);

void names_find_code(struct names *names, const struct place *place, enum names_spelling spelling,
                     struct code *code);

/* The variable's name is demangled. */
bool names_find_data(struct names *names, const struct place *place, enum names_spelling spelling,
                     struct module_match *module, struct source_variable *variable);

/* The function without the prefix of an interceptor. */
const char *names_without_interceptor(const char *function);

/* "FILE:LINE:COLUMN", as far as it is known. The frame has a file. */
void names_add_location(const struct names *names, const struct source_frame *frame,
                        struct buffer *out);
/* ":LINE:COLUMN", or as much of it as is known. */
void names_add_line_and_column(const struct source_frame *frame, struct buffer *out);

void names_add_path(const struct names *names, const char *path, struct buffer *out);

/* " (BuildId: HEX)", if the place has one. */
void names_add_build_id(const struct place *place, struct buffer *out);

/* "(MODULE+0xOFFSET)" and the build-id. */
void names_add_module(const struct place *place, struct buffer *out);
