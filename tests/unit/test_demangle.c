#include "lib/base/cleanup.h"
#include "lib/symbols/demangle.h"
#include "tests/unit/unit.h"

/* The readable form is NULL for a name that must be left alone. */
static const char *const samples[][2] = {
    {"_ZN4bank5auditEPKcPl", "bank::audit(char const*, long*)"},
    {"_ZN4bank17hold_for_the_bankEv", "bank::hold_for_the_bank()"},
    {"_ZN4bank5audit17h0123456789abcdefE", "bank::audit"},
    {"_RNvCs1234_4bank5audit", "bank::audit"},
    {"_D4bank5auditFiAyaZl", "bank.audit(int, immutable(char)[])"},
    {"_Dmain", "D main"},
    {"_DYNAMIC", NULL},
    {"i", NULL},
    {"_Zebra", NULL},
    {"_Run", NULL},
    {"_", NULL},
    {"", NULL},
};

START_TEST(only_mangled_names_are_appended)
{
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        AUTO_BUFFER struct buffer out = {0};
        buffer_add_char(&out, '>');
        ck_assert(demangle(samples[i][0], DEMANGLE_FULL, &out) == (samples[i][1] != NULL));
        ck_assert_str_eq(buffer_text(&out) + 1, samples[i][1] ?: "");
    }
}

static bool demangle_repeated(const char *start, const char *piece, size_t count, const char *end,
                              struct buffer *out)
{
    AUTO_BUFFER struct buffer name = {0};
    buffer_add_text(&name, start);
    while (count--)
        buffer_add_text(&name, piece);
    buffer_add_text(&name, end);
    buffer_clear(out);
    return demangle(buffer_text(&name), DEMANGLE_FULL, out);
}

START_TEST(long_names_are_read_up_to_the_limit)
{
    AUTO_BUFFER struct buffer out = {0};
    ck_assert(demangle_repeated("_Z1f", "9long_name", 900, "", &out));
    ck_assert_uint_eq(out.size, strlen("f()") + 900 * strlen("long_name, ") - strlen(", "));
    ck_assert(!demangle_repeated("_Z1f", "9long_name", DEMANGLE_INPUT_MAX / 10 + 1, "", &out));
}

START_TEST(deep_names_do_not_overflow_the_stack)
{
    static const char *const pieces[] = {"P", "K", "1aI", "PF", "A_", "DTng", "Z", "J", "RI"};
    AUTO_BUFFER struct buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        size_t count = (DEMANGLE_INPUT_MAX - 8) / strlen(pieces[i]);
        ck_assert(demangle_repeated("_Z1f", pieces[i], count, "i", &out) || out.size == 0);
        ck_assert(demangle_repeated("_D1fF", pieces[i], count, "iZv", &out) || out.size == 0);
        ck_assert(!demangle_repeated("_R", pieces[i], count, "", &out));
    }
}

START_TEST(a_name_that_doubles_at_each_step_is_refused)
{
    AUTO_BUFFER struct buffer name = {0}, out = {0};
    buffer_add_text(&name, "_Z1f1pIiiE");
    for (const char *step = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *step; step++) {
        buffer_printf(&name, "S_IS%c_S%c_E", *step, *step);
        buffer_clear(&out);
        bool done = demangle(buffer_text(&name), DEMANGLE_FULL, &out);
        ck_assert(done ? *step < 'F' : *step > '9' && out.size == 0);
    }
}

/* Each parameter is an associative array whose key and value refer back to the one before. */
START_TEST(a_name_of_d_that_doubles_at_each_step_is_refused)
{
    AUTO_BUFFER struct buffer out = {0};
    ck_assert(demangle_repeated("_D1fFHPiPi", "HQgQi", 2, "Zv", &out));
    ck_assert(strstr(buffer_text(&out), ", int*[int*][int*[int*]], "));
    ck_assert(!demangle_repeated("_D1fFHPiPi", "HQgQi", 60, "Zv", &out));
}

START_TEST(parameters_that_a_requires_clause_mentions_keep_their_types)
{
    const char *name = "_ZN3bay4swapIiPcQaa4TinyIT_E4TinyIT0_EEEvRKS2_S3_";
    AUTO_BUFFER struct buffer out = {0};
    ck_assert(demangle(name, DEMANGLE_FULL, &out));
    ck_assert_str_eq(buffer_text(&out), "void bay::swap<int, char*>(int const&, char*)");
    buffer_clear(&out);
    ck_assert(demangle(name, DEMANGLE_LLVM, &out));
    ck_assert_str_eq(buffer_text(&out), "void bay::swap<int, char*>(T const&, T0)");
}

/* The expected names are llvm-cxxfilt's, of releases 19 and 14. */
START_TEST(clangs_names_are_spelled_as_its_own_release_does)
{
    AUTO_BUFFER struct buffer name = {0};
    ck_assert(demangle("_ZrsI1aI1bIiEEEvT_", DEMANGLE_LLVM, &name));
    demangle_as_clang_did(&name, 19);
    ck_assert_str_eq(buffer_text(&name), "void operator>><a<b<int>>>(a<b<int>>)");
    demangle_as_clang_did(&name, 14);
    ck_assert_str_eq(buffer_text(&name), "void operator>><a<b<int> > >(a<b<int> >)");
}

START_TEST(a_constrained_template_is_read_in_every_form)
{
    AUTO_BUFFER struct buffer name = {0};
    ck_assert(demangle("_ZN3bay7reserveITkSt8integraliEEPT_v", DEMANGLE_FULL, &name));
    ck_assert_str_eq(buffer_text(&name), "int* bay::reserve<int>()");
}

UNIT_SUITE("demangle", only_mangled_names_are_appended, long_names_are_read_up_to_the_limit,
           deep_names_do_not_overflow_the_stack, a_name_that_doubles_at_each_step_is_refused,
           a_name_of_d_that_doubles_at_each_step_is_refused,
           parameters_that_a_requires_clause_mentions_keep_their_types,
           clangs_names_are_spelled_as_its_own_release_does,
           a_constrained_template_is_read_in_every_form)
