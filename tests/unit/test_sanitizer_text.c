#include "lib/base/cleanup.h"
#include "lib/base/span.h"
#include "lib/log/report_log.h"
#include "tests/unit/unit.h"

#define STACK "    #0 0x5011  (/srv/app+0x11)\n    #1 0x5022  (/srv/app+0x22)\n\n"

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

START_TEST(a_log_past_the_limits_of_the_model_keeps_its_text)
{
    AUTO_BUFFER struct buffer log = {0}, text = {0};
    buffer_add_text(&log, "==7==ERROR: LeakSanitizer: detected memory leaks\n\n");
    for (size_t i = 0; i <= WIRE_STACKS_MAX; i++)
        buffer_add_text(&log, "Direct leak of 1 byte(s) in 1 object(s) allocated from:\n" STACK);
    AUTO_REPORT struct report report = report_empty();
    report.log = buffer_bytes(&log);
    ck_assert_int_eq(report_read_log(&report), 0);
    ck_assert(report.truncated);
    ck_assert_uint_eq(report.stack_count, WIRE_STACKS_MAX);
    ck_assert_uint_eq(report.module_count, 1);
    ck_assert_uint_eq(report.modules[0].bias, 0x5000);
    report_render_log(&report, &text);
    ck_assert(span_equal(buffer_span(&text), buffer_span(&log)));
}
END_TEST

START_TEST(placeholders_without_symbols_leave_what_finds_them_later)
{
    AUTO_REPORT struct report report = report_empty();
    report.log = bytes_of(
        "    #0 0x5011 in __symd_code_0x5011 (/srv/app+0x11) (BuildId: abcd)\n"
        "    #1 __symd_code_0x5022 <null> (app+0x22)\n"
        "  Location is global '__symd_data_0x5033' at 0x000000005033 (app+0x33)\n\n"
        "  Location is global '__symd_data_0x7f00' at 0x000000007f00 ([stack]+0xf00)\n\n"
        "call to __symd_code_0x9000\n"
        "SUMMARY: AddressSanitizer: SEGV (/srv/app+0x11) (BuildId: abcd) in __symd_code_0x5011");
    ck_assert_int_eq(report_read_log(&report), 0);
    ck_assert_uint_eq(report.location_count, 2);
    ck_assert_int_eq(report.locations[0].kind, LOCATION_PENDING);
    AUTO_BUFFER struct buffer text = {0};
    report_render_log(&report, &text);
    ck_assert_str_eq(buffer_text(&text),
                     "    #0 0x5011  (/srv/app+0x11) (BuildId: abcd)\n"
                     "    #1 <null> <null> (app+0x22)\n"
                     "  Location is global '<null>' at 0x000000005033 (app+0x33)\n\n"
                     "call to 0x9000\n"
                     "SUMMARY: AddressSanitizer: SEGV (/srv/app+0x11) (BuildId: abcd) \n");
}
END_TEST

START_TEST(a_frame_is_not_given_to_a_namesake_or_another_build)
{
    AUTO_REPORT struct report report = report_empty();
    static const char *const paths[] = {"/a/libx.so", "/b/libx.so", "/a/app"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct report_module *module = report_add_module(&report);
        module->file.path = paths[i];
        module->file.build_id = (struct build_id){1, {(uint8_t)i}};
        module->bias = module->start = 0x1000 * (i + 1);
        module->end = module->start + 0x1000;
    }
    report.log = bytes_of("    #0 f a.c:1 (libx.so+0x10)\n"
                          "    #1 g a.c:2 (libx.so+0x20) (BuildId: 01)\n"
                          "    #2 h a.c:3 (libx.so+0x20)\n"
                          "    #3 i a.c:4 (app+0x30) (BuildId: ff)\n");
    ck_assert_int_eq(report_read_log(&report), 0);
    const struct report_frame *frames = report.stacks[0].frames;
    ck_assert_uint_eq(report.stacks[0].frame_count, 3);
    ck_assert_int_eq(frames[0].module, REPORT_NO_MODULE);
    ck_assert_int_eq(frames[1].module, 1);
    ck_assert_uint_eq(frames[1].pc, 0x2020);
    ck_assert_int_eq(frames[2].module, 3);
}
END_TEST

UNIT_SUITE("sanitizer text", a_log_past_the_limits_of_the_model_keeps_its_text,
           placeholders_without_symbols_leave_what_finds_them_later,
           a_frame_is_not_given_to_a_namesake_or_another_build)
