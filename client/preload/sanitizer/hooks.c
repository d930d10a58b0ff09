/* Each event takes the lock, moves to the hooks' own stack, finds its runtime, and is handed on:
 *
 *   a module is loaded         hooks_on_load             runtime.c finds where a runtime prints
 *   a runtime prints           before_write, after_write transcript.c passes the text on
 *   it asks for a name         symbolize                 ask.c, or a placeholder
 *   ASan has ended an error    after_address_error       that text ends
 *   a fuzzer saves its input   hooks_before_create       transcript.c tells the run
 *   the process ends           end_text                  its text ends */
#include "client/preload/sanitizer/hooks.h"

#include <pthread.h>

#include "client/preload/common/joining.h"
#include "client/preload/sanitizer/ask.h"
#include "client/preload/sanitizer/batch.h"
#include "client/preload/sanitizer/interface.h"
#include "client/preload/sanitizer/lock.h"
#include "client/preload/sanitizer/reported.h"
#include "client/preload/sanitizer/transcript.h"
#include "lib/raw/confinement.h"
#include "lib/raw/phrase.h"
#include "lib/raw/reported_mark.h"
#include "lib/raw/run_link.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"
#include "proto/places.h"

#define CALLER ((uintptr_t)__builtin_return_address(0))

enum {
    MINIMAL_LINE_SIZE = 128
};

static struct {
    bool has_seen_program; /* it was searched for a runtime */
    bool has_runtime;
    bool has_printed;     /* some runtime has, so there may be text to end at exit */
    unsigned query_flags; /* what a runtime has set of demangling and inlined frames */
} state;

struct piece {
    struct runtime *runtime;
    const char *text;
    bool is_written;
};

/* The program may have entered a filter at any time, unless its runtime has been ending it. */
static void look_at_confinement(void)
{
    if (!transcript_is_fatal())
        confinement_look();
}

static void take_piece(void *argument)
{
    const struct piece *piece = argument;
    look_at_confinement();
    state.has_printed = true;
    transcript_add(piece->runtime, piece->text, piece->is_written);
}

static bool hand_over(struct piece piece)
{
    bool is_taken = lock_run(take_piece, &piece);
    if (!is_taken)
        run_link_tell_blind(RUN_BLIND_BUSY, NULL, -1);
    return is_taken;
}

static char *before_write(char *text)
{
    struct runtime *runtime = runtime_at(CALLER);
    if (!hand_over((struct piece){runtime, text, false})) {
        runtime->write(text);
        runtime->remove_colours(text);
    }
    return text;
}

static void after_write(const char *text)
{
    struct runtime *runtime = runtime_at(CALLER);
    hand_over((struct piece){runtime, text, true});
    if (runtime->earlier_callback)
        runtime->earlier_callback(text);
}

/* The program's own calls of write() come here too, if the minimal runtime is linked into it. Once
 * the kernel has read the bytes, they are known to be readable. */
static ssize_t minimal_write(int fd, const void *data, size_t size)
{
    static const char start[] = "ubsan: ";
    struct runtime *runtime = runtime_at(CALLER);
    ssize_t written = write(fd, data, size);
    char line[MINIMAL_LINE_SIZE] = "";
    if (runtime && fd == STDERR_FILENO && size > sizeof start && size < sizeof line &&
        (written == (ssize_t)size || system_is_readable((uintptr_t)data)) &&
        __builtin_memcmp(data, start, sizeof start - 1) == 0)
        hand_over((struct piece){runtime, __builtin_memcpy(line, data, size), true});
    return written;
}

static void take_end(void *is_dying)
{
    look_at_confinement();
    transcript_end(*(bool *)is_dying);
    if (*(bool *)is_dying)
        reported_mark_set(REPORTED_MARK_SENT, NULL);
}

static void end_text(bool is_dying)
{
    if (state.has_printed)
        lock_run(take_end, &is_dying);
}

static void after_address_error(const char *text)
{
    (void)text;
    if (!transcript_is_fatal())
        end_text(false);
}

static void on_death(void)
{
    end_text(true);
}

__attribute__((destructor)) static void stop(void)
{
    if (batch_is_open()) {
        end_text(false);
    } else if (state.has_printed && lock_take()) {
        transcript_leave();
        lock_release();
    }
}

bool sanitizer_has_reported(void)
{
    end_text(transcript_is_fatal());
    return transcript_is_fatal();
}

static void take_file(void *path)
{
    transcript_note_file(path);
}

void hooks_before_create(const char *path)
{
    if (runtime_is_fuzzer && run_mailbox)
        lock_run(take_file, (char *)path);
}

