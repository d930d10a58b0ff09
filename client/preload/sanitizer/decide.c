#include "client/preload/sanitizer/decide.h"

#include <sys/single_threaded.h>

#include "client/preload/sanitizer/runtime.h"
#include "client/shim/frame_rules.h"
#include "client/shim/phrase.h"
#include "client/shim/system_call.h"
#include "client/shim/unwind.h"

enum {
    CALLER_DEPTH_MAX = 16
};

/* The part of the sanitizers' interface that the program called. */
enum request {
    REQUEST_NONE,
    REQUEST_NAMES, /* for its own use, as libFuzzer does for its coverage */
    REQUEST_PRINTED_STACK,
};

static enum request find_request(void)
{
    struct unwinder unwinder = {0};
    unwind_start_here(&unwinder);
    struct frame_rules rules;
    enum frame_kind kind;
    for (int depth = 0; depth < CALLER_DEPTH_MAX && unwind_step(&unwinder, &kind) == UNWIND_MOVED &&
                        frame_rules_find(unwinder.registers[REGISTER_PC] - 1, &rules);
         depth++) {
        if (rules.function == (uintptr_t)calls.sanitizer_symbolize_pc ||
            rules.function == (uintptr_t)calls.sanitizer_symbolize_global)
            return REQUEST_NAMES;
        if (rules.function == (uintptr_t)calls.sanitizer_print_stack_trace)
            return REQUEST_PRINTED_STACK;
    }
    return REQUEST_NONE;
}

static bool asan_is_reporting(void)
{
    return calls.asan_report_present && calls.asan_report_present();
}

bool decide_is_dying(const struct runtime *runtime)
{
    return asan_is_reporting() && !runtime->options.recovers;
}

/* A runtime prints a report's header only after it has looked at its suppressions. But a thread
 * that goes on meanwhile may be looking at them for a finding of its own. */
static bool verdict_is_made(const struct runtime_options *options, enum line_kind landmark)
{
    bool others_may_match = options->has_suppressions && !__libc_single_threaded;
    switch (landmark) {
    case LINE_ERROR:
        return !calls.asan_report_present ||
               (asan_is_reporting() && !(options->recovers && others_may_match));
    case LINE_UNINITIALIZED:
        return !options->no_summary && !others_may_match;
    case LINE_UNDEFINED:
        return options->undefined_prints_stack && !others_may_match;
    default:
        return false;
    }
}

bool decide_may_defer(struct runtime *runtime, enum defer_mode mode, enum line_kind landmark)
{
    if (verdict_is_made(&runtime->options, landmark))
        return true;
    enum request request = find_request();
    return (request == REQUEST_PRINTED_STACK ||
            (request == REQUEST_NONE && mode == DEFER_ALWAYS)) &&
           capture_is_in_use(runtime);
}

bool decide_reader_needs_names(const struct runtime *runtime)
{
    if (runtime->options.prints_token)
        return true;
    char path[RUN_PATH_SIZE];
    long size = SYSTEM_CALL(readlinkat, AT_FDCWD, "/proc/self/fd/2", path, sizeof path - 1);
    path[size < 0 ? 0 : size] = '\0';
    for (const char *at = path; *at; at++)
        if (phrase_after(at, "captured_stream."))
            return true;
    return false;
}
