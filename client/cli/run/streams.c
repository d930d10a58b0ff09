#include "client/cli/run/streams.h"

#include <signal.h>

#include "client/cli/run/lent.h"
#include "lib/base/cleanup.h"
#include "lib/log/stream.h"
#include "lib/raw/transport.h"
#include "lib/report/message.h"

enum {
    FIRST_SWEEP = 1024,
    DESCRIPTION_SIZE_MAX = 16 * 1024 * 1024,
};

struct stream {
    TAILQ_ENTRY(stream) link;
    uint8_t id[WIRE_ID_SIZE];
    struct streams *streams;
    uint32_t pid;    /* as the process knows it */
    pid_t outer_pid; /* as the run does, or 0 */
    unsigned flags;  /* of its last text */
    uint64_t due_ms; /* 0 unless it is among the timed */
    struct log_stream log;
    struct buffer description; /* the records that go with each report */
    struct buffer fds;         /* an int for each of their descriptors */
    /* libFuzzer saves its input before the report of a timeout, and after any other. So a fuzzer's
     * report gets the last file before it, and waits a moment for one after it. */
    struct buffer input;
    struct finding *waiting;
    bool is_input_after_report;
};

void streams_init(struct streams *streams)
{
    streams->sweep_at = FIRST_SWEEP;
    TAILQ_INIT(&streams->timed);
}

static struct finding *create_finding(struct streams *streams, enum finding_kind kind, uint32_t pid)
{
    struct finding *finding = finding_create(kind, pid);
    streams->lost += !finding;
    return finding;
}

static void hand_over_waiting(struct stream *stream)
{
    if (!stream->waiting)
        return;
    report_from_records(&stream->waiting->report, buffer_bytes(&stream->input), NULL, 0);
    stream->streams->found(stream->streams->context, stream->waiting);
    stream->waiting = NULL;
    stream->is_input_after_report = false;
    buffer_clear(&stream->input);
}

/* Whether the run writes the stream's reports as they come, and not once they are stored. */
static bool prints_reports(const struct stream *stream)
{
    return stream->flags & RUN_PART_UNWRITTEN && !(stream->flags & RUN_PART_LACKS_NAMES) &&
           !stream->streams->is_quiet;
}

static struct bytes bytes_of(struct span text)
{
    return (struct bytes){(const uint8_t *)text.at, span_size(text)};
}

static void print_other_text(struct stream *stream, struct span text)
{
    struct streams *streams = stream->streams;
    if (!(stream->flags & RUN_PART_UNWRITTEN) || span_is_empty(text) ||
        (streams->is_quiet && span_is(text, "\n")))
        return;
    /* It must keep its place behind a report that the collector prints. */
    bool may_follow_report = stream->flags & RUN_PART_LACKS_NAMES;
    struct finding *finding =
        may_follow_report ? create_finding(streams, FINDING_TEXT, stream->pid) : NULL;
    if (!finding) {
        streams->print(bytes_of(text));
        return;
    }
    hand_over_waiting(stream);
    buffer_add_span(&finding->later_text, text);
    streams->found(streams->context, finding);
}

/* A damaged description costs the report its names, but not its text. */
static void describe(struct stream *stream, struct report *report)
{
    if (report_from_records(report, buffer_bytes(&stream->description), (int *)stream->fds.data,
                            stream->fds.size / sizeof(int)) < 0)
        report_deinit(report);
    lent_check(report);
    report->process.pid = stream->pid;
    transport_make_id(report->id);
}

static void take_segment(void *context, const struct log_segment *segment)
{
    struct stream *stream = context;
    struct span unreleased = {segment->text.at + segment->released, segment->text.end};
    if (!segment->is_report) {
        print_other_text(stream, unreleased);
        return;
    }
    if (prints_reports(stream))
        stream->streams->print(bytes_of(unreleased));
    hand_over_waiting(stream);
    struct finding *finding = create_finding(stream->streams, FINDING_REPORT, stream->pid);
    if (!finding)
        return;
    describe(stream, &finding->report);
    AUTO_BUFFER struct buffer scratch = {0};
    report_set_log(&finding->report, bytes_of(span_without_colours(segment->text, &scratch)));
    finding->report.truncated |= segment->is_truncated;
    finding->is_of_fuzzer = stream->flags & RUN_PART_FUZZER;
    finding->is_shown =
        stream->flags & RUN_PART_WRITTEN || prints_reports(stream) || span_is_empty(unreleased);
    stream->waiting = finding;
    if (!finding->is_of_fuzzer)
        hand_over_waiting(stream);
}

