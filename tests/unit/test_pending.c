/* From the messages in a run's mailbox to what the run prints and submits. */
#include "client/cli/run/pending.h"
#include "client/cli/run/streams.h"
#include "lib/base/cleanup.h"
#include "lib/base/hex.h"
#include "tests/unit/unit.h"

#define RULE "==================\n"
#define RACE "WARNING: ThreadSanitizer: data race (pid=7)\n"
#define UNDEFINED "a.c:1:2: runtime error: division by zero\n"

enum {
    NO_SUCH_PID = INT32_MAX
};

static struct buffer printed, submitted;
static struct pending pending;
static struct streams streams;

static void print(struct bytes text)
{
    buffer_add(&printed, text.data, text.size);
}

static void submit(void *context, struct report *report)
{
    (void)context;
    buffer_printf(&submitted, "[%.*s%s]", (int)report->log.size, report->log.data, report->input);
}

static void found(void *context, struct finding *finding)
{
    (void)context;
    pending_take(&pending, finding);
}

static void start(bool is_quiet)
{
    pending = (struct pending){.submit = submit, .print = print, .is_quiet = is_quiet};
    streams = (struct streams){.found = found, .print = print, .is_quiet = is_quiet};
    pending_init(&pending);
    streams_init(&streams);
}

static void send_part(struct run_part part, const char *text)
{
    uint8_t memory[1024];
    struct wire_writer writer = {memory, sizeof memory, 0};
    run_put_part(&writer, &part);
    if (part.kind == RUN_PART_FILE) {
        wire_put_input(&writer, text, WIRE_NO_SIZE);
    } else {
        wire_put_integer(&writer, WIRE_LOG, 2);
        wire_put_text(&writer, text);
    }
    streams_take(&streams, (uint8_t[WIRE_ID_SIZE]){part.pid == NO_SUCH_PID},
                 (struct bytes){memory, writer.size}, 1);
}

static void say(pid_t pid, unsigned flags, const char *text)
{
    send_part(
        (struct run_part){.kind = RUN_PART_TEXT, .detail = (uint16_t)flags, .pid = (uint32_t)pid},
        text);
}

/* The store takes the oldest report, and the collector prints it from there. */
static void store_one(void)
{
    struct finding *first = TAILQ_FIRST(&pending.reports);
    char id[REPORT_ID_TEXT_SIZE];
    hex_encode(first->report.id, WIRE_ID_SIZE, id);
    ck_assert(pending_find(&pending, id) == first);
    buffer_add_text(&printed, first->is_shown ? "" : "(stored)");
    pending_settle(&pending, first, true);
    ck_assert(!pending_find(&pending, id));
}

static void finish(const char *expected_printed, const char *expected_submitted)
{
    streams_finish(&streams);
    while (!TAILQ_EMPTY(&pending.reports))
        store_one();
    pending_give_up(&pending, "");
    ck_assert_str_eq(buffer_text(&printed), expected_printed);
    ck_assert_str_eq(buffer_text(&submitted), expected_submitted);
    ck_assert(!streams.lost && !pending.lost && !pending.kept_bytes);
}

START_TEST(reports_that_are_printed_at_once_do_not_mix)
{
    start(false);
    say(getpid(), RUN_PART_UNWRITTEN, RULE RACE);
    say(NO_SUCH_PID, RUN_PART_UNWRITTEN, UNDEFINED);
    ck_assert_str_eq(buffer_text(&printed), UNDEFINED);
    say(getpid(), RUN_PART_UNWRITTEN, RULE);
    finish(UNDEFINED RULE RACE RULE, "[" RULE RACE RULE "][" UNDEFINED "]");
}
END_TEST

START_TEST(silence_ends_an_open_report_only_if_its_process_is_gone)
{
    start(false);
    say(getpid(), RUN_PART_DESCRIBES, RULE RACE "living\n");
    say(NO_SUCH_PID, RUN_PART_DESCRIBES, RULE RACE "gone\n");
    ck_assert_int_eq(streams_tend(&streams, 1), STREAMS_PAUSE_MS);
    ck_assert_int_eq(streams_tend(&streams, 1000000), STREAMS_SILENCE_MS);
    ck_assert(streams_expect_more(&streams));
    say(getpid(), 0, RULE);
    ck_assert(!streams_expect_more(&streams) && streams_tend(&streams, 1) == -1);
    finish("(stored)(stored)", "[" RULE RACE "gone\n][" RULE RACE "living\n" RULE "]");
}
END_TEST

START_TEST(other_text_keeps_its_place_behind_a_report_that_lacks_names)
{
    start(false);
    const unsigned flags = RUN_PART_UNWRITTEN | RUN_PART_LACKS_NAMES;
    say(getpid(), flags, "before\n" RULE RACE RULE "after\n");
    ck_assert_str_eq(buffer_text(&printed), "before\n");
    store_one();
    say(getpid(), flags, "later\n");
    finish("before\n(stored)after\nlater\n", "[" RULE RACE RULE "]");
}
END_TEST

START_TEST(what_a_process_has_written_is_not_printed_again)
{
    start(false);
    say(getpid(), RUN_PART_WRITTEN, "words\n" UNDEFINED);
    pending_submit_again(&pending);
    streams_tend(&streams, 1 + STREAMS_PAUSE_MS);
    pending_submit_again(&pending);
    finish("", "[" UNDEFINED "][" UNDEFINED "]");
}
END_TEST

START_TEST(a_fuzzers_report_waits_for_its_file)
{
    start(true);
    struct run_part file = {.kind = RUN_PART_FILE, .pid = (uint32_t)getpid()};
    send_part(file, "corpus");
    say(getpid(), RUN_PART_FUZZER | RUN_PART_WRITTEN, RULE RACE RULE);
    ck_assert_uint_eq(submitted.size, 0);
    send_part(file, "crash");
    finish("", "[" RULE RACE RULE "crash]");
}
END_TEST

START_TEST(a_report_that_the_store_never_takes_counts_as_lost)
{
    start(true);
    say(getpid(), RUN_PART_UNWRITTEN, UNDEFINED);
    streams_take(&streams, (uint8_t[WIRE_ID_SIZE]){0}, (struct bytes){0}, 1);
    streams_finish(&streams);
    close(STDERR_FILENO);
    pending_give_up(&pending, "the disk is full");
    ck_assert(pending.lost == 1 && streams.lost == 1 && !printed.size);
}
END_TEST

UNIT_SUITE("pending", reports_that_are_printed_at_once_do_not_mix,
           silence_ends_an_open_report_only_if_its_process_is_gone,
           other_text_keeps_its_place_behind_a_report_that_lacks_names,
           what_a_process_has_written_is_not_printed_again, a_fuzzers_report_waits_for_its_file,
           a_report_that_the_store_never_takes_counts_as_lost)
