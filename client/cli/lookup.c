/* symctl lookup: symbolizes addresses by hand. */
#include <inttypes.h>
#include <stdio.h>

#include "client/cli/common/command.h"
#include "lib/base/command_line.h"
#include "lib/base/hex.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/local/local_cache.h"
#include "proto/call_site.h"

struct lookup {
    const char *path;
    struct build_id build_id;
    char **addresses;
    bool json, data, no_demangle;
    enum frame_kind kind;
    struct local_module module;
};

/* What is known of one address: frames, or else a variable, or nothing. */
struct finding {
    uint64_t address, looked_up;
    size_t frame_count;
    struct source_frame frames[INDEX_INLINE_DEPTH_MAX];
    struct source_variable variable;
};

static const char help[] =
    "Give the function, file and line, or the variable, at each address. Addresses are "
    "in hexadecimal, as the module was linked: the offsets in a sanitizer's "
    "(module+0x...). No daemon is needed.\vExamples:\n"
    "  symctl lookup ./app 0x11e7 0x128f\n"
    "  symctl lookup --return --format json ./app 0x1290";

static void read_command_line(struct lookup *lookup, int argc, char **argv)
{
    const char *build_id = "";
    const struct option_row rows[] = {
        {"format", 0, "FORMAT", "text (the default), or json: one object a line",
         .is_second_choice = &lookup->json, .choices = (const char *[]){"text", "json", NULL}},
        {"return", 'r', NULL, "The addresses are return addresses: look up their calls",
         .choice = &lookup->kind, .constant = FRAME_RETURN},
        {"data", 'd', NULL, "Look for variables only", .given = &lookup->data},
        {"build-id", 0, "HEX",
         "Use only this build, from the cache or a debug root if MODULE is another or is gone",
         .text = &build_id},
        {"no-demangle", 0, NULL, "Print names as they are stored", .given = &lookup->no_demangle},
        {0}};
    struct command_line line = {"MODULE ADDRESS...", help, rows, .operands = {&lookup->path},
                                .rest = &lookup->addresses};
    command_line_parse(&line, argc, argv);
    if (!hex_parse_build_id(build_id, strlen(build_id), &lookup->build_id))
        command_line_fail("'%s' is not a build-id in hexadecimal", build_id);
    if (!lookup->addresses)
        command_line_fail("a module and at least one address are needed");
    for (char **text = lookup->addresses; *text; text++)
        if (!hex_parse_address(*text, &(uint64_t){0}))
            command_line_fail("'%s' is not an address in hexadecimal", *text);
}

static void parse(const struct lookup *lookup, uint16_t machine, const char *text,
                  struct finding *found)
{
    hex_parse_address(text, &found->address);
    found->looked_up =
        call_site(machine, lookup->data ? FRAME_EXACT : lookup->kind, found->address);
}

static void find(struct lookup *lookup, struct finding *found)
{
    found->frame_count = 0;
    found->variable = (struct source_variable){0};
    if (!lookup->data) {
        size_t count =
            local_module_find_code(&lookup->module, found->looked_up, true, found->frames);
        if (count > 1 || found->frames[0].function || found->frames[0].file)
            found->frame_count = count;
    }
    if (!found->frame_count && (lookup->data || lookup->kind != FRAME_RETURN))
        local_module_find_data(&lookup->module, found->address, &found->variable);
}

static const char *reason_for_nothing(const struct lookup *lookup, const struct finding *found)
{
    struct index *index = symbols_index_at(lookup->module.symbols, found->looked_up);
    const char *problem = symbols_problem_at(lookup->module.symbols, found->looked_up);
    return problem && !(index && index_info(index)->has_symbols) ? problem
                                                                 : "no symbol covers this address";
}

static void print_string(const struct lookup *lookup, const char *text, bool is_name)
{
    struct bytes printable =
        symbols_printable(lookup->module.symbols, text, is_name && !lookup->no_demangle);
    fwrite(printable.data, 1, printable.size, stdout);
}

static void print_place(const struct lookup *lookup, const char *file, uint32_t line,
                        uint32_t column)
{
    if (file) {
        fputs(" at ", stdout);
        print_string(lookup, file, false);
    }
    if (file && line)
        printf(":%" PRIu32, line);
    if (file && line && column)
        printf(":%" PRIu32, column);
    putchar('\n');
}

