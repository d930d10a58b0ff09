#include "lib/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>

#include "lib/symbols/bounded_demanglers.h"
#include "lib/symbols/constraints.h"

enum {
    /* The demanglers recurse about once for each character. LLVM 19 takes up to 600 bytes for it.
     */
    STACK_PER_CHARACTER = 1024,
    /* libiberty also sets aside a slot for each pair of a template (I) and a reference (R or O). */
    STACK_PER_PAIR = 64,
    STACK_SPARE = 1024 * 1024,
    SHORT_NAME = 224, /* cannot need more than the spare stack */
    FIRST_CLANG_TO_JOIN_BRACKETS = 15,
};

struct demangling {
    const char *name;
    struct buffer *out;
    enum demangle_form form;
    size_t start;
    bool done;
    jmp_buf too_long;
};

static void add_piece(const char *piece, size_t size, void *context)
{
    struct demangling *work = context;
    /* Back-references let a short name stand for an exponentially long one. */
    if (work->out->failed || work->out->size - work->start + size > DEMANGLE_OUTPUT_MAX)
        longjmp(work->too_long, 1);
    buffer_add(work->out, piece, size);
}

static void *run_demanglers(void *context)
{
    struct demangling *work = context;
    if (setjmp(work->too_long))
        return NULL;
    if (work->name[1] == 'D') {
        work->done = d_demangle(work->name, DEMANGLE_OUTPUT_MAX, work->out);
        return NULL;
    }
    /* Rust goes first, as its older scheme is also valid C++. That one always has a hash. */
    const char *name = work->name;
    if (name[1] == 'R' || (work->form != DEMANGLE_LLVM && strstr(name, "17h")))
        work->done = rust_demangle_callback(name, 0, add_piece, work);
    if (work->done || name[1] != 'Z')
        return NULL;
    work->out->size = work->start;
    int options =
        DMGL_ANSI | DMGL_NO_RECURSE_LIMIT | (work->form == DEMANGLE_FULL ? DMGL_PARAMS : 0);
    if (work->form == DEMANGLE_FULL || work->form == DEMANGLE_NAME_ONLY)
        work->done = cplus_demangle_v3_callback(name, options, add_piece, work);
    /* Only newer releases of libiberty read a requires clause, and they print it. A name must not
     * depend on the release that symd was built with, so LLVM always reads those. */
    if (work->done && work->form == DEMANGLE_FULL)
        work->done = !strstr(buffer_text(work->out) + work->start, " requires ");
    if (!work->done && work->form != DEMANGLE_NAME_ONLY) {
        work->out->size = work->start;
        work->done = llvm_demangle(name, DEMANGLE_OUTPUT_MAX, work->out);
        if (work->done && work->form != DEMANGLE_LLVM)
            constraints_fill_parameters(name, DEMANGLE_OUTPUT_MAX, work->out, work->start);
    }
    return NULL;
}

static size_t stack_needed(const char *name, size_t length)
{
    if (length <= SHORT_NAME)
        return 0;
    size_t templates = 0, references = 0;
    for (size_t i = 0; i < length; i++) {
        templates += name[i] == 'I';
        references += name[i] == 'R' || name[i] == 'O';
    }
    return length * STACK_PER_CHARACTER + templates * references * STACK_PER_PAIR;
}

static void run_on_own_stack(struct demangling *work, size_t stack_size)
{
    pthread_attr_t attributes;
    pthread_t thread;
    if (pthread_attr_init(&attributes))
        return;
    if (!pthread_attr_setstacksize(&attributes, stack_size) &&
        !pthread_create(&thread, &attributes, run_demanglers, work))
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

bool demangle(const char *name, enum demangle_form form, struct buffer *out)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R' && name[1] != 'D'))
        return false;
    size_t length = strlen(name);
    if (length > DEMANGLE_INPUT_MAX)
        return false;
    struct demangling work = {.name = name, .out = out, .form = form, .start = out->size};
    size_t stack_size = stack_needed(name, length);
    if (stack_size <= STACK_SPARE)
        run_demanglers(&work);
    else
        run_on_own_stack(&work, stack_size + STACK_SPARE);
    if (!work.done)
        out->size = work.start;
    return work.done;
}

void demangle_as_clang_did(struct buffer *name, unsigned clang_version)
{
    if (!clang_version || clang_version >= FIRST_CLANG_TO_JOIN_BRACKETS)
        return;
    struct buffer older = {.failed = name->failed};
    const size_t length = strlen("operator>");
    for (const char *start = buffer_text(name), *at = start; *at; at++) {
        buffer_add_char(&older, *at);
        bool is_operator =
            (size_t)(at + 1 - start) >= length && memcmp(at + 1 - length, "operator>", length) == 0;
        if (at[0] == '>' && at[1] == '>' && !is_operator)
            buffer_add_char(&older, ' ');
    }
    buffer_deinit(name);
    *name = older;
}
