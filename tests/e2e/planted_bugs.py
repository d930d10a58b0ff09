"""Real projects, the bugs that are planted in them, and changes that leave those bugs as they are.

The bugs and their labels are model-labelled. Each is one edit, which is taken to be one bug."""
from typing import NamedTuple


class Bug(NamedTuple):
    name: str
    is_fatal: bool  # it ends its process, and so hides the leaks
    file: str
    after: str  # the edit is at the first `old` after the last of these
    old: str
    new: str = ""


class Project(NamedTuple):
    package: str
    files: str  # those that are refactored
    build: str  # CC, CXX and FLAGS are set
    suite: str
    callers: str  # a pattern for functions that call faulty ones
    bugs: list[Bug]
    sanitizer: str = "address"
    reuses_objects: bool = False  # `build` compiles only the files that have changed


CJSON_TESTS = """parse_examples parse_number parse_hex4 parse_string parse_array parse_object
    parse_value print_string print_number print_array print_object print_value misc_tests
    parse_with_opts compare_tests cjson_add readme_examples minify_tests""".replace("\n", "")
YAML_TESTS = "run-scanner run-parser run-loader run-emitter run-dumper"
YAML_VERSION = ("-DYAML_VERSION_MAJOR=0 -DYAML_VERSION_MINOR=2 -DYAML_VERSION_PATCH=5"
                " -DYAML_VERSION_STRING='\"0.2.5\"'")
PLAIN_SCALAR_END = "YAML_PLAIN_SCALAR_STYLE, start_mark, end_mark);"

FIRST_SAMPLE = [
    Project(
        "cjson", "cJSON.c tests/compare_tests.c tests/parse_string.c",
        f"cd tests && $CC $FLAGS -c unity/src/unity.c && printf '%s\\n' {CJSON_TESTS} |"
        " xargs -P2 -I@ $CC $FLAGS @.c unity.o -lm -o @",
        f"cd tests; for test in {CJSON_TESTS}; do ./$test; done",
        r"parse_value|print_value|assert_parse_string|cjson_compare_should\w+|add_item_to_array",
        [Bug("string too short", True, "cJSON.c", "This is at most how much we need",
             'allocation_length + sizeof("")', "allocation_length - 1"),
         Bug("copy too short", True, "cJSON.c", "static unsigned char* cJSON_strdup",
             "allocate(length)", "allocate(length - 1)"),
         Bug("next of a freed item", True, "cJSON.c", "CJSON_PUBLIC(void) cJSON_Delete(",
             "item = next;", "item = item->next;"),
         Bug("number buffer too short", True, "cJSON.c", "static cJSON_bool print_number",
             "number_buffer[26]", "number_buffer[8]"),
         Bug("keys are not freed", False, "cJSON.c", "CJSON_PUBLIC(void) cJSON_Delete(",
             "global_hooks.deallocate(item->string);"),
         Bug("a test keeps one tree", False, "tests/compare_tests.c", "cJSON_bool compare_from",
             "cJSON_Delete(a_json);"),
         Bug("it keeps the other", False, "tests/compare_tests.c", "cJSON_bool compare_from",
             "cJSON_Delete(b_json);")]),
    Project(
        "libyaml", "src/api.c src/scanner.c src/parser.c src/loader.c tests/run-loader.c",
        f"printf '%s\\n' src/*.c | xargs -P2 -n1 $CC $FLAGS -Iinclude {YAML_VERSION} -c &&"
        f" printf '%s\\n' {YAML_TESTS} test-reader test-version |"
        " xargs -P2 -I@ $CC $FLAGS -Iinclude tests/@.c *.o -o @",
        f"./test-reader; ./test-version; for test in {YAML_TESTS}; do"
        " for input in examples/*.yaml; do ./$test $input; done; done",
        r"yaml_parser_fetch_\w+|yaml_parser_state_machine|yaml_parser_load_nodes",
        [Bug("blanks are not freed", False, "src/scanner.c", PLAIN_SCALAR_END,
             "STRING_DEL(parser, whitespaces);"),
         Bug("breaks are not freed", False, "src/scanner.c", PLAIN_SCALAR_END,
             "STRING_DEL(parser, trailing_breaks);"),
         Bug("marks are not freed", False, "src/api.c", "\nyaml_parser_delete(",
             "STACK_DEL(parser, parser->marks);"),
         Bug("indents are not freed", False, "src/api.c", "\nyaml_parser_delete(",
             "STACK_DEL(parser, parser->indents);"),
         Bug("a test keeps its document", False, "tests/run-loader.c", "yaml_parser_load(",
             "yaml_document_delete(&document);"),
         Bug("one byte too many is cleared", True, "src/api.c", "\nyaml_string_extend(",
             "0, *end - *start);", "0, *end - *start + 1);"),
         Bug("an anchor is freed twice", True, "src/api.c", "\nyaml_token_delete(",
             "yaml_free(token->data.anchor.value);", "yaml_free(token->data.anchor.value);" * 2)]),
    Project(
        "tinyxml2", "tinyxml2.cpp tinyxml2.h xmltest.cpp",
        "printf '%s\\n' tinyxml2.cpp xmltest.cpp | xargs -P2 -n1 $CXX $FLAGS -c &&"
        " $CXX $FLAGS *.o -o xmltest",
        "./xmltest",
        r"ParseDeep|SetValue|example_\d",
        [Bug("string too short", True, "tinyxml2.cpp", "void StrPair::SetStr(",
             "new char[ len+1 ]", "new char[ len ]"),
         Bug("text too short", True, "tinyxml2.cpp", "XMLError XMLDocument::Parse(",
             "new char[ len+1 ]", "new char[ len ]"),
         Bug("file too short", True, "tinyxml2.cpp", "XMLError XMLDocument::LoadFile( FILE",
             "new char[size+1]", "new char[size]"),
         Bug("wrong delete", True, "tinyxml2.cpp", "void StrPair::Reset(",
             "delete [] _start;", "delete _start;"),
         Bug("message is not freed", False, "tinyxml2.cpp", "void XMLDocument::SetError(",
             "delete[] buffer;"),
         Bug("text is not freed", False, "tinyxml2.cpp", "void XMLDocument::Clear(",
             "delete [] _charBuffer;")]),
]

