"""What makes one bug: its sites, in the source. Each program's argument picks what it does."""
import json
import os
import time

import pytest

from bug_programs import ASAN, UNMERGED_CALLS, configure, groups, json_lines
from checkouts import OPTIONS, Checkout
from fleet import split
from harness import PRELOAD

pytestmark = pytest.mark.sanitized


@pytest.fixture
def checkout(symd, tmp_path):
    return Checkout(symd, tmp_path / "checkout")


def bugs_of(signatures):
    """Numbers the bugs by first appearance. Each case must have one."""
    assert all(len(each) == 1 for each in signatures), signatures
    numbers = {}
    return [numbers.setdefault(min(each), len(numbers)) for each in signatures]


MEMORY = """
char north[8], south[8];
void *xmalloc(size_t size) { void *block = malloc(size); if (!block) abort(); return block; }
void xfree(void *block) { free(block); kept = 0; }
char *row(void) { return (char *)calloc(1, 4); }
int poke(volatile char *cells, int at, int how) {
    if (how == 1) cells[at] = 1;
    if (how == 2) cells[at] += 2;
    if (how == 3) cells[at] = 1;
    return cells[at];
}
void first_test(void) { poke(row(), 4, 0); }
void other_test(void) { char *cells = row(); poke(cells, 5, 0); }
void own_block(void) { char *cells = malloc(4); poke(cells, 4, 0); }
void twin_block(void) { char *cells = malloc(4); poke(cells, 4, 0); }
void wrapped(void) { poke(xmalloc(4), 4, 0); }
void wrapped_too(void) { poke(xmalloc(3), 4, 0); }
void local(void) { char cells[8]; poke(cells, 8, 0); }
void local_too(void) { char cells[8]; poke(cells, 8, 0); }
void stale(void) { char *cells = row(); xfree(cells); poke(cells, 0, 0); }
void stale_too(void) { char *old = row(); xfree(old); poke(old, 0, 0); }
"""
MISUSES = ["first_test()", "other_test()", "poke(row(), 4, 1)", "poke(row(), 4, 2)",
           "poke(row(), 4, 3)", "own_block()", "twin_block()", "wrapped()", "wrapped_too()",
           "local()", "local_too()", "stale()", "stale_too()", "poke(north, 8, 0)",
           "poke(south, 8, 0)"]


def test_each_misuse_is_a_bug_that_survives_edits_compilers_and_checkouts(symd, checkout, tmp_path):
    before = checkout.build(MEMORY, MISUSES, ASAN).sign()
    assert bugs_of(before) == [0, *range(len(MISUSES) - 1)]
    edited = ("int unrelated(char *cells, int at) { cells[at] = 1; return cells[at]; }\n"
              + MEMORY.replace("cells[at] = 1;", "{ cells\r\n[ at ]\t= /* ; } */ 1 ; }")
              .replace("    return cells", '    puts("};"); // {\n    return cells')
              .replace("first_test", "renamed_test").replace("; ", ";\n"))
    other = Checkout(symd, tmp_path / "other")
    other.build(edited, ["renamed_test()", *MISUSES[1:]], ASAN, "-O1", "-fno-inline",
                "-fno-optimize-sibling-calls",
                "-fno-omit-frame-pointer", f"-ffile-prefix-map={other.folder}=.",
                compiler="clang-19")
    assert other.sign() == before


def test_a_renamed_caller_that_allocates_is_known_unless_it_has_a_twin(symd, checkout):
    helper = "int peek(char *cells) { return cells[4]; }\n"
    caller = "void NAME(void) { char *cells = malloc(4); peek(cells); }\n"
    checkout.build(helper + caller.replace("NAME", "old"), ["old()"], ASAN).accept()
    checkout.build(helper + caller.replace("NAME", "twin") + caller.replace("NAME", "old"),
                   ["old()", "twin()"], ASAN)
    assert (checkout.gate(0), checkout.gate(1)) == (0, 1)
    checkout.build(helper + caller.replace("NAME", "renamed"), ["renamed()"], ASAN)
    assert checkout.gate(0) == 0
    symd.ctl("baseline", checkout.folder / "known")
    [bug] = groups(symd, "--run", "last")
    assert (checkout.folder / "known").read_text().split()[0] == bug["signature"]


