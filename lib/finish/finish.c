#include "lib/finish/finish.h"

#include <errno.h>

#include "lib/finish/signature.h"
#include "lib/finish/text.h"
#include "lib/log/report_log.h"
#include "lib/report/json.h"
#include "lib/report/mask.h"
#include "lib/report/package.h"
#include "lib/report/reproduce.h"
#include "lib/report/resolve.h"
#include "lib/report/retitled.h"

int report_prepare(struct report *report)
{
    report_clean_title(report);
    report_mask(report);
    if (report->log.size)
        report_read_log(report);
    if (!*report->kind)
        report->kind = report->title;
    report_bind_modules(report);
    return report_check(report);
}

int report_identify(struct report *report, struct cache *cache)
{
    report_name_fuzzer_stack(report);
    int error = report_find_fields(report, cache);
    if (error < 0 || (error = report_sign(report)) < 0)
        return error;
    report->has_derived_test |= !*report->test;
    report_name_test(report);
    report_take_package_release(report);
    return report_check(report);
}

int report_write(struct report *report, struct cache *cache, struct buffer *text,
                 struct buffer *json)
{
    int error = report_check(report);
    if (error < 0)
        return error;
    if (!text)
        return report_check_indexes(report, cache);
    buffer_clear(text);
    report_to_text(report, text);
    /* A sanitizer's text can name more addresses than its stacks have. */
    if ((error = report_check_misses(report)) < 0)
        return error;
    report_to_json(report, REPORT_FINISHED, json);
    if ((error = report_check_indexes(report, cache)) < 0) {
        buffer_clear(json);
        return error;
    }
    return text->failed || json->failed ? -ENOMEM : 0;
}

int report_finish(struct report *report, struct cache *cache, struct buffer *text,
                  struct buffer *json)
{
    int error = report_resolve(report, cache);
    if (error == 0)
        error = report_identify(report, cache);
    return error < 0 ? error : report_write(report, cache, text, json);
}

int report_finish_now(struct report *report, struct cache *cache, struct buffer *text,
                      struct buffer *json)
{
    int error;
    do
        error = report_get_symbols(report, cache) ?: report_finish(report, cache, text, json);
    while (error == -EBADMSG || error == -ENODATA);
    return error;
}
