/* Framing: where reports begin and end in a runtime's text, however that is cut into pieces. */
#include "lib/base/cleanup.h"
#include "lib/log/stream.h"
#include "tests/unit/unit.h"

#define STACK "    #0 0x5011  (/srv/app+0x11)\n    #1 0x5022  (/srv/app+0x22)\n\n"
#define RULE "==================\n"
#define UNDEFINED "a.c:1:2: runtime error: division by zero\n"
#define MISALIGNED "a.c:1:2: runtime error: load of misaligned address 0x5011 for type 'int'\n"
#define DUMP "0x5011: note: pointer points here\n 00 00 00 00\n    ^ \n"
#define REMARK "ThreadSanitizer: main thread finished with ignores enabled\n"

/* Reports go in square brackets. */
static void note(void *seen, const struct log_segment *segment)
{
    buffer_printf(seen, segment->is_report ? "[%.*s]" : "%.*s", (int)span_size(segment->text),
                  segment->text.at);
}

static void add(struct log_stream *stream, const char *text)
{
    ck_assert(log_stream_add(stream, (struct bytes){(const uint8_t *)text, strlen(text)}));
}

/* Each with what a runtime prints before it, and the state in which it leaves the stream. */
static const struct {
    const char *text;
    struct log_habits habits;
    enum log_stream_state state;
} reports[] = {
    {RULE "\033[1m\033[31m==7==ERROR: AddressSanitizer: SEGV\n\033[1m\033[0m" STACK
          "SUMMARY: AddressSanitizer: SEGV\n==7==ABORTING\n",
     {.is_dying = true, .has_summary = true},
     STREAM_OUTSIDE},
    {RULE "==7==ERROR: AddressSanitizer: heap-use-after-free\n" STACK STACK
          "SUMMARY: AddressSanitizer: heap-use-after-free\nShadow bytes around the address:\n",
     {.has_summary = true},
     STREAM_WHOLE},
    {RULE "==7==ERROR: AddressSanitizer: double-free\n" STACK
          "AddressSanitizer: CHECK failed: asan_descriptions.cpp:80\n" STACK,
     {.is_dying = true, .has_summary = true},
     STREAM_OPEN},
    {RULE "WARNING: ThreadSanitizer: data race (pid=7)\n" STACK STACK
          "SUMMARY: ThreadSanitizer: data race\n" RULE,
     {.has_summary = true},
     STREAM_OUTSIDE},
    {RULE "==7==ERROR: LeakSanitizer: detected memory leaks\n\n" STACK STACK
          "SUMMARY: AddressSanitizer: 8 byte(s) leaked in 2 allocation(s).\n",
     {.has_summary = true},
     STREAM_OUTSIDE},
    {UNDEFINED, {0}, STREAM_WHOLE},
    {UNDEFINED, {.undefined_has_stack = true}, STREAM_OPEN},
    {UNDEFINED STACK, {.undefined_has_stack = true}, STREAM_WHOLE},
    {MISALIGNED, {0}, STREAM_OPEN},
    {MISALIGNED DUMP, {0}, STREAM_WHOLE},
    {UNDEFINED STACK "SUMMARY: UndefinedBehaviorSanitizer: undefined-behavior a.c:1:2\n",
     {.undefined_has_summary = true},
     STREAM_OUTSIDE},
    {"Uninitialized bytes in write at offset 0 inside [0x10, 4)\n"
     "==7==WARNING: MemorySanitizer: use-of-uninitialized-value\n" STACK "Exiting\n",
     {.is_dying = true},
     STREAM_OUTSIDE},
    {"==7==ERROR: TypeSanitizer: type-aliasing-violation on address 0x10 (pc 0x20)\n" STACK,
     {.has_summary = true},
     STREAM_WHOLE},
    {"ubsan: add-overflow by 0x5011\n", {0}, STREAM_OUTSIDE},
};

START_TEST(any_two_reports_are_split_where_they_meet)
{
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        for (size_t j = 0; j < COUNT_OF(reports); j++) {
            AUTO_BUFFER struct buffer seen = {0}, expected = {0};
            struct log_stream stream = {
                .take = note, .context = &seen, .habits = reports[i].habits};
            add(&stream, reports[i].text);
            ck_assert_msg(stream.state == reports[i].state, "report %zu", i);
            stream.habits = reports[j].habits;
            for (const char *at = reports[j].text; *at; at++)
                add(&stream, (char[]){*at, '\0'});
            log_stream_end(&stream, false);
            buffer_printf(&expected, "[%s][%s]", reports[i].text, reports[j].text);
            ck_assert_str_eq(buffer_text(&seen), buffer_text(&expected));
            log_stream_deinit(&stream);
        }
    }
}
END_TEST

