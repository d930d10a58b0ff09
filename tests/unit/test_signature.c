#include "daemon/base/cleanup.h"
#include "daemon/report/signature.h"
#include "tests/unit/unit.h"

START_TEST(plain_names)
{
    static const char *const samples[][2] = {
        {"parse.constprop.0.isra.0", "parse"},
        {"parse.llvm.8412", "parse"},
        {"main.main", "main.main"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"net::Parser::feed(char const*) const & [clone .cold]", "net::Parser::feed"},
        {"net::(anonymous namespace)::name[abi:cxx11]()", "net::name"},
        {"std::pair<int, char> const* net::Map<std::less<int> >::find<((3)>(2))>(int)",
         "net::Map::find"},
        {"decltype ({parm#1}->x) pick<A>(A)", "pick"},
        {"non-virtual thunk to Till::~Till()", "Till::~Till"},
        {"bool operator< <int>(Box<int>, Box<int>)", "operator<"},
        {"Box::operator->() const", "Box::operator->"},
        {"Box::operator bool() const", "Box::operator bool"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"operators::run()", "operators::run"},
        {"Till::sum() const::{lambda(int)#2}::operator()(int) const", "Till::sum::operator()"},
        {"auto Till::sum() const::$_1::operator()<int>(int) const", "Till::sum::operator()"},
        {"shop::till::open::h0123456789abcdef", "shop::till::open"},
        {"_ZNK4shop12_GLOBAL__N_14Till4openITniLi0EEEvv", "shop::Till::open"},
        {"_ZN99cut", "_ZN99cut"},
        {"<(", "<("},
    };
    char plain[PLAIN_NAME_SIZE];
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        ck_assert_str_eq(plain_name(samples[i][0], plain), samples[i][1]);
    char long_name[4 * PLAIN_NAME_SIZE] = "";
    memset(long_name, 'x', sizeof long_name - 1);
    ck_assert_uint_eq(strlen(plain_name(long_name, plain)), PLAIN_NAME_SIZE - 1);
}
END_TEST

struct sample_frame {
    const char *module, *function, *file;
    uint32_t line;
};

static void add_stack(struct report *report, const char *title, const struct sample_frame *samples)
{
    struct report_stack *stack = report_add_stack(report);
    stack->title = title;
    for (; samples->module; samples++) {
        report_add_module(report)->file.path = samples->module;
        struct source_frame *source = arena_allocate(&report->arena, 1, sizeof *source);
        *source = (struct source_frame){samples->function, samples->file, .line = samples->line};
        *report_add_frame(report, stack) = (struct report_frame){
            .module = (int)report->module_count - 1,
            .lookup_pc = 0x1234,
            .source = source,
            .source_count = samples->function != NULL,
        };
    }
}

static void assert_facts(const struct report *report, const char *expected)
{
    AUTO_BUFFER struct buffer facts = {0};
    report_add_signed_facts(report, &facts);
    ck_assert_str_eq(buffer_text(&facts), expected);
}

/* Users' baselines hold such values. If this fails, the signature needs a new version. The digits
 * are what `xxhsum -H3` gives for the facts. */
START_TEST(a_signature_of_version_1)
{
    AUTO_REPORT struct report report;
    report_init(&report);
    report.kind = "ABRT";
    *report_add_note(&report) =
        (struct report_note){"message", "app: a.c:7: f: Assertion `n > 0' failed."};
    add_stack(&report, "",
              (struct sample_frame[]){{"/lib/libc.so.6", "abort", NULL, 0},
                                      {"/usr/lib/libz.so.1", "inflate", NULL, 0},
                                      {"/bin/app", "log::fatal(int)", "/src/log.cc", 3},
                                      {"/bin/app", "unpack()", "/src/zip.cc", 5},
                                      {"/bin/app", "unpack()", "/src/zip.cc", 9},
                                      {"/bin/app", "std::invoke<F>(F)", NULL, 0},
                                      {"/opt/plugin.so", NULL, NULL, 0},
                                      {"/bin/app", "load", "/src/load.c", 1},
                                      {"/bin/app", "serve", "/src/load.c", 2},
                                      {0}});
    assert_facts(&report, "kind ABRT\nassertion `n > 0' failed.\nstack\nframe inflate\n"
                          "frame log::fatal\nfile log.cc\nframe unpack\nframe plugin.so+0x1234\n"
                          "frame load\n");
    ck_assert_int_eq(report_sign(&report), 0);
    ck_assert_str_eq(report.signature, "v1-064748b0a2d83ac4");
}
END_TEST

START_TEST(an_interceptor_is_told_from_own_code_at_line_0)
{
    AUTO_REPORT struct report report;
    report_init(&report);
    report_set_log(&report, (struct bytes){(const uint8_t *)"log", 3});
    add_stack(&report, "",
              (struct sample_frame[]){{"/bin/app", "getgrnam_r", "asan_interceptors.cpp.o", 0},
                                      {"/opt/auth.so", "read", "/src/auth.c", 0},
                                      {"/bin/app", "main", "/src/main.c", 4},
                                      {0}});
    assert_facts(&report, "kind \nstack\nframe read\nfile auth.c\n");
}
END_TEST

START_TEST(a_wild_jump_goes_by_the_next_stack_or_the_program)
{
    AUTO_REPORT struct report report;
    report_init(&report);
    report.kind = report.title = "error 12 at 0x41414141";
    report.process.program = "/bin/app";
    report_add_frame(&report, report_add_stack(&report));
    assert_facts(&report, "kind error 12 at #\nprogram app\n");
    add_stack(&report, "", (struct sample_frame[]){{"/bin/app", "main", NULL, 0}, {0}});
    assert_facts(&report, "kind error # at #\nstack\nframe main\nfile app\n");
}
END_TEST

UNIT_SUITE("signature", plain_names, a_signature_of_version_1,
           an_interceptor_is_told_from_own_code_at_line_0,
           a_wild_jump_goes_by_the_next_stack_or_the_program)
