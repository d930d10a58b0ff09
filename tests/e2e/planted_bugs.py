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
    clang_level: str = "-O1"


CJSON_TESTS = """parse_examples parse_number parse_hex4 parse_string parse_array parse_object
    parse_value print_string print_number print_array print_object print_value misc_tests
    parse_with_opts compare_tests cjson_add readme_examples minify_tests""".replace("\n", "")
YAML_TESTS = "run-scanner run-parser run-loader run-emitter run-dumper"
YAML_VERSION = ("-DYAML_VERSION_MAJOR=0 -DYAML_VERSION_MINOR=2 -DYAML_VERSION_PATCH=5"
                " -DYAML_VERSION_STRING='\"0.2.5\"'")
PLAIN_SCALAR_END = "YAML_PLAIN_SCALAR_STYLE, start_mark, end_mark);"

PROJECTS = [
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
             "yaml_free(token->data.anchor.value);", "yaml_free(token->data.anchor.value);" * 2)],
        # At -O1 clang merges the calls of yaml_free, and gives them no line.
        clang_level="-O0"),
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
