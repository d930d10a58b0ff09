/* Each event takes the lock, finds its runtime, and is handed on:
 *
 *   a module is loaded         hooks_on_load             runtime.c finds where a runtime prints
 *   a runtime prints           before_write, copy_text   transcript.c follows its reports
 *   it asks for a name         symbolize                 ask.c, or a placeholder
 *   ASan has ended an error    after_address_error       that report ends
 *   a fuzzer saves its input   hooks_before_create       delivery.c tells the run
 *   the process ends           flush                     every report ends */
#include "client/preload/sanitizer/hooks.h"

#include "client/preload/sanitizer/ask.h"
#include "client/preload/sanitizer/delivery.h"
#include "client/preload/sanitizer/interface.h"
#include "client/preload/sanitizer/lock.h"
#include "client/preload/sanitizer/reported.h"
#include "client/preload/sanitizer/transcript.h"
#include "lib/raw/phrase.h"
#include "lib/raw/run_link.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"
#include "proto/places.h"

#define CALLER ((uintptr_t)__builtin_return_address(0))

static struct {
    bool has_seen_program; /* it was searched for a runtime */
    bool has_printed;      /* some runtime has, so there may be a report to end at exit */
    unsigned query_flags;  /* what a runtime has set of demangling and inlined frames */
} state;

static char *before_write(char *text)
{
    struct runtime *runtime = runtime_at(CALLER);
    state.has_printed = true;
    if (lock_take()) {
        transcript_write(runtime, text);
        lock_release();
    } else {
        runtime->write(text);
        runtime->remove_colours(text);
    }
    return text;
}

static void copy_text(struct runtime *runtime, const char *text, size_t size)
{
    state.has_printed = true;
    if (lock_take()) {
        transcript_copy(runtime, text, size);
        lock_release();
    }
}

static void after_write(const char *text)
{
    struct runtime *runtime = runtime_at(CALLER);
    copy_text(runtime, text, __builtin_strlen(text));
    if (runtime->earlier_callback)
        runtime->earlier_callback(text);
}

/* The program's own calls of write() come here too, if the minimal runtime is linked into it. */
static ssize_t minimal_write(int fd, const void *data, size_t size)
{
    static const char start[] = "ubsan: ";
    struct runtime *runtime =
        fd == STDERR_FILENO && size > sizeof start ? runtime_at(CALLER) : NULL;
    if (runtime && system_is_readable((uintptr_t)data) &&
        __builtin_memcmp(data, start, sizeof start - 1) == 0)
        copy_text(runtime, data, size);
    return write(fd, data, size);
}

static void after_address_error(const char *text)
{
    (void)text;
    if (lock_take()) {
        transcript_end_address_error();
        lock_release();
    }
}

void hooks_before_create(const char *path)
{
    if (delivery_watches_files() && lock_take()) {
        delivery_note_file(path);
        lock_release();
    }
}

static void flush(bool is_dying)
{
    if (state.has_printed && lock_take()) {
        transcript_flush(is_dying);
        lock_release();
    }
}

static void on_death(void)
{
    flush(true);
}

__attribute__((destructor)) static void stop(void)
{
    flush(false);
}

bool sanitizer_has_reported(void)
{
    flush(transcript_was_fatal());
    return transcript_was_fatal();
}

/* A runtime's code is patched only under a run, which needs the text before it is written. One that
 * is in use already may be executing that code, and may have the program's own death callback, so
 * it gets neither the patch nor our callback. */
static void attach(uintptr_t address, bool is_in_use)
{
    struct listeners listeners = {
        .before_write = run_link_exists() && !is_in_use ? before_write : NULL,
        .callback = after_write,
        .after_address_error = after_address_error,
        .on_death = is_in_use ? NULL : on_death,
        .minimal_write = minimal_write,
    };
    runtime_attach(address, &listeners, is_in_use);
}

