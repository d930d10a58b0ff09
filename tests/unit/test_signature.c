#include "lib/base/cleanup.h"
#include "lib/finish/signature.h"
#include "lib/finish/signature_v1.h"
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
        {"open()::{lambda(void*)#1}::_FUN(void*)", "open::operator()"},
        {"open()::$_0::__invoke(void*)", "open::operator()"},
        {"sum.omp_outlined_debug__", "sum"},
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

static void assert_facts(struct report *report, const char *expected)
{
    strcpy(report->signature, SIGNATURE_V1);
    report_find_top(report);
    AUTO_BUFFER struct buffer facts = {0};
    signature_add_facts_v1(report, &facts);
    ck_assert_str_eq(buffer_text(&facts), expected);
}

/* Users' baselines hold such values. If this fails, the signature needs a new version. The digits
 * are what `xxhsum -H3` gives for the facts. */
START_TEST(a_signature_of_version_1)
{
    AUTO_REPORT struct report report = report_empty();
    report.kind = "ABRT";
    report_add_note(&report, "message", "app: a.c:7: f: Assertion `n > 0' failed.");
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
    ck_assert_str_eq(report.signature_v1, "v1-064748b0a2d83ac4");
}
END_TEST

START_TEST(an_interceptor_is_told_from_own_code_at_line_0)
{
    AUTO_REPORT struct report report = report_empty();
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
    AUTO_REPORT struct report report = report_empty();
    report.kind = report.title = "error 12 at 0x41414141";
    report.process.program = "/bin/app";
    report_add_frame(&report, report_add_stack(&report));
    assert_facts(&report, "kind error 12 at #\nprogram app\n");
    add_stack(&report, "", (struct sample_frame[]){{"/bin/app", "main", NULL, 0}, {0}});
    assert_facts(&report, "kind error # at #\nstack\nframe main\nfile app\n");
}
END_TEST

/* From Debian 12's packages, with the frameworks linked statically where they can be. */
static const struct {
    struct sample_frame frames[8];
    const char *facts;
} real_stacks[] = {
    {{{"/app", "bool Catch::compareEqual<int, int>(int const&, int const&)", "/x/catch.hpp", 2316},
      {"/app", "C_A_T_C_H_T_E_S_T_2()", "/src/t.cc", 6},
      {"/app", "Catch::TestInvokerAsFunction::invoke() const", "/x/catch.hpp", 14330}},
     "frame C_A_T_C_H_T_E_S_T_2\nfile t.cc\n"},
    {{{"/app", "peek(char const*)", "/src/a.h", 9},
      {"/app", "(anonymous namespace)::C_A_T_C_H_T_E_S_T_7::test()", "/src/t.cc", 10}},
     "frame peek\nfile a.h\n"},
    {{{"/app", "DOCTEST_ANON_SUITE_9::(anonymous namespace)::DOCTEST_ANON_CLASS_10::f()",
       "/src/t.cc", 10},
      {"/app", "DOCTEST_ANON_SUITE_9::(anonymous namespace)::DOCTEST_ANON_FUNC_11()", "/src/t.cc",
       10},
      {"/app", "doctest::Context::run()", "/x/doctest.h", 6930}},
     "frame DOCTEST_ANON_SUITE_9::DOCTEST_ANON_CLASS_10::f\nfile t.cc\n"},
    {{{"/app", "boost::test_tools::tt_detail::equal_impl(char const*, char const*)", NULL, 0},
      {"/app", "d::test_method()", "/src/t.cc", 7},
      {"/app", "d_invoker()", "/src/t.cc", 7},
      {"/app",
       "boost::detail::function::function_obj_invoker0<boost::detail::forward, int>::"
       "invoke(boost::detail::function::function_buffer&)",
       NULL, 0},
      {"/app", "boost::execution_monitor::execute(boost::function<int ()> const&)", NULL, 0}},
     "frame d::test_method\nfile t.cc\nframe d_invoker\n"},
    {{{"/app", "CppUnit::message_to_string[abi:cxx11](char const*)", "/x/TestAssert.h", 153},
      {"/app", "T::d()", "/src/t.cc", 8},
      {"/app", "CppUnit::TestCaseMethodFunctor::operator()() const", NULL, 0}},
     "frame T::d\nfile t.cc\n"},
    {{{"/app", "_ck_assert_failed", NULL, 0},
      {"/app", "b_fn", "/src/t.c", 4},
      {"/app", "srunner_run_tagged", NULL, 0}},
     "frame b_fn\nfile t.c\n"},
    {{{"/usr/lib/libcmocka.so.0", "_assert_string_equal", NULL, 0},
      {"/app", "b", "/src/t.c", 8},
      {"/usr/lib/libcmocka.so.0", "_cmocka_run_group_tests", NULL, 0}},
     "frame b\nfile t.c\n"},
    {{{"/app", "_gfortrani_sys_abort", NULL, 0},
      {"/app", "_gfortran_abort", NULL, 0},
      {"/app", "__grid_MOD_poke", NULL, 0},
      {"/app", "MAIN__", NULL, 0}},
     "frame __grid_MOD_poke\nframe MAIN__\n"},
    {{{"/app", "D::~D()", "/src/d.cc", 10}, {"/app", "__tcf_0", "/src/d.cc", 10}},
     "frame D::~D\nfile d.cc\n"},
    {{{"/app", "T::T()", "/src/d.cc", 11}, {"/app", "__tls_init", "/src/d.cc", 11}},
     "frame T::T\nfile d.cc\n"},
};

START_TEST(frames_of_frameworks_and_compilers)
{
    for (size_t i = 0; i < COUNT_OF(real_stacks); i++) {
        AUTO_REPORT struct report report;
        AUTO_BUFFER struct buffer expected = {0};
        report = report_empty();
        add_stack(&report, "", real_stacks[i].frames);
        buffer_printf(&expected, "kind \nstack\n%s", real_stacks[i].facts);
        assert_facts(&report, buffer_text(&expected));
    }
}
END_TEST

START_TEST(undefined_behaviour_goes_by_its_line)
{
    AUTO_REPORT struct report report = report_empty();
    report_add_note(&report, "location", "src/sum.c:12:7");
    assert_facts(&report, "kind \nlocation sum.c:12\n");
    report_add_note(&report, "line_hash", "0123456789abcdef:1");
    assert_facts(&report, "kind \nlocation sum.c 0123456789abcdef:1\n");
}
END_TEST

UNIT_SUITE("signature", plain_names, a_signature_of_version_1,
           an_interceptor_is_told_from_own_code_at_line_0,
           a_wild_jump_goes_by_the_next_stack_or_the_program, frames_of_frameworks_and_compilers,
           undefined_behaviour_goes_by_its_line)
