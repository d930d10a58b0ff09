#include "daemon/forwarder/event.h"

#include "daemon/forwarder/disclosure.h"
#include "daemon/forwarder/stacks.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/timestamp.h"
#include "lib/report/threads.h"
#include "proto/places.h"

enum {
    TAG_SIZE_MAX = 199
};

/* The other threads give way before the stack at fault does. */
static const struct detail details[] = {
    {1000, 1000, 250, 8192}, {250, 1000, 32, 1024}, {250, 250, 8, 1024}, {250, 64, 8, 512},
    {128, 32, 8, 256},       {64, 8, 8, 256},       {24, 3, 4, 128},     {4, 1, 0, 128},
};

static void set_short(json_t *object, const char *key, const char *text)
{
    if (*text)
        json_object_set_new(object, key, disclose_text(text, TAG_SIZE_MAX));
}

static json_t *tags_of(const struct report *report)
{
    json_t *tags = json_object();
    set_short(tags, "kind", disclose_kind(report));
    set_short(tags, "tool", report->tool);
    set_short(tags, "program", file_base_name(report->process.program));
    set_short(tags, "test", report->test);
    set_short(tags, "run", report->run);
    const struct report_frame *top = report->top.frame;
    if (top && top->module != REPORT_NO_MODULE) {
        const struct build_id *id = &report->modules[top->module].file.build_id;
        set_short(tags, "build_id", hex_encode(id->bytes, id->size, (char[BUILD_ID_TEXT_SIZE]){0}));
    }
    return tags;
}

static json_t *exception_of(const struct report *report, size_t size)
{
    const char *kind = disclose_kind(report), *title = disclose_title(report, report->title);
    return json_pack("{so so s{ss sb}}", "type", disclose_text(kind, TAG_SIZE_MAX), "value",
                     disclose_text(*title ? title : kind, size), "mechanism", "type", "symd",
                     "handled", false);
}

static json_t *event_of(const struct report *report, const char *id, uint64_t thinned,
                        const struct detail *detail)
{
    char received[TIMESTAMP_SIZE];
    AUTO_JSON json_t *exception = exception_of(report, detail->text);
    AUTO_JSON json_t *extra = disclose_notes(report, detail->text);
    json_t *event =
        json_pack("{ss ss ss ss s[o] s{ss ss} so sO s{s[O]}}", "event_id", id, "timestamp",
                  timestamp_format(report->received, received), "platform", "native", "level",
                  report_is_of_signal(report) ? "fatal" : "error", "fingerprint",
                  json_text(report->signature), "sdk", "name", "symd", "version", SYMD_VERSION,
                  "tags", tags_of(report), "extra", extra, "exception", "values", exception);
    set_short(event, "release", report->release);
    set_short(event, "server_name", report->host);
    if (strlen(report->test) > TAG_SIZE_MAX)
        json_object_set_new(extra, "test", disclose_text(report->test, detail->text));
    if (thinned)
        json_object_set_new(extra, "thinned", json_integer((json_int_t)thinned));
    if (stacks_add(report, detail, event, exception) || detail != details || report->truncated)
        json_object_set_new(extra, "truncated", json_true());
    return event;
}

int event_make_envelope(const struct report *report, uint64_t thinned, size_t size,
                        struct buffer *out)
{
    char id[REPORT_ID_TEXT_SIZE], now[TIMESTAMP_SIZE];
    hex_encode(report->id, WIRE_ID_SIZE, id);
    for (size_t i = 0; i < COUNT_OF(details); i++) {
        AUTO_JSON json_t *event = event_of(report, id, thinned, &details[i]);
        AUTO_FREE char *text = json_dumps(event, JSON_COMPACT);
        if (!text)
            return -ENOMEM;
        buffer_clear(out);
        buffer_printf(out, "{\"event_id\":\"%s\",\"sent_at\":\"%s\"}\n", id,
                      timestamp_format(clock_real(), now));
        buffer_printf(out, "{\"type\":\"event\",\"length\":%zu}\n%s\n", strlen(text), text);
        if (out->size <= size)
            break;
    }
    return out->failed ? -ENOMEM : 0;
}
