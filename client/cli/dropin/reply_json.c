#include <inttypes.h>

#include "client/cli/dropin/reply.h"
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

/* An index has neither the line at which a function is declared, nor an inlined call's start. */
static json_t *make_frames(const struct question *question)
{
    const struct style *style = question->style;
    uint64_t start = 0;
    bool has_start = local_module_find_start(question->module, question->address, &start);
    struct source_frame frames[INDEX_INLINE_DEPTH_MAX];
    size_t count = reply_find_frames(question, frames);
    json_t *list = json_array();
    for (const struct source_frame *frame = frames; frame < frames + count; frame++) {
        const char *file = frame->file ?: "";
        list = append(
            list,
            json_pack("{sI sI so so sI so ss si}", "Column", (json_int_t)frame->column,
                      "Discriminator", (json_int_t)frame->discriminator, "FileName",
                      json_text(file + style_file_start(style, file, frame->directory_length)),
                      "FunctionName", json_name(question, style->names, frame->function), "Line",
                      (json_int_t)frame->line, "StartAddress",
                      json_hex(has_start && frame == frames + count - 1, start), "StartFileName",
                      "", "StartLine", 0));
    }
    return list;
}

static json_t *make_variable(const struct question *question)
{
    struct source_variable variable;
    local_module_find_data(question->module, question->address, &variable);
    return json_pack("{so so so}", "Name", json_name(question, NAMES_LINKAGE, variable.name),
                     "Size", json_hex(true, variable.size), "Start",
                     json_hex(true, variable.start));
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
    json_t *body = error     ? json_pack("{so}", "Message", json_text(error))
                   : by_name ? json_array()
                             : kinds[query->kind].make(question);
    return json_pack("{so* so* so so}", "Address",
                     query->has_address ? json_hex(true, query->address) : NULL, "SymName",
                     query->symbol ? json_text(query->symbol) : NULL, "ModuleName",
                     json_text(query->module), key, body);
}
