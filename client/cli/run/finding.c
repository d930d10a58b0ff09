#include "client/cli/run/finding.h"

#include "lib/base/cleanup.h"

struct finding *finding_create(enum finding_kind kind, uint32_t pid)
{
    struct finding *finding = malloc(sizeof *finding);
    if (finding) {
        *finding = (struct finding){.kind = kind, .report = report_empty(), .file = -1};
        finding->report.process.pid = pid;
    }
    return finding;
}

void finding_destroy(struct finding *finding)
{
    report_deinit(&finding->report);
    buffer_deinit(&finding->later_text);
    cleanup_close(&finding->file);
    free(finding);
}
