/* What the reader of the mailbox hands to the collector. */
#pragma once

#include <sys/queue.h>

#include "lib/report/report.h"
#include "proto/run.h"

enum finding_kind {
    FINDING_REPORT,
    FINDING_TEXT,  /* no report: `later_text`, to be printed after the reports of this pid */
    FINDING_BLIND, /* the report has only a program and a pid */
};

struct finding {
    TAILQ_ENTRY(finding) link;
    enum finding_kind kind;
    struct report report; /* raw */
    bool is_shown;        /* its text is on the run's stderr already */
    bool is_of_fuzzer;    /* its input is then only a file that was written near the report */
    struct buffer later_text;
    enum run_blind_reason reason;
    int file; /* the blind program's, or -1 */
};

TAILQ_HEAD(finding_list, finding);

/* NULL without memory. */
struct finding *finding_create(enum finding_kind kind, uint32_t pid);
void finding_destroy(struct finding *finding);
