#include "lib/base/cleanup.h"
#include "lib/base/span.h"
#include "lib/log/report_log.h"

/* The functions in which libFuzzer prints a stack, and the kind of each finding. */
static const char *const findings[][2] = {
    {"CrashCallback(", "deadly signal"},
    {"AlarmCallback(", "timeout"},
    {"HandleMalloc(", "out-of-memory"},
    {"ExitCallback(", "fuzz target exited"},
    {"CrashOnOverwrittenData(", "overwrites-const-input"},
};

static const char *kind_of(const struct report_frame *frame)
{
    struct span function = span_of(frame->source_count ? frame->source->function ?: "" : "");
    bool is_fuzzers = span_skip(&function, "fuzzer::Fuzzer::");
    for (size_t i = 0; is_fuzzers && i < COUNT_OF(findings); i++)
        if (span_starts(function, findings[i][0]))
            return findings[i][1];
    return NULL;
}

void report_name_fuzzer_stack(struct report *report)
{
    if (!report->log.size || !report->stack_count)
        return;
    for (size_t i = 0; i < report->stacks->frame_count && !*report->tool; i++) {
        const char *kind = kind_of(&report->stacks->frames[i]);
        if (kind) {
            report->tool = "libFuzzer";
            report->title = report->kind = kind;
        }
    }
}