/* NULL if there are too many. */
static struct runtime *runtime_of(uintptr_t caller)
{
    if (!runtime_at(caller))
        attach(caller, true);
    return runtime_at(caller);
}

static void on_print(uintptr_t caller, const char *text)
{
    if (!lock_take())
        return;
    struct runtime *runtime = runtime_of(caller);
    if (runtime)
        runtime->calls_our_on_print = true;
    if (runtime && runtime->capture == CAPTURE_CALLBACK)
        runtime_keep_callback(runtime, after_write);
    lock_release();
    if (runtime && runtime->capture == CAPTURE_ON_PRINT)
        copy_text(runtime, text, __builtin_strlen(text));
}

/* It is in the table for the programs that were linked with an earlier release's hooks. */
static void on_undefined_report(uintptr_t caller)
{
    (void)caller;
}

static bool put_placeholder(const struct question *question, char *out, size_t capacity)
{
    struct phrase answer = phrase_over(out, capacity);
    bool is_code = question->kind == WIRE_QUERY_CODE;
    phrase_add(&answer, is_code ? PLACEHOLDER_CODE : PLACEHOLDER_DATA);
    phrase_add_number(&answer, question->module->loaded.wire.bias + question->offset, 16, 0);
    phrase_add(&answer, is_code ? "\n??:0:0\n\n" : "\n0 0\n??:0\n\n");
    return !answer.cut;
}

static bool answer(struct runtime *runtime, struct question *question, char *out, size_t capacity)
{
    runtime->has_asked = true;
    bool is_gcc = runtime_is_gcc(runtime);
    if (!is_gcc && runtime->options.no_external_symbolizer)
        return false;
    /* A frame's variables are not printed as the symbolizer gives them, so they cannot wait. */
    enum naming naming =
        question->kind == WIRE_QUERY_FRAME ? NAMING_REAL : transcript_choose_naming(runtime);
    if (naming != NAMING_REAL)
        return naming == NAMING_PLACEHOLDER && put_placeholder(question, out, capacity);
    /* libbacktrace heeds neither symbolize_inline_frames nor demangle. */
    question->flags = is_gcc ? WIRE_QUERY_AS_GCC : question->flags | WIRE_QUERY_AS_CLANG;
    question->is_in_report = transcript_is_reporting(runtime);
    return ask(question, out, capacity);
}

static bool symbolize(uintptr_t caller, enum wire_query_kind kind, const char *module,
                      uint64_t offset, char *out, size_t capacity)
{
    if (!lock_take())
        return false;
    struct runtime *runtime = runtime_of(caller);
    struct question question = {modules_find(module), kind, state.query_flags, .offset = offset};
    bool is_answered = runtime && question.module && answer(runtime, &question, out, capacity);
    lock_release();
    return is_answered;
}

static void set_query_flag(enum wire_query_flag flag, bool on)
{
    state.query_flags = on ? state.query_flags | flag : state.query_flags & ~(unsigned)flag;
}

const struct hooks hooks = {symbolize, set_query_flag, on_print, on_undefined_report};

/* The program's runtime has started before any library, so its output is captured from the first
 * call. */
void hooks_on_load(uintptr_t address)
{
    if (!lock_take())
        return;
    uintptr_t program = startup_value(STARTUP_ENTRY);
    struct loaded_module module;
    if (!state.has_seen_program && !runtime_at(program))
        attach(program, false);
    state.has_seen_program = true;
    if (module_find(address, &module) && *module.link_map->l_name)
        attach(address, false);
    if (runtimes->capture) {
        modules_start();
        delivery_start();
    }
    lock_release();
}

/* For a program that is linked with the hooks, or whose libraries announce nothing. */
__attribute__((constructor(101))) static void start(void)
{
    if (&symd_preloaded_hooks_1 && symd_preloaded_hooks_1 != &hooks)
        return;
    uintptr_t exported = (uintptr_t)__sanitizer_set_report_fd;
    hooks_on_load(runtime_at(exported) ? 0 : exported);
}
