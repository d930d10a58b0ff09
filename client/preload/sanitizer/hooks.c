#include "client/preload/sanitizer/hooks.h"

#include "client/preload/sanitizer/ask.h"
#include "client/preload/sanitizer/delivery.h"
#include "client/preload/sanitizer/interface.h"
#include "client/preload/sanitizer/reported.h"
#include "client/preload/sanitizer/transcript.h"
#include "client/shim/phrase.h"
#include "client/shim/run_link.h"
#include "client/shim/startup.h"
#include "client/shim/system_call.h"
#include "proto/places.h"

#define CALLER ((uintptr_t)__builtin_return_address(0))

enum {
    LOCK_PAUSE_NS = 200 * 1000
};

static long lock_owner;
static unsigned query_flags;
static bool has_started, has_printed;

/* False if this thread has the lock already: a signal, or the runtime's death, has interrupted it.
 * A lock whose thread a fork has left behind is taken over. */
static bool lock(void)
{
    long self = SYSTEM_CALL(gettid), owner = 0;
    while (!__atomic_compare_exchange_n(&lock_owner, &owner, self, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED)) {
        if (owner == self)
            return false;
        long pid = SYSTEM_CALL(getpid);
        if (SYSTEM_CALL(tgkill, pid, owner, 0) != -ESRCH) {
            SYSTEM_CALL(ppoll, NULL, 0, (&(struct kernel_time){0, LOCK_PAUSE_NS}));
            owner = 0;
        }
    }
    return true;
}

static void unlock(void)
{
    __atomic_store_n(&lock_owner, 0, __ATOMIC_RELEASE);
}

static void before_write(char *text)
{
    struct runtime *runtime = runtime_at(CALLER);
    has_printed = true;
    if (lock()) {
        transcript_write(runtime, text);
        unlock();
    } else {
        runtime->write(text);
        runtime->remove_colours(text);
    }
}

static void copy_text(struct runtime *runtime, const char *text, size_t size)
{
    has_printed = true;
    if (lock()) {
        transcript_copy(runtime, text, size);
        unlock();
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

void hooks_after_address_error(const char *text)
{
    (void)text;
    if (lock()) {
        transcript_end_address_error();
        unlock();
    }
}

void hooks_before_create(const char *path)
{
    if (delivery_awaits_input() && lock()) {
        delivery_send_input(path);
        unlock();
    }
}

static void flush(bool is_dying)
{
    if (has_printed && lock()) {
        transcript_flush(is_dying);
        unlock();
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

/* Only a run needs the text before it is written, so otherwise no code is changed. A runtime that
 * is in use already may have the program's death callback, and may be inside that code. */
static void attach(uintptr_t address, bool is_in_use)
{
    struct listeners listeners = {
        .before_write = run_link_exists() && !is_in_use ? before_write : NULL,
        .callback = after_write,
        .after_address_error = hooks_after_address_error,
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
    if (!lock())
        return;
    struct runtime *runtime = runtime_of(caller);
    if (runtime)
        runtime->calls_our_on_print = true;
    if (runtime && runtime->capture == CAPTURE_CALLBACK)
        runtime_keep_callback(runtime, after_write);
    unlock();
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
    if (!lock())
        return false;
    struct runtime *runtime = runtime_of(caller);
    struct question question = {modules_find(module), kind, query_flags, .offset = offset};
    bool is_answered = runtime && question.module && answer(runtime, &question, out, capacity);
    unlock();
    return is_answered;
}

static void set_query_flag(enum wire_query_flag flag, bool on)
{
    query_flags = on ? query_flags | flag : query_flags & ~(unsigned)flag;
}

const struct hooks hooks = {symbolize, set_query_flag, on_print, on_undefined_report};

/* The program's runtime has started before any library, so its output is captured from the first
 * call. */
void hooks_on_load(uintptr_t address)
{
    if (!lock())
        return;
    uintptr_t program = startup_value(STARTUP_ENTRY);
    struct loaded_module module;
    if (!has_started && !runtime_at(program))
        attach(program, false);
    has_started = true;
    if (module_find(address, &module) && *module.link_map->l_name)
        attach(address, false);
    if (runtimes->capture)
        modules_start();
    unlock();
}

/* For a program that is linked with the hooks, or whose libraries announce nothing. */
__attribute__((constructor(101))) static void start(void)
{
    if (&symd_preloaded_hooks_1 && symd_preloaded_hooks_1 != &hooks)
        return;
    uintptr_t exported = (uintptr_t)__sanitizer_set_report_fd;
    hooks_on_load(runtime_at(exported) ? 0 : exported);
}