static void forget_description(struct stream *stream)
{
    for (size_t i = 0; i < stream->fds.size / sizeof(int); i++)
        cleanup_close((int *)stream->fds.data + i);
    buffer_clear(&stream->fds);
    buffer_clear(&stream->description);
}

static void set_due(struct stream *stream, uint64_t due_ms)
{
    if (stream->due_ms)
        TAILQ_REMOVE(&stream->streams->timed, stream, link);
    if ((stream->due_ms = due_ms))
        TAILQ_INSERT_TAIL(&stream->streams->timed, stream, link);
}

static void end_stream(struct stream *stream, bool has_died)
{
    log_stream_end(&stream->log, has_died);
    hand_over_waiting(stream);
    set_due(stream, 0);
    table_remove(&stream->streams->by_id, stream->id, WIRE_ID_SIZE);
    forget_description(stream);
    log_stream_deinit(&stream->log);
    buffer_deinit(&stream->description);
    buffer_deinit(&stream->fds);
    buffer_deinit(&stream->input);
    free(stream);
}

static bool is_alive(const struct stream *stream)
{
    return stream->outer_pid > 0 && (kill(stream->outer_pid, 0) == 0 || errno == EPERM);
}

/* Those that have text are ended in the order in which they last printed. */
static void end_streams(struct streams *streams, bool spares_living)
{
    struct stream *stream;
    while (!spares_living && (stream = TAILQ_FIRST(&streams->timed)))
        end_stream(stream, false);
    /* Removing an entry can move a later one into its place. */
    for (size_t next = 0; (stream = table_next(&streams->by_id, &next));) {
        if (!spares_living || (!stream->due_ms && !is_alive(stream))) {
            end_stream(stream, false);
            next--;
        }
    }
    streams->sweep_at = FIRST_SWEEP + 2 * streams->by_id.count;
}

void streams_finish(struct streams *streams)
{
    end_streams(streams, false);
    table_deinit(&streams->by_id);
}

static struct stream *find_stream(struct streams *streams, const uint8_t *id,
                                  const struct run_part *part)
{
    struct stream *stream = table_get(&streams->by_id, id, WIRE_ID_SIZE);
    if (stream || part->kind == RUN_PART_END)
        return stream;
    if (streams->by_id.count >= streams->sweep_at)
        end_streams(streams, true);
    if ((stream = malloc(sizeof *stream))) {
        *stream = (struct stream){
            .streams = streams, .pid = part->pid, .log = {.take = take_segment, .context = stream}};
        if (table_put(&streams->by_id, memcpy(stream->id, id, WIRE_ID_SIZE), WIRE_ID_SIZE,
                      stream) == 0)
            return stream;
    }
    free(stream);
    streams->lost++;
    return NULL;
}

/* Returns the text among the records. */
static struct bytes add_description(struct stream *stream, const struct run_part *part,
                                    struct bytes records)
{
    if (part->detail & RUN_PART_DESCRIBES) {
        log_stream_end_whole(&stream->log);
        forget_description(stream);
        stream->outer_pid = lent_find_process(part);
    }
    struct cursor rest = cursor_over(records), fields;
    struct bytes text = {0};
    uint16_t type;
    bool has_room = stream->description.size < DESCRIPTION_SIZE_MAX;
    for (const uint8_t *start = rest.at; wire_next_record(&rest, &type, &fields); start = rest.at) {
        if (type == WIRE_LOG)
            text = cursor_bytes(&fields, cursor_left(&fields));
        else if (type != WIRE_PART && has_room)
            buffer_add(&stream->description, start, (size_t)(rest.at - start));
    }
    int fds[WIRE_DESCRIPTORS_MAX];
    size_t count = has_room ? lent_open(part, stream->outer_pid, fds, COUNT_OF(fds)) : 0;
    buffer_add(&stream->fds, fds, count * sizeof *fds);
    return text;
}