static void check(const char *text, bool has_died, const char *expected)
{
    AUTO_BUFFER struct buffer seen = {0};
    struct log_stream stream = {.take = note, .context = &seen};
    add(&stream, text);
    log_stream_end(&stream, has_died);
    ck_assert_str_eq(buffer_text(&seen), expected);
    log_stream_deinit(&stream);
}

START_TEST(warnings_and_statistics_are_no_reports)
{
    const char *text =
        "==7==WARNING: AddressSanitizer failed to allocate 0x10 bytes\n"
        "==7==WARNING: ASan doesn't fully support makecontext/swapcontext functions\n"
        "WARNING: ThreadSanitizer: memory layout is incompatible, possibly due to high entropy\n"
        "Suppressions used:\n  count      bytes template\n      1          8 keep\n"
        "ThreadSanitizer: reported 2 warnings\n";
    check(text, false, text);
    check("ThreadSanitizer: reported 2 warnings\n", true, "ThreadSanitizer: reported 2 warnings\n");
}
END_TEST

START_TEST(a_remark_is_a_report_if_a_stack_or_a_death_follows)
{
    check(REMARK, false, REMARK);
    check(REMARK, true, "[" REMARK "]");
    check(REMARK "here:\n" STACK, false, "[" REMARK "here:\n" STACK "]");
    check(REMARK UNDEFINED, false, REMARK "[" UNDEFINED "]");
}
END_TEST

START_TEST(a_stack_that_the_program_asks_for_is_a_report_of_its_own)
{
    check(STACK STACK "more\n", false, "[" STACK "][" STACK "]more\n");
    check(UNDEFINED STACK, false, "[" UNDEFINED "][" STACK "]");
}
END_TEST

START_TEST(a_pause_ends_only_a_whole_report_and_drops_nothing)
{
    AUTO_BUFFER struct buffer seen = {0};
    struct log_stream stream = {.take = note, .context = &seen};
    add(&stream, MISALIGNED);
    log_stream_end_whole(&stream);
    add(&stream, DUMP "la");
    log_stream_end_whole(&stream);
    add(&stream, "te\n");
    ck_assert_str_eq(buffer_text(&seen), "[" MISALIGNED DUMP "]late\n");
    log_stream_deinit(&stream);
}
END_TEST

static void check_log(const char *text, const char *expected)
{
    AUTO_BUFFER struct buffer seen = {0};
    struct log_stream stream = {.take = note, .context = &seen, .habits.is_log = true};
    add(&stream, text);
    log_stream_end(&stream, false);
    ck_assert_str_eq(buffer_text(&seen), expected);
    log_stream_deinit(&stream);
}

START_TEST(in_a_log_the_programs_output_after_a_report_is_left_out)
{
    check_log("a\n" UNDEFINED "b\n" MISALIGNED DUMP "c\n",
              "a\n[" UNDEFINED "]b\n[" MISALIGNED DUMP "]c\n");
    check_log(UNDEFINED "a\n" STACK "b\n",
              "[" UNDEFINED
              "a\n    #0 0x5011  (/srv/app+0x11)\n    #1 0x5022  (/srv/app+0x22)\n]\nb\n");
    check_log("    #7 0x5011  (/srv/app+0x11)\n\nSUMMARY: AddressSanitizer: SEGV\na\n",
              "[    #7 0x5011  (/srv/app+0x11)\n\nSUMMARY: AddressSanitizer: SEGV\n]a\n");
}
END_TEST

UNIT_SUITE("stream", any_two_reports_are_split_where_they_meet,
           warnings_and_statistics_are_no_reports,
           in_a_log_the_programs_output_after_a_report_is_left_out,
           a_remark_is_a_report_if_a_stack_or_a_death_follows,
           a_stack_that_the_program_asks_for_is_a_report_of_its_own,
           a_pause_ends_only_a_whole_report_and_drops_nothing)
