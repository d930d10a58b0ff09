#include "lib/base/cleanup.h"
#include "lib/log/dialect/reader.h"
#include "lib/log/report_log.h"
#include "lib/log/stream.h"
#include "tests/unit/unit.h"

#define ck_assert_span(span, text) ck_assert_msg(span_is(span, text), "not %s", text)

/* Forms that no producer at hand prints. Each is as its source has it. */
static const struct {
    const char *text, *tool, *module, *function;
    enum offset_base base;
    uint64_t offset;
} frames[] = {
    {"/a b/app(main+0) [0x5000]", "glibc", "/a b/app", "main", BASE_SYMBOL, 0},
    {"12:00 frame 3: lib/app(+0x11)[0x5011]", "glibc", "lib/app", "", BASE_LINK, 0x11},
    {" 2: (gsignal()+0x37) [0x5037]", "Ceph", "", "gsignal()", BASE_SYMBOL, 0x37},
    {" 3: (A::operator()(int)+0x7) [0x5007]", "Ceph", "", "A::operator()(int)", BASE_SYMBOL, 7},
    {" 1: (()+0x12890) [0x7f12890]", "Ceph", "", "", BASE_NONE, 0},
    {"    @     0x55d0c3a1b2aa         64  shop::serve()", "glog", "", "shop::serve()", BASE_NONE,
     0},
    {"    @     0x55d0c3a1b2aa  (unknown)  (unknown)", "glog", "", "", BASE_NONE, 0},
    {"    @     0x55d0c3a1b2aa (/srv/app+0x12a9)", "glog", "/srv/app", "", BASE_LINK, 0x12aa},
    {"#12 0x00007f32a144624a start (libc.so.6)", "systemd-coredump", "libc.so.6", "start",
     BASE_NONE, 0},
    {"F DEBUG   :     #01 pc 0004f1a8  /system/lib/libc.so (abort+164)", "Android",
     "/system/lib/libc.so", "abort", BASE_LINK, 0x4f1a8},
    {"    #01  pc 0004f1a8  /system/lib/libc.so", "Android", "/system/lib/libc.so", "", BASE_LINK,
     0x4f1a8},
    {"  #01  pc 0x000000000004f1a8  /lib/libc.so", "Android", "/lib/libc.so", "", BASE_LINK,
     0x4f1a8},
    {"    #1 0x000000005022 (/srv/app+0x22) (BuildId: ab)", "UndefinedBehaviorSanitizer",
     "/srv/app", "", BASE_LINK, 0x22},
};

START_TEST(each_frame_goes_to_its_dialect)
{
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        struct log_line line = log_line_of(span_of(frames[i].text));
        ck_assert_msg(line.kind == LINE_FRAME && line.naming == NAMING_RAW, "%s", frames[i].text);
        ck_assert_str_eq(line.dialect->tool, frames[i].tool);
        ck_assert_span(line.place.module, frames[i].module);
        ck_assert_span(line.place.function, frames[i].function);
        ck_assert_int_eq(line.place.base, frames[i].base);
        ck_assert_uint_eq(line.place.offset, frames[i].offset);
    }
}
END_TEST

static void ignore(void *context, const struct log_segment *segment)
{
    (void)context;
    (void)segment;
}

/* A letter for each line: f for the first of a report, and a dot for any other. */
static void assert_starts(const char *log, const char *expected)
{
    AUTO_BUFFER struct buffer steps = {0};
    struct log_reader reader = {0};
    struct log_stream stream = {.take = ignore, .habits.is_log = true};
    for (struct span rest = span_of(log), text; span_take_line(&rest, &text);) {
        struct log_line line;
        log_read_line(&reader, span_without_line_ending(text), &line);
        log_stream_add_line(&stream, &line, line.text, true);
        buffer_add_char(&steps, stream.text.size == span_size(text) ? 'f' : '.');
    }
    log_stream_deinit(&stream);
    ck_assert_str_eq(buffer_text(&steps), expected);
}

#define OWN(digit) "./app(+0x1" digit ")[0x501" digit "]\n"
#define START_MAIN "/lib/libc.so.6(__libc_start_main+0x85)[0x7085]\n"

START_TEST(traces_with_no_header_are_told_apart)
{
    assert_starts(OWN("1") OWN("2") OWN("2") "text\n" OWN("3"), "f...f");
    assert_starts(OWN("1") OWN("2") OWN("1") OWN("2"), "f.f.");
    assert_starts(OWN("1") START_MAIN OWN("2") OWN("3"), "f..f");
}
END_TEST

START_TEST(a_trace_has_all_its_headers_and_outlasts_other_output)
{
    assert_starts("*** Aborted at 1 (unix time) ***\nPC: @     0x5011 f\n"
                  "*** SIGSEGV (@0x0) received by PID 7; stack trace: ***\n    @     0x5022 g\n"
                  "text\n    @     0x5033 h\n*** Check failure stack trace: ***\n",
                  "f.....f");
    assert_starts("signal 6 (SIGABRT), code -1\nAbort message: 'Check failed: a'\n"
                  "  #00 pc 0004f1a8  /lib/libc.so\n",
                  "f..");
}
END_TEST

START_TEST(the_fault_is_exact_where_it_comes_again)
{
    static const char log[] =
        "*** SIGSEGV (@0x0) received by PID 7; stack trace: ***\n"
        "PC: @     0x5011 f\n    @ 0xb7007123 (unknown)\n"
        "    @     0x7050 (unknown)\n    @     0x5011 f\n    @     0x5022 g\n";
    static const enum frame_kind kinds[] = {FRAME_EXACT, FRAME_RETURN, FRAME_RETURN, FRAME_EXACT,
                                            FRAME_RETURN};
    AUTO_REPORT struct report report = report_empty();
    report.log = (struct bytes){(const uint8_t *)log, strlen(log)};
    ck_assert_int_eq(report_read_log(&report), 0);
    ck_assert_str_eq(report.kind, "SEGV");
    ck_assert_uint_eq(report.process.pid, 7);
    ck_assert_uint_eq(report.frame_count, COUNT_OF(kinds));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        ck_assert_int_eq(report.stacks->frames[i].kind, kinds[i]);
}
END_TEST

UNIT_SUITE("dialects", each_frame_goes_to_its_dialect, traces_with_no_header_are_told_apart,
           a_trace_has_all_its_headers_and_outlasts_other_output,
           the_fault_is_exact_where_it_comes_again)
