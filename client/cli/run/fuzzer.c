#include "client/cli/run/fuzzer.h"

#include "lib/base/cleanup.h"
#include "lib/base/span.h"

enum {
    SHA1_DIGITS = 40
};

/* After a finding that it survives, the next file is an ordinary one. */
static bool is_crash_file(const struct report *report)
{
    static const char *const kinds[] = {"crash-", "leak-", "oom-", "timeout-"};
    const char *dash = strrchr(report->input, '-'), *hash = dash ? dash + 1 : "";
    if (strspn(hash, "0123456789abcdef") == SHA1_DIGITS && !hash[SHA1_DIGITS])
        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            if (span_ends(span_between(report->input, hash), kinds[i]))
                return true;
    for (size_t i = 1; i < report->process.argument_count; i++) {
        struct span word = span_of(report->process.arguments[i]);
        if (span_skip(&word, "-exact_artifact_path=") && span_is(word, report->input))
            return true;
    }
    return false;
}

static const char *find_only_operand(const struct report_process *process)
{
    const char *operand = NULL;
    for (size_t i = 1; i < process->argument_count; i++)
        if (*process->arguments[i] != '-')
            operand = operand ? "" : process->arguments[i];
    return operand ?: "";
}

void fuzzer_find_input(struct report *report)
{
    bool was_written = is_crash_file(report);
    struct span name = span_of(was_written ? report->input : find_only_operand(&report->process));
    while (span_skip(&name, "./"))
        continue;
    const char *path =
        *name.at == '/' || !*name.at
            ? name.at
            : arena_printf(&report->arena, "%s/%s", report->process.directory, name.at);
    struct stat status;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    report->input = is_file || was_written ? path : "";
    report->input_size = is_file ? (uint64_t)status.st_size : WIRE_NO_SIZE;
}