EXPAT_CONFIG = "BYTEORDER=1234 HAVE_GETRANDOM XML_CONTEXT_BYTES=1024 XML_DTD XML_NS"
# With its assertions, a leaked iterator would end the program before leaks are looked for.
LEVELDB_FLAGS = "-I. -Iinclude -DLEVELDB_PLATFORM_POSIX -DHAVE_FDATASYNC -DHAVE_O_CLOEXEC -DNDEBUG"
LEVELDB_TESTS = "db/c_test db/recovery_test table/table_test util/cache_test"
LEVELDB_FILES = "db/c.cc db/db_impl.cc db/repair.cc util/arena.cc util/cache.cc util/env_posix.cc"
LEVELDB_CALLERS = r"BackgroundCompaction|WriteLevel0Table|ConvertLogFilesToTables|FinishErase"


def build_leveldb(tests):
    return ("library=$(ls db/*.cc table/*.cc util/*.cc helpers/*/*.cc |"
            " grep -v '_test\\|windows\\|leveldbutil' | sed 's/cc$/o/') &&"
            f' make -j2 CFLAGS="$FLAGS -Iinclude" CXXFLAGS="$FLAGS {LEVELDB_FLAGS}" $library'
            f" $(printf '%s.o ' {tests}) && for test in {tests}; do"
            " $CXX $FLAGS $test.o $library -lgmock -lgtest -o $test || exit; done")