static void take_text(struct stream *stream, const struct run_part *part, struct bytes records)
{
    struct bytes text = add_description(stream, part, records);
    unsigned flags = stream->flags = part->detail;
    stream->log.habits = (struct log_habits){flags & RUN_PART_FATAL, flags & RUN_PART_HAS_SUMMARY,
                                             flags & RUN_PART_UNDEFINED_HAS_SUMMARY,
                                             flags & RUN_PART_UNDEFINED_HAS_STACK, false};
    stream->streams->lost += !log_stream_add(&stream->log, text);
    /* The runtime may now return to the program, whose next output must come after this. */
    if (stream->log.state == STREAM_AFTER_REMARK)
        print_other_text(stream, log_stream_release(&stream->log));
    else if (stream->log.state == STREAM_WHOLE && prints_reports(stream))
        stream->streams->print(bytes_of(log_stream_release(&stream->log)));
}

/* The process tells of a file before it writes it. So the report goes on waiting, for a pause or
 * for the next file, or else the size of its input would not be known. */
static void take_file(struct stream *stream, struct bytes records)
{
    log_stream_end_whole(&stream->log);
    if (stream->is_input_after_report)
        hand_over_waiting(stream);
    buffer_clear(&stream->input);
    buffer_add(&stream->input, records.data, records.size);
    stream->is_input_after_report = stream->waiting;
}

static void take_whole(struct streams *streams, const struct run_part *part, struct bytes records)
{
    bool is_report = part->kind == RUN_PART_REPORT;
    struct finding *finding =
        create_finding(streams, is_report ? FINDING_REPORT : FINDING_BLIND, part->pid);
    if (!finding)
        return;
    struct report *report = &finding->report;
    int fds[WIRE_DESCRIPTORS_MAX] = {-1};
    size_t count = lent_open(part, lent_find_process(part), fds, is_report ? COUNT_OF(fds) : 1);
    if (is_report) {
        report_from_records(report, records, fds, count);
        lent_check(report);
        transport_make_id(report->id); /* a process under a seccomp filter can make none */
        finding->is_shown = report_find_note(report, PRINTED_NOTE);
    } else {
        report->process.program = report_copy_text(report, part->program.data, part->program.size);
        finding->reason = part->detail;
        finding->file = take_fd(fds);
    }
    while (count)
        cleanup_close(&fds[--count]);
    streams->found(streams->context, finding);
}

void streams_take(struct streams *streams, const uint8_t id[WIRE_ID_SIZE], struct bytes records,
                  uint64_t now_ms)
{
    struct run_part part;
    if (!run_get_part(records, &part)) {
        streams->lost++;
        return;
    }
    if (part.kind == RUN_PART_REPORT || part.kind == RUN_PART_BLIND) {
        take_whole(streams, &part, records);
        return;
    }
    struct stream *stream = find_stream(streams, id, &part);
    if (!stream)
        return;
    if (part.kind == RUN_PART_END) {
        end_stream(stream, part.detail & RUN_PART_FATAL);
        return;
    }
    if (part.kind == RUN_PART_TEXT)
        take_text(stream, &part, records);
    else
        take_file(stream, records);
    bool has_work = stream->log.text.size || stream->waiting;
    set_due(stream, has_work ? now_ms + STREAMS_PAUSE_MS : 0);
}

/* A pause never ends a report of which more must follow, for as long as its process lives. */
static void tend(struct stream *stream, uint64_t now_ms)
{
    log_stream_end_whole(&stream->log);
    bool must_go_on = stream->log.state != STREAM_OUTSIDE && is_alive(stream);
    if (!must_go_on)
        log_stream_end(&stream->log, false);
    hand_over_waiting(stream);
    set_due(stream, must_go_on ? now_ms + STREAMS_SILENCE_MS : 0);
}

int streams_tend(struct streams *streams, uint64_t now_ms)
{
    uint64_t first = UINT64_MAX;
    for (struct stream *stream = TAILQ_FIRST(&streams->timed), *next; stream; stream = next) {
        next = TAILQ_NEXT(stream, link);
        if (stream->due_ms <= now_ms)
            tend(stream, now_ms);
        if (stream->due_ms && stream->due_ms < first)
            first = stream->due_ms;
    }
    return first == UINT64_MAX ? -1 : (int)(first - now_ms);
}

bool streams_expect_more(const struct streams *streams)
{
    for (const struct stream *stream = TAILQ_FIRST(&streams->timed); stream;
         stream = TAILQ_NEXT(stream, link))
        if (stream->log.state >= STREAM_AFTER_PREAMBLE && stream->log.state != STREAM_WHOLE &&
            is_alive(stream))
            return true;
    return false;
}
