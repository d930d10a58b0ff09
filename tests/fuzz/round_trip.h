/* What must hold for every report that symd accepts, whichever parser let it in. */
#pragma once

#include <stdlib.h>

#include "lib/finish/finish.h"
#include "lib/report/json.h"

/* It can be finished, and what is stored of it reads back as the same report. */
static inline void finish_and_read_back(struct report *report)
{
    if (report_prepare(report) < 0)
        return;
    AUTO_BUFFER struct buffer text = {0}, json = {0};
    AUTO_REPORT struct report stored = report_empty();
    if (report_finish(report, NULL, &text, &json) < 0 ||
        report_from_json(&stored, buffer_bytes(&json), REPORT_FINISHED) < 0)
        abort();
    if (stored.frame_count != report->frame_count ||
        stored.location_count != report->location_count ||
        strcmp(stored.signature, report->signature) != 0)
        abort();
}