# The edits of this sample were drawn at random from the projects' releases, allocations, arrays
# and locks, and written down before any of them was run under symd.
HELD_OUT_SAMPLE = [
    Project(
        "expat", "expat/lib/xmlparse.c expat/tests/runtests.c",
        "cd expat && touch lib/expat_config.h && objects='lib/xmlparse.o lib/xmlrole.o lib/xmltok.o"
        " tests/chardata.o tests/memcheck.o tests/minicheck.o tests/structdata.o tests/runtests.o'"
        f""" && make -j2 CFLAGS="$FLAGS -Ilib $(printf ' -D%s' {EXPAT_CONFIG})" $objects &&"""
        " $CC $FLAGS $objects -lm -o runtests",
        "expat/runtests",
        r"prologProcessor|contentProcessor|storeAtts|test_set_bad_reparse_option",
        [Bug("attribute ids are not freed", False, "expat/lib/xmlparse.c", "\ndtdDestroy(",
             "hashTableDestroy(&(p->attributeIds));"),
         Bug("a pool is not freed", False, "expat/lib/xmlparse.c", "\nXML_ParserFree(",
             "poolDestroy(&parser->m_temp2Pool);"),
         Bug("an encoding is not freed", False, "expat/lib/xmlparse.c", "\nXML_ParserFree(",
             "FREE(parser, parser->m_unknownEncodingMem);"),
         Bug("an index is not freed", False, "expat/lib/xmlparse.c", "\ndtdDestroy(",
             "ms->free_fcn(p->scaffIndex);"),
         Bug("a test keeps its parser", False, "expat/tests/runtests.c",
             "START_TEST(test_set_bad_reparse_option)", "XML_ParserFree(parser);"),
         Bug("a tag is freed twice", True, "expat/lib/xmlparse.c", "\nXML_ParserFree(",
             "FREE(parser, p);", "FREE(parser, p);" * 2),
         Bug("entity too short", True, "expat/lib/xmlparse.c", "openEntity = *freeEntityList;",
             "sizeof(OPEN_INTERNAL_ENTITY)", "sizeof(OPEN_INTERNAL_ENTITY) / 2"),
         Bug("connectors too short", True, "expat/lib/xmlparse.c", "= new_scaff_index;",
             "parser->m_groupSize = 32", "(parser->m_groupSize = 32) - 1"),
         Bug("character buffer too short", True, "expat/lib/xmlparse.c", "\nappendAttributeValue(",
             "buf[XML_ENCODE_MAX]", "buf[1]")],
        reuses_objects=True),
    Project(
        "leveldb", LEVELDB_FILES, build_leveldb(LEVELDB_TESTS),
        f"export TEST_TMPDIR=$PWD GTEST_FILTER=-*.Randomized*; for test in {LEVELDB_TESTS}; do"
        " $test; done",
        LEVELDB_CALLERS,
        [Bug("a memtable is not released", False, "db/db_impl.cc", "// Commit to the new state",
             "imm_->Unref();"),
         Bug("an iterator is not freed", False, "db/c.cc", "void leveldb_iter_destroy(",
             "delete iter->rep;"),
         Bug("a log file is not freed", False, "db/repair.cc", "// Keep going with rest of file",
             "delete lfile;"),
         Bug("a test keeps its iterator", False, "table/table_test.cc", "void TestForwardScan(",
             "delete iter;"),
         Bug("block too short", True, "util/arena.cc", "char* Arena::AllocateNewBlock(",
             "new char[block_bytes]", "new char[block_bytes - 1]"),
         Bug("state too short", True, "util/status.cc", "Status::CopyState(",
             "new char[size + 5]", "new char[size + 4]"),
         Bug("a lock is used after it is freed", True, "util/env_posix.cc", "Status UnlockFile(",
             "::close(posix_file_lock->fd());\n    delete posix_file_lock;",
             "delete posix_file_lock;\n    ::close(posix_file_lock->fd());"),
         Bug("wrong delete", True, "util/cache.cc", "assert(elems_ == count);",
             "delete[] list_;", "delete list_;")],
        reuses_objects=True),
    Project(
        "leveldb", LEVELDB_FILES,
        # The test has a benchmark in it, which would need another library.
        "{ ! grep -q benchmark db/db_test.cc ||"
        " sed -i '/void BM_LogAndApply/,/^BENCHMARK/d; /benchmark/d' db/db_test.cc; } && "
        + build_leveldb("db/db_test"),
        "TEST_TMPDIR=$PWD db/db_test"
        " --gtest_filter='DBTest.*Compactions*:DBTest.*Snapshot*:DBTest.RepeatedWrites*'",
        LEVELDB_CALLERS,
        [Bug("properties are read without the lock", True, "db/db_impl.cc", "DBImpl::GetProperty(",
             "MutexLock l(&mutex_);")],
        sanitizer="thread", reuses_objects=True),
]
