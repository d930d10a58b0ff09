/* A log on its way through the server: parsed, resolved and rendered. */
#include "lib/base/escape.h"
#include "lib/base/span.h"
#include "lib/log/report_log.h"
#include "lib/report/resolve.h"
#include "tests/fuzz/own_symbols.h"

enum {
    BIAS = 0x50000000,
    MODULE_SIZE = 0x10000000,
};

static void check_is_text(const struct buffer *text)
{
    AUTO_BUFFER struct buffer escaped = {0};
    escape_bytes(&escaped, ESCAPE_LINES, text->data, text->size);
    if (text->failed || !span_equal(buffer_span(text), buffer_span(&escaped)))
        abort();
}

static void finish(struct bytes log)
{
    AUTO_REPORT struct report report = report_empty();
    report.log = log;
    struct report_module *module = report_add_module(&report);
    if (!module)
        abort();
    *module = (struct report_module){.file = {.fd = -1, .path = "/srv/app"},
                                     .bias = BIAS,
                                     .start = BIAS,
                                     .end = BIAS + MODULE_SIZE,
                                     .symbols = own_symbols(INDEX_PLAIN)};
    if (report_read_log(&report) < 0)
        abort();
    report_bind_modules(&report);
    if (report_resolve(&report, NULL) < 0)
        abort();
    AUTO_BUFFER struct buffer text = {0};
    report_render_log(&report, &text);
    check_is_text(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    finish((struct bytes){data, size});
    return 0;
}