def test_another_callers_variable_of_the_same_name_is_new(checkout):
    text = """int peek(char *cells, int at) { return cells[at]; }
void %s(void) { char cells[8]; peek(cells, 8); }
void other(void) { char cells[9]; peek(cells, 9); }"""
    checkout.build(text % "old", ["old()"], ASAN).accept()
    checkout.build(text % "renamed", ["renamed()", "other()"], ASAN)
    assert (checkout.gate(0), checkout.gate(1)) == (0, 1)


def test_an_equal_statement_does_not_take_the_place_of_a_known_one(checkout):
    text = "void fill(char *cells, int early) {\n%s  cells[4] = 1;\n}"
    checkout.build(text % "", ["fill(malloc(4), count > 1)"], ASAN).accept()
    checkout.build(text % "  if (early) cells[4] = 1;\n", ["fill(malloc(4), count > 1)"], ASAN)
    assert checkout.gate(0) == 1


@pytest.mark.parametrize("fate", ["removed", "edited", "a pipe"])
def test_without_its_source_a_site_is_a_line(checkout, fate):
    text = "void fill(char *cells, int how) {\n  if (how) cells[4] = 1;\n  cells[5] = 2;\n}"
    checkout.build(text, ["fill(kept = malloc(4), 0)", "fill(kept = malloc(4), 1)"], ASAN)
    with_source = checkout.sign()
    moved = "\n" + checkout.source.read_text()
    checkout.source.unlink()
    without = checkout.sign()
    if fate == "edited":
        checkout.source.write_text(moved)
        os.utime(checkout.source, (time.time() + 1,) * 2)
    elif fate == "a pipe":
        os.mkfifo(checkout.source)
    assert checkout.sign() == without and bugs_of(with_source + without) == [0, 1, 2, 3]


OVERLOADS = """
void fill(char *cells) { cells[4] = 1; }
void fill(signed char *cells) { cells[4] = 1; }
template <class T> inline __attribute__((always_inline)) void clear(T *cells) { cells[4] = 0; }
void *make(void) { static void *block = malloc(4); return block; }
int peek(char *cells) { return cells[8]; }
void north(void) { char cells[8]; peek(cells); }
void south(void) { char cells[8]; peek(cells); }
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_without_its_source_a_bug_outlives_lines_that_are_added_above(checkout, compiler):
    cases = ["fill((char *)make())", "fill((signed char *)make())", "clear((char *)make())",
             "clear((signed char *)make())", "north()", "south()"]
    releases = []
    for text in OVERLOADS, OVERLOADS.replace("\n", "\n\n"):
        checkout.build(text, cases, ASAN, compiler=compiler, name="a.cc").source.unlink()
        releases.append(checkout.sign())
    assert releases[0] == releases[1] and bugs_of(releases[0]) == [0, 1, 2, 2, 3, 4]


def test_reports_that_are_resolved_later_find_their_statements_in_an_edited_source(checkout):
    text = "void fill(char *cells, int how) {\n  if (how) cells[4] = 1;\n  cells[5] = 2;\n}"
    cases = ["fill(kept = malloc(4), 0)", "fill(kept = malloc(4), 1)"]
    checkout.build(text, cases, ASAN)
    program, debug = checkout.folder / "a", checkout.folder / "debug"
    split(program, program, debug)
    bare = checkout.sign()
    newest = checkout.build("int added;\n\n" + text, cases, ASAN).sign()
    checkout.symd.ctl("resolve", env={"SYMD_DEBUG_DIRS": str(debug)})
    signatures = [report["signature"] for report in json_lines(checkout.symd.ctl("export"))]
    assert bare != newest and sorted(signatures) == sorted(2 * [min(each) for each in newest])


LEAKS = """
struct node { struct node *next; char *name; };
void *xmalloc(size_t size) { void *block = malloc(size); if (!block) abort(); return block; }
struct node *make(void) {
    struct node *node = calloc(1, sizeof *node);
    node->name = strdup("name");
    return node;
}
void prepare(struct node *node) { node->name = malloc(9); }
void lose_name(void) { kept = xmalloc(24); }
void lose_path(void) { kept = xmalloc(24); }
void lose_tree(void) { struct node *root = make(); root->next = make(); }
void lose_cycle(void) {
    struct node *one = calloc(1, sizeof *one), *two;
    two = calloc(1, sizeof *two);
    one->next = two, two->next = one;
}
void lose_member(void) { struct node node; prepare(&node); }
void lose_other(void) { struct node other; prepare(&other); }
"""
LOSSES = [f"lose_{name}()" for name in "name path tree cycle member other".split()]


def test_each_leak_is_a_bug_in_every_command(symd, checkout):
    *alone, together = checkout.build(LEAKS, [*LOSSES, ", ".join(LOSSES)], ASAN).sign()
    assert bugs_of(alone) == list(range(6)) and together == set.union(*alone)
    symd.ctl("prune", "--all")
    shown = symd.ctl("run", "--", checkout.folder / "a", 6, env=OPTIONS, check=False).stderr
    assert shown.count("detected memory leaks") == 1 and "6 reports of 6 bugs" in shown
    results = json.loads(symd.ctl("export", "-fsarif").stdout)["runs"][0]["results"]
    assert len(results) == 6 and sum("lose_name" in str(result) for result in results) == 1
    assert symd.ctl("export", "-fjunit").stdout.count("<failure") == 6
    for signature, loss in zip(alone, LOSSES):
        assert f" in {loss[:-2]} " in symd.ctl("show", min(signature)).stdout
        rules = symd.ctl("export", "-fsuppressions", "--group", min(signature)).stdout
        assert rules.count("\nleak:") == 1, rules


def test_a_member_that_the_destructor_forgets_is_one_bug(checkout):
    text = LEAKS + """
