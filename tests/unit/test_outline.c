#include "lib/base/cleanup.h"
#include "lib/finish/outline.h"
#include "tests/unit/unit.h"

/* The statement at the @, which is taken out of the text. */
static struct statement find_marked(const char *marked)
{
    const char *mark = strchr(marked, '@');
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%.*s%s", (int)(mark - marked), marked, mark + 1);
    uint32_t line = 1, column = 1;
    for (const char *at = marked; at != mark; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + 1;
    }
    struct outline outline = {0};
    struct statement statement;
    ck_assert_int_eq(outline_read(&outline, buffer_span(&text), false), 0);
    ck_assert_msg(outline_find(&outline, line, column, 0, &statement), "%s", marked);
    outline_deinit(&outline);
    return statement;
}

START_TEST(layout_and_neighbours_do_not_count)
{
    static const char *const samples[] = {
        "int f(int i) { @put(\"a;b\", i); }",
        "int f(int i)\r\n{\r\n\tput ( \"a;\" \"b\" ,\r\n @i ) ;\r\n}",
        "int f(int i) { if (i) { } else put(/* ; */ \"a;b\", // }\n @i); }",
        "int f(int i) { for (;;) switch (i) { case 'a': case ';': out: @put(\"a;b\", i); } }",
        "char *s = R\"x(\")}{)x\"; int n = 1'0; char c = '\"';\nint f(int i) { @put(\"a;b\", i); }",
        "#define OPEN { \\\n {\n#if A /* a\n { */\nint f(int i) {\n#else\nint f(long i) {\n#endif\n"
        "@put(\"a;b\", i); }",
        "int g(int i) { put(\"a;b\", i); }\nnamespace n { API(int) f(int i) noexcept(true) {\n"
        "run([&] { @put(\"a;b\", i); }); } }",
    };
    struct statement first = find_marked(samples[0]);
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct statement found = find_marked(samples[i]);
        ck_assert_msg(found.text == first.text && found.function == first.function &&
                          found.copies == 1,
                      "%s", samples[i]);
    }
    ck_assert(find_marked("int f(int i) { @put(\"a; b\", i); }").text != first.text);
}
END_TEST

START_TEST(who_is_left_with_the_memory)
{
    static const struct {
        const char *text;
        bool is_returned, fills_parameter;
    } samples[] = {
        {"T *f() { @return new T; }", true, false},
        {"T *f() { T *p; if (!(p = @get())) return 0; return (T *)p; }", true, false},
        {"T *f() { T *p = get(); p->name = @get(); return p; }", false, false},
        {"T *f() { T *p = @get(); return p->next; }", false, false},
        {"int f() { char *p = @get(); return size(p); }", false, false},
        {"void f(T **out) { *out = @get(); }", false, true},
        {"void f(T *p, int i) { p->rows[i].name = @get(); }", false, true},
        {"void f(T *p) { p = @get(); }", false, false},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct statement found = find_marked(samples[i].text);
        ck_assert_msg(found.is_returned == samples[i].is_returned &&
                          found.fills_parameter == samples[i].fills_parameter,
                      "%s", samples[i].text);
    }
}
END_TEST

UNIT_SUITE("outline", layout_and_neighbours_do_not_count, who_is_left_with_the_memory)