static void print_text(const struct lookup *lookup, const struct finding *found)
{
    const struct source_variable *variable = &found->variable;
    int indent = printf("0x%" PRIx64 " ", found->address);
    for (size_t i = 0; i < found->frame_count; i++) {
        const struct source_frame *frame = &found->frames[i];
        if (i > 0)
            printf("%*sinlined into ", indent, "");
        print_string(lookup, frame->function, true);
        print_place(lookup, frame->file, frame->line, frame->column);
    }
    if (variable->name) {
        print_string(lookup, variable->name, true);
        printf("+%" PRIu64 " (a variable of size %" PRIu64 ")", found->address - variable->start,
               variable->size);
        print_place(lookup, variable->file, variable->line, 0);
    } else if (!found->frame_count) {
        printf("?? (%s)\n", reason_for_nothing(lookup, found));
    }
}

static json_t *json_name(const struct lookup *lookup, const char *name)
{
    return json_text((lookup->no_demangle ? name : symbols_demangle(lookup->module.symbols, name))
                         ?: "");
}

static int print_json(const struct lookup *lookup, const struct finding *found)
{
    json_t *source = json_array(), *global = NULL;
    int failed = 0;
    for (size_t i = 0; i < found->frame_count; i++) {
        const struct source_frame *frame = &found->frames[i];
        json_t *function_line = frame->function_line ? json_integer(frame->function_line) : NULL;
        failed |= json_array_append_new(
            source, json_pack("{so so sI sI so*}", "function", json_name(lookup, frame->function),
                              "file", json_text(frame->file ?: ""), "line", (json_int_t)frame->line,
                              "column", (json_int_t)frame->column, "function_line", function_line));
    }
    const struct source_variable *variable = &found->variable;
    if (variable->name)
        global = json_pack("{so sI sI so sI}", "name", json_name(lookup, variable->name), "size",
                           (json_int_t)variable->size, "offset",
                           (json_int_t)(found->address - variable->start), "file",
                           json_text(variable->file ?: ""), "line", (json_int_t)variable->line);
    bool is_known = found->frame_count || variable->name;
    int error = json_print_line(json_pack("{so so so so* ss*}", "pc", json_address(found->address),
                                          "lookup_pc", json_address(found->looked_up), "source",
                                          source, "global", global, "reason",
                                          is_known ? NULL : reason_for_nothing(lookup, found)));
    return failed ? -ENOMEM : error;
}

static int look_up_all(struct lookup *lookup)
{
    const char *problem = symbols_problem(lookup->module.symbols);
    if (local_module_error(&lookup->module))
        return log_failure(EXIT_FAILURE, "cannot read %s: %s", lookup->path, problem);
    uint16_t machine = index_info(symbols_index(lookup->module.symbols))->machine;
    struct finding found;
    for (char **text = lookup->addresses; *text; text++) {
        parse(lookup, machine, *text, &found);
        local_module_lacks(&lookup->module, found.looked_up);
    }
    bool has_warned = false;
    for (char **text = lookup->addresses; *text; text++) {
        parse(lookup, machine, *text, &found);
        find(lookup, &found);
        problem = symbols_problem_at(lookup->module.symbols, found.looked_up);
        if (problem && !has_warned)
            log_message("%s: %s (see `symctl explain`)", lookup->path, problem);
        has_warned |= problem != NULL;
        if (!lookup->json) {
            print_text(lookup, &found);
        } else if (print_json(lookup, &found) < 0) {
            log_error(-ENOMEM, "cannot print %s", *text);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}

int command_lookup(int argc, char **argv)
{
    struct lookup lookup = {.kind = FRAME_EXACT};
    read_command_line(&lookup, argc, argv);
    AUTO_CACHE struct cache *cache = NULL;
    if (local_cache_open((struct cache_options){0}, &cache) < 0 ||
        local_module_open(&lookup.module, cache,
                          (struct module_file){.path = lookup.path, .build_id = lookup.build_id}) <
            0)
        return EXIT_FAILURE;
    int status = look_up_all(&lookup);
    local_module_close(&lookup.module);
    return status;
}