/* A runtime's code is patched only under a run, which needs the text before it is written. One that
 * is in use already may be executing that code, and may have the program's own death callback, so
 * it gets neither the patch nor our callback. */
static void attach(uintptr_t address, bool is_in_use)
{
    struct listeners listeners = {
        .before_write = run_mailbox && !is_in_use ? before_write : NULL,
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

struct print_call {
    uintptr_t caller;
    const char *text;
};

static void take_print(void *argument)
{
    const struct print_call *call = argument;
    struct runtime *runtime = runtime_of(call->caller);
    if (!runtime)
        return;
    runtime->calls_our_on_print = true;
    if (runtime->capture == CAPTURE_CALLBACK)
        runtime_keep_callback(runtime, after_write);
    if (runtime->capture == CAPTURE_ON_PRINT)
        take_piece(&(struct piece){runtime, call->text, true});
}

static void on_print(uintptr_t caller, const char *text)
{
    lock_run(take_print, &(struct print_call){caller, text});
}

struct symbolize_call {
    uintptr_t caller;
    const char *module;
    struct question question;
    struct phrase out;
    bool is_answered;
};

static bool put_placeholder(const struct question *question, struct phrase *out)
{
    bool is_code = question->kind == WIRE_QUERY_CODE;
    phrase_add(out, is_code ? PLACEHOLDER_CODE : PLACEHOLDER_DATA);
    phrase_add_number(out, question->module->loaded.wire.bias + question->offset, 16, 0);
    phrase_add(out, is_code ? "\n??:0:0\n\n" : "\n0 0\n??:0\n\n");
    return true;
}

static bool answer(struct runtime *runtime, struct question *question, struct phrase *out)
{
    runtime->has_asked = true;
    bool is_gcc = runtime_is_gcc(runtime);
    if (!is_gcc && runtime->options.no_external_symbolizer)
        return false;
    /* A frame's variables are not printed as the symbolizer gives them, so they cannot wait. */
    enum naming naming =
        question->kind == WIRE_QUERY_FRAME ? NAMING_REAL : transcript_choose_naming(runtime);
    if (naming != NAMING_REAL)
        return naming == NAMING_PLACEHOLDER && put_placeholder(question, out);
    /* libbacktrace heeds neither symbolize_inline_frames nor demangle. */
    question->flags = is_gcc ? WIRE_QUERY_AS_GCC : question->flags | WIRE_QUERY_AS_CLANG;
    question->is_in_report = transcript_is_reporting();
    return ask(question, out);
}

static void take_question(void *argument)
{
    struct symbolize_call *call = argument;
    look_at_confinement();
    struct runtime *runtime = runtime_of(call->caller);
    call->question.module = modules_find(call->module);
    call->is_answered = runtime && call->question.module &&
                        answer(runtime, &call->question, &call->out) && !call->out.cut;
}

static bool symbolize(uintptr_t caller, enum wire_query_kind kind, const char *module,
                      uint64_t offset, char *out, size_t capacity)
{
    struct symbolize_call call = {caller,
                                  module,
                                  {.kind = kind, .flags = state.query_flags, .offset = offset},
                                  phrase_over(out, capacity),
                                  false};
    return lock_run(take_question, &call) && call.is_answered;
}

static void set_query_flag(enum wire_query_flag flag, bool on)
{
    state.query_flags = on ? state.query_flags | flag : state.query_flags & ~(unsigned)flag;
}

const struct hooks hooks = {symbolize, set_query_flag, on_print};

static void after_fork(void)
{
    lock_release();
    transcript_forget();
}

/* The program's runtime has started before any library, so its output is captured from the first
 * call. */
void hooks_on_load(uintptr_t address)
{
    if (!lock_take())
        return;
    uintptr_t program = startup_value(STARTUP_ENTRY);
    struct loaded_module module;
    if (!state.has_seen_program)
        attach(program, false);
    state.has_seen_program = true;
    if (module_find(address, &module) && *module.link_map->l_name)
        attach(address, false);
    if (runtime_count && !state.has_runtime) {
        state.has_runtime = true;
        if (run_mailbox)
            __atomic_fetch_add(&run_mailbox->watched, 1, __ATOMIC_RELAXED);
        module_note_program(); /* as the runtime has just done, which calls the program so */
        pthread_atfork(NULL, NULL, after_fork);
    }
    lock_release();
}

/* For a program that is linked with the hooks, or whose libraries announce nothing. */
__attribute__((constructor(101))) static void start(void)
{
    if (&symd_preloaded_hooks_2 && symd_preloaded_hooks_2 != &hooks)
        return;
    joining_start();
    uintptr_t exported = (uintptr_t)__sanitizer_set_report_fd;
    hooks_on_load(runtime_at(exported) ? 0 : exported);
}
