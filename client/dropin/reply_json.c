#include <inttypes.h>

#include "client/dropin/frames.h"
#include "client/dropin/names.h"
#include "lib/base/json.h"

static json_t *json_hex(bool is_known, uint64_t value)
{
    return is_known ? json_sprintf("0x%" PRIx64, value) : json_string("");
}

static json_t *json_name(const struct question *question, enum name_style names, const char *name)
{
    if (!name || names == NAMES_NONE)
        return json_string("");
    if (names == NAMES_LINKAGE)
        return json_text(
            question->style->demangle ? symbols_demangle(question->module->symbols, name) : name);
    AUTO_BUFFER struct buffer short_name = {0};
    style_add_short_name(name, &short_name);
    return json_text(buffer_text(&short_name));
}

/* Appends `item`, which may be NULL. Gives NULL, and releases the list, if memory ran out. */
static json_t *append(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *json_file(const struct style *style, const char *file, size_t directory_length)
{
    return json_text(file ? file + style_file_start(style, file, directory_length) : "");
}

static void append_frame(const struct question *question, struct reply_frame frame, void *context)
{
    const struct style *style = question->style;
    const struct source_frame *source = frame.source;
    const struct source_start *start = frame.start;
    AUTO_BUFFER struct buffer lines = {0};
    if (!question->query.symbol)
        source_context_add(question->context, source, &lines);
    json_t **list = context;
    *list =
        append(*list, json_pack("{so* sI sI so so sI so* so so sI}", "Approximate",
                                frame.is_approximate ? json_true() : NULL, "Column",
                                (json_int_t)source->column, "Discriminator",
                                (json_int_t)source->discriminator, "FileName",
                                json_file(style, source->file, source->directory_length),
                                "FunctionName", json_name(question, style->names, source->function),
                                "Line", (json_int_t)source->line, "Source",
                                lines.size ? json_text(buffer_text(&lines)) : NULL, "StartAddress",
                                json_hex(start->has_address, start->address), "StartFileName",
                                json_file(style, start->file, start->directory_length), "StartLine",
                                (json_int_t)start->line));
}

static json_t *make_frames(const struct question *question)
{
    json_t *list = json_array();
    frames_visit(question, append_frame, &list);
    return list;
}

static json_t *make_variable(const struct question *question)
{
    struct source_variable variable;
    local_module_find_data(question->module, question->address, &variable);
    return json_pack("{so so so}", "Name", json_name(question, NAMES_LINKAGE, variable.name),
                     "Size", json_hex(true, variable.size), "Start",
                     json_hex(true, names_shown_address(question->module, variable.start)));
}

static json_t *make_locals(const struct question *question)
{
    json_t *list = json_array();
    struct source_local local;
    for (size_t i = 0; local_module_find_local(question->module, question->address, i, &local); i++)
        list = append(list,
                      json_pack("{so sI so* so so so so}", "DeclFile", json_text(local.file ?: ""),
                                "DeclLine", (json_int_t)local.line, "FrameOffset",
                                local.has_frame_offset ? json_integer(local.frame_offset) : NULL,
                                "FunctionName", json_name(question, NAMES_SHORT, local.function),
                                "Name", json_text(local.name ?: ""), "Size",
                                json_hex(local.has_size, local.size), "TagOffset",
                                json_hex(local.has_tag_offset, local.tag_offset)));
    return list;
}

json_t *reply_make_json(const struct question *question, const char *error)
{
    static const struct {
        const char *key;
        json_t *(*make)(const struct question *question);
    } kinds[] = {[QUERY_CODE] = {"Symbol", make_frames},
                 [QUERY_DATA] = {"Data", make_variable},
                 [QUERY_FRAME] = {"Frame", make_locals}};
    const struct query *query = &question->query;
    bool by_name = query->symbol && query->kind == QUERY_CODE;
    const char *key = error ? "Error" : by_name ? "Loc" : kinds[query->kind].key;
    json_t *body =
        error ? json_pack("{so}", "Message", json_text(error)) : kinds[query->kind].make(question);
    return json_pack("{so* so* so so}", "Address",
                     query->has_address ? json_hex(true, query->address) : NULL, "SymName",
                     query->symbol ? json_text(query->symbol) : NULL, "ModuleName",
                     json_text(query->module), key, body);
}
