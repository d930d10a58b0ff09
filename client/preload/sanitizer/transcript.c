#include "client/preload/sanitizer/transcript.h"

#include "client/preload/sanitizer/ask.h"
#include "client/preload/sanitizer/lines.h"
#include "client/shim/deliver.h"
#include "client/shim/settings.h"
#include "client/shim/system_call.h"
#include "client/shim/transport.h"

enum {
    TEXT_SIZE_MAX = 64 * 1024 * 1024, /* only the pages in use take memory */
    LINE_ROOM = 64 * 1024,
    RECORDS_SIZE = 512 * 1024,
};

static struct {
    uint8_t *records; /* followed by the text */
    size_t size, line_start;
    enum line_kind header; /* LINE_OTHER outside a report */
    bool has_stack, truncated, shown;
    long pid, submitted_pid;
} transcript;

static uint8_t *text_memory(void)
{
    return transcript.records + RECORDS_SIZE;
}

static void submit(size_t size)
{
    uint8_t id[WIRE_ID_SIZE];
    transport_make_id(id);
    for (size_t i = WIRE_ID_SIZE - RUN_SHOWN_MARK_SIZE; transcript.shown && i < WIRE_ID_SIZE; i++)
        id[i] = 0;
    struct wire_writer writer = {transcript.records, RECORDS_SIZE / 2, 0};
    wire_put_header(&writer, WIRE_SUBMIT, id);
    modules_put_records(&writer);
    writer.capacity = RECORDS_SIZE;
    if (transcript.truncated)
        wire_end_record(&writer, wire_begin_record(&writer, WIRE_TRUNCATED));

    uint8_t *record = text_memory() - WIRE_RECORD_HEADER_SIZE;
    struct wire_writer log = {record, WIRE_RECORD_HEADER_SIZE + size, 0};
    size_t mark = wire_begin_record(&log, WIRE_LOG);
    log.size += size;
    wire_end_record(&log, mark);
    writer.capacity -= WIRE_RECORD_HEADER_SIZE;
    if (deliver_report(&writer, (struct bytes){record, log.size}, (uint32_t)transcript.pid,
                       ask_has_failed() ? 0 : settings_deadline_ms()) >= 0)
        transcript.submitted_pid = transcript.pid;
}

/* Submits the first `size` bytes if they are a report, and keeps what follows them. */
static void cut_at(size_t size)
{
    if (transcript.header != LINE_OTHER)
        submit(size);
    for (size_t i = size; i < transcript.size; i++)
        text_memory()[i - size] = text_memory()[i];
    transcript.size -= size;
    transcript.line_start = 0;
    transcript.header = LINE_OTHER;
    transcript.has_stack = transcript.truncated = false;
}

/* An error's report goes on after its summary, until the runtime calls back. */
static bool ends_report(enum line_kind kind, const struct runtime_options *options)
{
    if (transcript.header == LINE_UNDEFINED && !options->prints_undefined_summary)
        return options->undefined_prints_stack ? kind == LINE_BLANK && transcript.has_stack
                                               : kind == LINE_UNDEFINED;
    return kind == LINE_SUMMARY && transcript.header != LINE_ERROR;
}

static void end_line(const struct runtime_options *options)
{
    enum line_kind kind = lines_classify((struct bytes){
        text_memory() + transcript.line_start, transcript.size - 1 - transcript.line_start});
    if (kind >= LINE_ERROR && kind <= LINE_THREADS) {
        cut_at(transcript.line_start);
        transcript.header = kind;
    }
    transcript.has_stack |= kind == LINE_FIRST_FRAME;
    if (transcript.header == LINE_OTHER || ends_report(kind, options)) {
        cut_at(transcript.size);
    } else if (transcript.size > TEXT_SIZE_MAX - LINE_ROOM) {
        transcript.size = transcript.line_start;
        transcript.truncated = true;
    }
    transcript.line_start = transcript.size;
}

/* A forked child starts afresh. */
static void take_over(void)
{
    long pid = SYSTEM_CALL(getpid);
    if (transcript.pid != pid) {
        transcript.header = LINE_OTHER;
        cut_at(transcript.size);
        transcript.pid = pid;
    }
}

void transcript_add(const char *text, const struct runtime_options *options, bool shown)
{
    if (!transcript.records && !(transcript.records = system_map(RECORDS_SIZE + TEXT_SIZE_MAX)))
        return;
    take_over();
    transcript.shown = shown;
    if (options->no_symbolize && !transcript.size)
        modules_find_all();
    for (; *text; text++) {
        if (transcript.size < TEXT_SIZE_MAX - 1 || *text == '\n')
            text_memory()[transcript.size++] = (uint8_t)*text;
        if (*text == '\n')
            end_line(options);
    }
}

void transcript_finish(void)
{
    if (transcript.size && transcript.pid == SYSTEM_CALL(getpid))
        cut_at(transcript.size);
}

bool transcript_has_submitted(void)
{
    return transcript.submitted_pid == SYSTEM_CALL(getpid);
}
