#include "client/preload/sanitizer/decide.h"

#include <sys/single_threaded.h>
#include <unwind.h>

#include "client/preload/sanitizer/runtime.h"
#include "client/shim/phrase.h"
#include "client/shim/system_call.h"

enum {
    CALLER_DEPTH_MAX = 16
};

/* The part of the sanitizers' interface that the program called. */
enum request {
    REQUEST_NONE,
    REQUEST_NAMES, /* for its own use, as libFuzzer does for its coverage */
    REQUEST_PRINTED_STACK,
};

struct search {
    int depth;
    enum request request;
};

static _Unwind_Reason_Code look_at_caller(struct _Unwind_Context *context, void *argument)
{
    struct search *search = argument;
    uintptr_t function = _Unwind_GetRegionStart(context);
    if (function == (uintptr_t)calls.sanitizer_symbolize_pc ||
        function == (uintptr_t)calls.sanitizer_symbolize_global)
        search->request = REQUEST_NAMES;
    else if (function == (uintptr_t)calls.sanitizer_print_stack_trace)
        search->request = REQUEST_PRINTED_STACK;
    return search->request || ++search->depth == CALLER_DEPTH_MAX ? _URC_END_OF_STACK
                                                                  : _URC_NO_REASON;
}

static enum request find_request(void)
{
    struct search search = {0};
    _Unwind_Backtrace(look_at_caller, &search);
    return search.request;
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
    /* The unwinder synchronizes, and TSan would take that for the program's doing. */
    enum request request = calls.tsan_init ? REQUEST_NONE : find_request();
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