void destroy(struct node *node) { kept = node; }
void one(void) { struct node node; prepare(&node); destroy(&node); }
void two(void) { struct node other; prepare(&other); for (;;) { break; } destroy(&other); }
void early(void) { for (;;) { struct node it; prepare(&it); if (it.name) break; destroy(&it); } }
"""
    checkout.build(text, ["one()", "two()", "lose_member()", "early()"], ASAN)
    assert bugs_of(checkout.sign()) == [0, 0, 1, 2]


def test_a_leak_is_shown_in_the_caller_of_an_allocator(symd, checkout):
    text = """void *test_allocator(size_t size) { return malloc(size); }
void lose(void) { kept = test_allocator(4); }"""
    checkout.build(text, ["lose()"], ASAN).run()
    assert [bug["function"] for bug in groups(symd)] == ["lose"]


HELD = LEAKS + """
struct node *shelf;
void start(void) { shelf = calloc(1, sizeof *shelf); }
void extend(void) { shelf->next = calloc(1, sizeof *shelf); }
void label(void) { shelf->name = strdup("name"); }
void tie(void) { shelf->next->next = shelf; }
"""


def test_a_block_that_a_known_leak_holds_is_new_when_it_is_lost_by_itself(checkout):
    cases = ["start(), extend(), shelf = 0", "start(), extend(), free(shelf), shelf = 0"]
    checkout.build(HELD, cases, ASAN).accept([0])
    assert (checkout.gate(0), checkout.gate(1)) == (0, 1)


def test_a_string_that_a_leak_holds_is_no_bug_and_hides_none(checkout):
    lose, lose_labelled = "start(), shelf = 0", "start(), label(), shelf = 0"
    cases = [lose, lose_labelled, f"{lose_labelled}, start(), label(), free(shelf), shelf = 0",
             f"{lose_labelled}, start(), label(), extend(), tie(), shelf = 0",
             f"{lose_labelled}, lose_cycle()"]
    checkout.build(HELD, cases, ASAN).accept([1])
    assert [checkout.gate(case) for case in range(5)] == [0, 0, 1, 1, 1]
    assert [len(signatures) for signatures in checkout.sign()] == [1, 1, 2, 2, 2]


def test_a_cycle_is_known_whatever_strings_it_holds(checkout):
    text = """#include <string>
struct peer { peer *other; std::string name; };
void pair(size_t size) {
    peer *one = new peer, *two = new peer;
    one->other = two, two->other = one, kept = one;
    one->name = std::string(size, 'a');
    two->name.append(size, 'b');
}"""
    found = [checkout.build(text, ["pair(0)", "pair(200)"], ASAN, *flags, compiler=compiler,
                            name="a.cc").sign()
             for compiler, *flags in (["g++"], ["clang++-19", "-O1", "-fno-omit-frame-pointer"])]
    assert bugs_of(found[0] + found[1]) == [0] * 4


def test_leaks_are_apart_without_a_run_and_when_only_counted(symd, checkout):
    checkout.build(LEAKS, [", ".join(LOSSES)], ASAN, compiler="clang-19")
    configure(symd, "store_reports_per_bug = 1")
    symd.start()
    for _ in range(3):
        symd.run(checkout.folder / "a", 0, env={**OPTIONS, "LD_PRELOAD": str(PRELOAD)}, check=False)
    assert [(bug["count"], bug["total"]) for bug in groups(symd, "--wait")] == [(1, 3)] * 6


def test_a_function_that_gcc_has_split_is_still_one_helper(symd, checkout):
    text = """static char *make(int size) {
    if (__builtin_expect(size < 0, 1))
        return 0;
    char *block = malloc(size);
    for (int i = 0; i < size; i++)
        printf("%d %p", i, block), fflush(stdout), puts("a"), puts("b");
    return block;
}
void one(int size) { kept = make(size); }
void two(int size) { kept = make(size + 1); }"""
    cases = ["one(count)", "two(count)"]
    whole = checkout.build(text, cases, ASAN).sign()
    assert bugs_of(whole) == [0, 1]
    assert checkout.build(text, cases, ASAN, "-O2", "-fno-omit-frame-pointer").sign() == whole
    assert symd.text().count(" in make ") == 2, "gcc has not split it"


def test_calls_that_clang_has_merged_are_new_until_it_is_told_not_to(checkout):
    text = """struct token { int type; void *name, *value; };
