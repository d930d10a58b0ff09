"""A known leak passes the gate only with the blocks that it was known to lose."""
import json

import pytest

from bug_programs import ASAN, configure, groups, json_lines
from checkouts import OPTIONS, Checkout
from harness import Symd, marked_line

pytestmark = pytest.mark.sanitized
# The server is lost, and all the work is done under statements that name it.
SERVER = """
struct node { struct node *next; };
struct server { struct node *queue, *cache; char *name; };
struct node *make_node(void) { return calloc(1, sizeof(struct node)); } /* MARK: make */
struct server *start(int how) {
    struct server *server = calloc(1, sizeof *server);
    if (how == 4) { struct node *left = make_node(), *right = make_node(); TIE(left, right); }
    return server;
}
void enqueue(struct server *server) {
    struct node *job = make_node();
    job->next = server->queue, server->queue = job;
}
void open_session(void) {
    struct node *one = make_node(); /* MARK: one */
    struct node *two = make_node(); /* MARK: two */
    TIE(one, two);
}
void serve(struct server *server, int how) {
    for (int i = 0; i < (how == 2 ? 50 : how > 0); i++)
        enqueue(server);
    if (how == 2) server->name = strdup("name");
    if (how == 3) open_session();
}
void test(int how) {
    struct server *server = start(how);
    serve(server, how);
}
"""
TIE = "-DTIE(a,b)=a->next=b,b->next=a"
IDLE, ONE_JOB, MANY_JOBS, CYCLE_IN_WORK, CYCLE_IN_START = range(5)
CASES = [f"test({how})" for how in range(5)]


@pytest.fixture
def server(symd, tmp_path):
    return Checkout(symd, tmp_path / "checkout").build(SERVER, CASES, ASAN, TIE)


def gates(checkout):
    return [checkout.gate(case) for case in range(len(CASES))]


def test_a_new_cycle_does_not_hide_in_a_known_leak(server):
    server.accept([ONE_JOB])
    assert gates(server) == [0, 0, 0, 1, 1]
    assert len(groups(server.symd)) == 1, "the cycles are no longer taken to be held"


def test_a_leak_that_held_nothing_hides_nothing(server):
    server.accept([IDLE])
    assert gates(server) == [0, 1, 1, 1, 1]


@pytest.mark.parametrize("command", [["groups"], ["groups", "-fjson"], ["list", "-fjson"]])
def test_listings_make_such_a_baseline_too(server, command):
    server.run(cases=[IDLE, ONE_JOB])
    (server.folder / "known").write_text(server.symd.ctl(*command).stdout)
    assert gates(server) == [0, 0, 0, 1, 1]


def test_so_does_the_json_of_triage(symd, server, tmp_path):
    (inputs := tmp_path / "inputs").mkdir()
    (inputs / "one").write_text("x")
    result = symd.ctl("triage", "--format", "json", inputs, "--", server.folder / "a", ONE_JOB,
                      env=OPTIONS)
    (server.folder / "known").write_text(result.stdout)
    assert gates(server) == [0, 0, 0, 1, 1]


def test_a_signature_alone_accepts_the_leak_with_all_that_it_holds(server):
    [signature] = server.sign()[IDLE]
    (server.folder / "known").write_text(f"{signature}  # see the tracker\n")
    assert gates(server) == [0] * 5


def test_every_command_calls_it_new_until_it_is_added(symd, server):
    known = server.folder / "known"
    server.accept([ONE_JOB])
    before = known.read_text()
    result = server.run("--baseline", known, cases=[CYCLE_IN_WORK, ONE_JOB])
    [report] = [report for report in json_lines(symd.ctl("export"))
                if report["process"]["argv"][1] == str(CYCLE_IN_WORK)]
    places = [f"new allocation in make_node (a.c:{marked_line(server.source, 'make')}), called by "
              f"open_session (a.c:{marked_line(server.source, mark)})" for mark in ("one", "two")]
    for said in result.stderr, symd.ctl("gate", "--baseline", known, check=False).stderr:
        assert any(place in said for place in places)
        assert f"symctl show {report['id']}" in said and f"symctl baseline {known} --add" in said

    def states():
        return (symd.ctl("gate", "--baseline", known, check=False).returncode,
                json.loads(symd.ctl("groups", "-fjson", "--baseline", known).stdout)["state"],
                symd.ctl("export", "-fgithub", "--baseline", known).stdout.count("::error"),
                len(json_lines(symd.ctl("export", "--baseline", known))))

    assert states() == (1, "new", 1, 1)
    symd.ctl("baseline", known, "--add")
    assert states() == (0, "known", 0, 0)
    assert known.read_text().startswith(before) and len(known.read_text().splitlines()) == 2


@pytest.mark.parametrize("fate", ["counted", "pruned"])
def test_the_merge_job_sees_it_when_its_report_is_not_stored(symd, server, tmp_path, fate):
    known = server.folder / "known"
    server.accept([ONE_JOB])
    if fate == "counted":
        configure(symd, "store_reports_per_bug = 1")
    assert server.gate(CYCLE_IN_WORK, ONE_JOB) == 1
    if fate == "pruned":
        symd.ctl("prune", "--keep", "1")
    assert [report["process"]["argv"][1] for report in json_lines(symd.ctl("export"))] == ["1"]
    merged = Symd(tmp_path / "merged")
    (tmp_path / "shard").write_text(symd.ctl("export", "--with-runs").stdout)
    merged.ctl("import", tmp_path / "shard")
    assert [store.ctl("gate", "--baseline", known, check=False).returncode
            for store in (symd, merged)] == [1, 1]


def test_renames_and_another_compiler_keep_the_list_through_an_upgrade(symd, server):
    known = server.folder / "known"
    server.accept([ONE_JOB])
    server.accept([CYCLE_IN_START])
    symd.ctl("prune", "--all")
    renamed = SERVER.replace("enqueue", "push").replace("void test", "\nvoid trial")
    server.build(renamed, [case.replace("test", "trial") for case in CASES], ASAN, TIE, "-O1",
                 "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls", "-fno-builtin",
                 compiler="clang-19")
    assert gates(server) == [0, 0, 0, 1, 0]
    assert "2 upgraded, 0 added" in symd.ctl("baseline", known).stderr
    assert gates(server) == [0, 0, 0, 1, 0]


@pytest.mark.parametrize("start, end", [("", "  # see the tracker\n"),
                                        ('{"signature": "', '", "allocations": ""}\n')])
def test_a_line_of_version_1_gains_the_list_when_it_is_upgraded(symd, server, start, end):
    known = server.folder / "known"
    server.run(cases=[ONE_JOB])
    known.write_text(start + json_lines(symd.ctl("export"))[0]["signature_v1"] + end)
    assert server.gate(ONE_JOB) == 0
    symd.ctl("baseline", known)
    assert end in known.read_text() and "v1-" not in known.read_text()
    assert gates(server) == [0, 0, 0, 1, 1]


def test_past_the_limit_a_new_allocation_still_fails(symd, tmp_path):
    def text(count):
        return "void fill(void **cells) {\n" + "".join(
            f"    cells[{i}] = malloc(8);\n" for i in range(count)) + """}
void lose(void) { void **cells = calloc(200, 8); fill(cells); }"""

    checkout = Checkout(symd, tmp_path / "checkout")
    checkout.build(text(150), ["lose()"], ASAN).accept()
    assert len(groups(symd)[0]["allocations"].split(",")) == 100
    assert checkout.gate(0) == 0
    assert checkout.build(text(151), ["lose()"], ASAN).gate(0) == 1
