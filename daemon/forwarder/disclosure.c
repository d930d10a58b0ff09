#include "daemon/forwarder/disclosure.h"

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/secrets.h"
#include "proto/crash_notes.h"

static const char *const marks_of_checks[] = {"assert", "check failed", "panicked", "abort message",
                                              "abort_msg"};

static const char *const own_notes[] = {SIGNAL_NOTE, CAUSE_NOTE, REGISTERS_NOTE, HANDLER_NOTE,
                                        "exception", "location", "part_of"};

json_t *disclose_name(const char *name, size_t size)
{
    return json_shortened(ESCAPE_LINE, name, size, "");
}

json_t *disclose_text(const char *text, size_t size)
{
    AUTO_BUFFER struct buffer masked = {0};
    secrets_add_masked(&masked, span_of(text), SECRETS_IN_PROSE);
    return masked.failed ? NULL : disclose_name(buffer_text(&masked), size);
}

static bool quotes_check(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(marks_of_checks); i++)
        if (strcasestr(text, marks_of_checks[i]))
            return true;
    return strstr(text, "CHECK(") || strstr(text, "CHECK_");
}

const char *disclose_kind(const struct report *report)
{
    if (quotes_check(report->kind))
        return "failed assertion";
    return *report->kind ? report->kind : "report";
}

/* In the trace of another producer than a sanitizer, a title is a line that the program printed. */
const char *disclose_title(const struct report *report, const char *title)
{
    bool is_of_sanitizer = strstr(report->tool, "Sanitizer") || strstr(report->tool, "libFuzzer");
    bool is_printed = report->log.size && !is_of_sanitizer;
    return is_printed || quotes_check(title) ? "" : title;
}

json_t *disclose_notes(const struct report *report, size_t size)
{
    json_t *notes = json_object();
    for (size_t i = 0; i < COUNT_OF(own_notes); i++) {
        const char *value = report_find_note(report, own_notes[i]);
        if (value)
            json_object_set_new(notes, own_notes[i], disclose_text(value, size));
    }
    return notes;
}