__attribute__((noinline)) void drop(struct token *token) {
    switch (token->type) {
    case 0: free(token->name); break;
    case 1: free(token->value); break;
    }
    token->type = 2;
}
void twice(int type) {
    struct token token = {type};
    kept = token.name = token.value = malloc(4);
    free(kept);
    drop(&token);
}"""
    cases = ["twice(count - 2)", "twice(count - 1)"]
    checkout.build(text, cases, ASAN).accept([0])
    optimized = [ASAN, "-O1", "-fno-omit-frame-pointer"]
    checkout.build(text, cases, *optimized, compiler="clang-19")
    assert checkout.gate(1) == 1
    optimized += UNMERGED_CALLS["clang-19"].split()
    checkout.build(text, cases, *optimized, compiler="clang-19")
    assert (checkout.gate(0), checkout.gate(1)) == (0, 1)


def test_races_go_by_the_global_and_its_field(checkout):
    text = """
struct { long hits, misses, slots[4]; } pool;
long other;
void *bump(void *counter) { ++*(long *)counter; return 0; }
void race(long *counter) {
    pthread_t one, two;
    pthread_create(&one, 0, bump, counter), pthread_create(&two, 0, bump, counter);
    pthread_join(one, 0), pthread_join(two, 0);
}"""
    places = ["&pool.hits", "&pool.misses", "&pool.slots[1]", "&pool.slots[2]", "&other",
              "malloc(8)", "malloc(16)"]
    found = [checkout.build(text, [f"race({place})" for place in places], "-fsanitize=thread",
                            compiler=compiler).sign() for compiler in ("gcc", "clang-19")]
    assert bugs_of(found[0]) == [0, 1, 2, 2, 3, 4, 5] and found[1] == found[0]


def test_checks_and_exceptions(checkout):
    text = """#include <stdexcept>
#define CHECK(x) do { if (!(x)) abort(); } while (0)
void append(int size, int is_open) { CHECK(size > 0); CHECK(is_open); }
void require(bool holds) { if (!holds) abort(); }
void quit(const char *why) { puts(why); abort(); }
void guard(void (*job)()) { try { job(); } catch (...) { throw; } }
void port() { throw std::invalid_argument("bad port 1"); }
void port_again() { throw std::invalid_argument("bad port 22"); }
void host() { throw std::invalid_argument("bad host"); }
void row() { throw std::out_of_range("bad host"); }
"""
    cases = ["append(0, 1)", "append(-1, 1)", "append(1, 0)", "require(count < 1)",
             "require(count > 9)", 'quit("a")', 'quit("b")', "guard(port)", "guard(port_again)",
             "guard(host)", "guard(row)"]
    found = checkout.build(text, cases, compiler="g++", name="a.cc").sign()
    assert bugs_of(found) == [0, 0, 1, 2, 3, 4, 5, 6, 6, 7, 8]


@pytest.mark.parametrize("flags, fault", [
    (["-fsanitize=scudo"], "kept = malloc(8); free(kept); free(kept);"),
    ([], '__builtin_verbose_trap("bounds", "index past the end");')])
def test_allocators_and_made_up_frames_are_not_the_users(symd, checkout, flags, fault):
    checkout.build(f'extern "C" void one() {{ {fault} }}\nextern "C" void two() {{ {fault} }}',
                   ["one()", "two()"], *flags, compiler="clang++-19", name="a.cc").run()
    assert sorted(bug["function"] for bug in groups(symd)) == ["one", "two"]
