/* A stored report, which may be damaged or another user's, as triage reads it: its JSON on the
 * first line, and then its text. */
#include "client/cli/present/present.h"
#include "lib/base/cleanup.h"
#include "lib/finish/signature.h"
#include "lib/finish/text.h"
#include "lib/report/reproduce.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *name = strndup((const char *)data, size);
    char plain[PLAIN_NAME_SIZE];
    if (name && *name && !*plain_name(name, plain))
        abort();

    const uint8_t *end = memchr(data, '\n', size);
    size_t json_size = end ? (size_t)(end - data) : size;
    AUTO_REPORT struct report report = report_empty();
    if (report_from_json(&report, (struct bytes){data, json_size}, REPORT_FINISHED) < 0)
        return 0;
    report_sign(&report);
    report_name_test(&report);
    AUTO_BUFFER struct buffer plain_text = {0}, coloured = {0};
    struct bytes text = {data + json_size, size - json_size};
    present_report(&coloured, &report, text, (struct presentation){.style.colour = true});
    present_report(&plain_text, &report, text, (struct presentation){.with_cause = true});
    report_to_text(&report, &plain_text);
    if (strchr(buffer_text(&plain_text), '\033'))
        abort();
    return 0;
}
