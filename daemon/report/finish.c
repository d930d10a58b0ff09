#include "daemon/report/finish.h"

#include <errno.h>

#include "daemon/report/json.h"
#include "daemon/report/resolve.h"
#include "daemon/report/sanitizer/sanitizer.h"
#include "daemon/report/signature.h"
#include "daemon/report/text.h"

int report_prepare(struct report *report)
{
    if (report->log.size)
        sanitizer_parse(report);
    if (!*report->kind)
        report->kind = report->title;
    report_bind_modules(report);
    return report_check(report);
}

int report_finish(struct report *report, struct cache *cache, struct buffer *text,
                  struct buffer *json)
{
    int error = report_resolve(report, cache);
    if (error < 0)
        return error;
    sanitizer_name_stack(report);
    report_find_top(report);
    if ((error = report_check(report)) < 0 || (error = report_sign(report)) < 0)
        return error;
    report_to_text(report, text);
    report_to_json(report, REPORT_FINISHED, json);
    return text->failed || json->failed ? -ENOMEM : 0;
}
