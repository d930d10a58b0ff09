/* Unknown keys are ignored. A known key with a value of the wrong sort is an error. */
#include <limits.h>

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/hex.h"
#include "lib/base/json_pieces.h"
#include "lib/base/timestamp.h"
#include "lib/report/json.h"
#include "lib/report/mask.h"
#include "lib/report/origin.h"

/* A JSON value, and the way to it from the top, for messages. */
struct node {
    struct report *report;
    enum report_form form;
    json_t *value; /* NULL if it is absent or null */
    const struct node *parent;
    const char *key; /* NULL for an item of a list */
    size_t position;
    struct span document;
};

static void add_path(struct buffer *out, const struct node *node)
{
    if (!node->parent)
        return;
    add_path(out, node->parent);
    if (node->key)
        buffer_printf(out, "%s%s", out->size ? "." : "", node->key);
    else
        buffer_printf(out, "[%zu]", node->position);
}

/* Fails the report unless `valid`, which it returns. */
static bool expect(const struct node *node, bool valid, const char *wanted)
{
    if (!valid) {
        AUTO_BUFFER struct buffer path = {0};
        add_path(&path, node);
        report_fail(node->report, -EINVAL, "%s %s %s",
                    path.size ? buffer_text(&path) : "the report",
                    node->value ? "must be" : "is missing: it must be", wanted);
    }
    return valid;
}

static int refuse_syntax(struct report *report, struct span document,
                         const struct json_fault *fault)
{
    size_t line = 1, column = 0;
    for (const char *at = document.at; at < fault->at; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 0 : column + ((*at & 0xc0) != 0x80);
    }
    return report_fail(report, -EINVAL, "line %zu, column %zu: not valid JSON: %s", line, column,
                       fault->text);
}

static struct node member(const struct node *object, const char *key)
{
    json_t *value = json_object_get(object->value, key);
    struct node node = *object;
    node.value = json_is_null(value) ? NULL : value;
    node.parent = object;
    node.key = key;
    return node;
}

static const char *text_of(const struct node *node)
{
    if (!node->value || !expect(node, json_is_string(node->value), "a string"))
        return "";
    /* A NUL would end the string early, so it is kept as text. */
    AUTO_BUFFER struct buffer text = {0};
    escape_bytes(&text, ESCAPE_UTF8, json_string_value(node->value),
                 json_string_length(node->value));
    node->report->arena.failed |= text.failed;
    /* What symd stored may have grown past the limit of what it takes in. */
    return node->form == REPORT_FINISHED
               ? arena_copy_text(&node->report->arena, text.data, text.size)
               : report_copy_text(node->report, text.data, text.size);
}

static const char *get_text(const struct node *object, const char *key)
{
    struct node node = member(object, key);
    return text_of(&node);
}

static const char *get_text_or_null(const struct node *object, const char *key)
{
    const char *text = get_text(object, key);
    return *text ? text : NULL;
}

static uint64_t get_number(const struct node *object, const char *key, uint64_t limit,
                           uint64_t if_absent)
{
    struct node node = member(object, key);
    json_int_t number = json_integer_value(node.value);
    if (!node.value ||
        !expect(&node, json_is_integer(node.value) && number >= 0, "a whole number") ||
        !expect(&node, (uint64_t)number <= limit, "a smaller number"))
        return if_absent;
    return (uint64_t)number;
}

static uint64_t get_thread_id(const struct node *object, const char *key)
{
    return get_number(object, key, UINT64_MAX, WIRE_NO_THREAD);
}

static int get_module_number(const struct node *object)
{
    uint64_t number = get_number(object, "module", WIRE_MODULES_MAX, UINT64_MAX);
    return number == UINT64_MAX ? REPORT_NO_MODULE : (int)number;
}

static uint64_t get_address(const struct node *object, const char *key)
{
    struct node node = member(object, key);
    const char *text = json_string_value(node.value);
    uint64_t address = 0;
    expect(&node, text && hex_parse_address(text, &address), "a hex string such as \"0x4011e7\"");
    return address;
}

static bool get_flag(const struct node *object, const char *key)
{
    struct node node = member(object, key);
    expect(&node, !node.value || json_is_boolean(node.value), "true or false");
    return json_is_true(node.value);
}

static unsigned get_kind(const struct node *object, const char *const *names)
{
    struct node node = member(object, "kind");
    const char *text = json_string_value(node.value);
    for (unsigned i = 0; text && names[i]; i++)
        if (strcmp(text, names[i]) == 0)
            return i;
    AUTO_BUFFER struct buffer choices = {0};
    buffer_add_choices(&choices, names);
    expect(&node, false, buffer_text(&choices));
    return 0;
}

typedef void item_reader(const struct node *item);

static void read_item(const struct node *list, size_t position, json_t *value, json_type type,
                      item_reader *read)
{
    struct node item = {list->report, list->form, value, list, NULL, position, list->document};
    if (expect(&item, json_has_type(value, type), type == JSON_OBJECT ? "an object" : "a string"))
        read(&item);
}

/* One item is in memory at a time, and the first that is past a limit ends the reading. */
static void read_long_list(const struct node *list, struct json_pieces items, json_type type,
                           item_reader *read)
{
    struct json_fault fault;
    for (size_t i = 0; report_check(list->report) == 0 && json_pieces_next(&items); i++) {
        AUTO_JSON json_t *value = json_load_outline(items.value, &fault);
        if (value)
            read_item(list, i, value, type, read);
        if (!value || (report_check(list->report) == 0 && !json_check_unread(value, &fault)))
            refuse_syntax(list->report, list->document, &fault);
    }
    if (!json_pieces_check(&items, &fault))
        refuse_syntax(list->report, list->document, &fault);
}

static void read_list(const struct node *object, const char *key, json_type type, item_reader *read)
{
    struct node list = member(object, key);
    struct json_pieces items;
    expect(&list, !list.value || json_has_type(list.value, JSON_ARRAY), "a list");
    if (json_open_unread(list.value, &items))
        read_long_list(&list, items, type, read);
    for (size_t i = 0; i < json_array_size(list.value) && report_check(list.report) == 0; i++)
        read_item(&list, i, json_array_get(list.value, i), type, read);
}

static void read_argument(const struct node *item)
{
    const char *text = text_of(item);
    report_add_argument(item->report, text, strnlen(text, WIRE_STRING_MAX));
}

static void read_variable(const struct node *item)
{
    const char *text = text_of(item);
    report_add_variable(item->report, text, strnlen(text, WIRE_STRING_MAX));
}

static void read_process(const struct node *top)
{
    struct node node = member(top, "process");
    expect(&node, !node.value || json_has_type(node.value, JSON_OBJECT), "an object");
    struct report_process *process = &top->report->process;
    process->pid = (uint32_t)get_number(&node, "pid", UINT32_MAX, 0);
    process->machine = (uint16_t)get_number(&node, "machine", UINT16_MAX, 0);
    process->program = get_text(&node, "program");
    process->directory = get_text(&node, "cwd");
    read_list(&node, "argv", JSON_STRING, read_argument);
    read_list(&node, "env", JSON_STRING, read_variable);
}

static void read_module_identity(const struct node *item, struct module_file *file)
{
    struct node build_id = member(item, "build_id");
    const char *digits = text_of(&build_id);
    expect(&build_id, hex_parse_build_id(digits, strlen(digits), &file->build_id),
           "an even number of hex digits, at most 128");
    file->unverified = get_flag(item, "unverified");
    struct node stamp = member(item, "stamp");
    if (stamp.value)
        file->stamp =
            (struct file_stamp){get_address(&stamp, "device"), get_address(&stamp, "inode"),
                                get_address(&stamp, "size"), get_address(&stamp, "modified"),
                                get_address(&stamp, "changed")};
}

static void read_module(const struct node *item)
{
    struct report_module *module = report_add_module(item->report);
    if (!module)
        return;
    module->file.path = get_text(item, "path");
    read_module_identity(item, &module->file);
    module->bias = get_address(item, "bias");
    module->start = get_address(item, "start");
    module->end = get_address(item, "end");
    if (item->form == REPORT_FINISHED) {
        module->problem = get_text_or_null(item, "problem");
    } else {
        struct node end = member(item, "end");
        expect(&end, module->end >= module->start, "at or above \"start\"");
    }
}

static void read_source(const struct node *item)
{
    struct report *report = item->report;
    struct report_stack *stack = &report->stacks[report->stack_count - 1];
    struct report_frame *frame = &stack->frames[stack->frame_count - 1];
    struct source_frame *source =
        frame->is_named
            ? report_name_frame(report, frame)
            : arena_append(&report->arena, &frame->source, &frame->source_count, sizeof *source);
    if (!source)
        return;
    source->function = get_text_or_null(item, "function");
    source->file = get_text_or_null(item, "file");
    source->line = (uint32_t)get_number(item, "line", UINT32_MAX, 0);
    source->column = (uint32_t)get_number(item, "column", UINT32_MAX, 0);
    source->function_line = (uint32_t)get_number(item, "function_line", UINT32_MAX, 0);
}

static void read_frame(const struct node *item)
{
    struct report *report = item->report;
    struct report_frame *frame = report_add_frame(report, &report->stacks[report->stack_count - 1]);
    if (!frame)
        return;
    /* The names in a frame that was finished before are symd's own, and are looked up again. */
    frame->is_named = json_has_items(member(item, "source").value) &&
                      (get_flag(item, "named") || !member(item, "lookup_pc").value);
    bool has_address = !frame->is_named || member(item, "pc").value;
    frame->pc = has_address ? get_address(item, "pc") : 0;
    frame->kind = has_address ? get_kind(item, frame_kind_names) : FRAME_EXACT;
    frame->module = get_module_number(item);
    frame->left_out = (uint32_t)get_number(item, "left_out", UINT32_MAX, 0);
    if (item->form == REPORT_FINISHED) {
        frame->lookup_pc = get_address(item, "lookup_pc");
        frame->reason = get_text_or_null(item, "reason");
    }
    if (item->form == REPORT_FINISHED || frame->is_named)
        read_list(item, "source", JSON_OBJECT, read_source);
}

static void read_stack(const struct node *item)
{
    struct report_stack *stack = report_add_stack(item->report);
    if (!stack)
        return;
    stack->title = get_text(item, "title");
    stack->thread = get_thread_id(item, "thread");
    stack->truncated = get_flag(item, "truncated");
    stack->leak = get_number(item, "leak", WIRE_STACKS_MAX, 0);
    stack->allocation = (uint32_t)get_number(item, "allocation", UINT32_MAX, 0);
    read_list(item, "frames", JSON_OBJECT, read_frame);
}

static void read_location(const struct node *item)
{
    struct report_location *location =
        report_add_location(item->report, get_kind(item, location_kind_names));
    if (!location)
        return;
    bool has_address = location->kind != LOCATION_FD || member(item, "address").value;
    location->address = has_address ? get_address(item, "address") : 0;
    location->module = get_module_number(item);
    location->thread = get_thread_id(item, "thread");
    location->placeholder |= get_flag(item, "placeholder");
    if (location->placeholder && item->form == REPORT_RAW) {
        location->kind = LOCATION_PENDING;
        return;
    }
    location->name = get_text(item, "name");
    location->size = get_number(item, "size", UINT64_MAX, 0);
    location->descriptor = (int)get_number(item, "fd", INT_MAX, UINT32_MAX);
    if (item->form == REPORT_FINISHED) {
        location->offset = get_number(item, "offset", UINT64_MAX, 0);
        location->field = get_text_or_null(item, "field");
        location->file = get_text_or_null(item, "file");
        location->line = (uint32_t)get_number(item, "line", UINT32_MAX, 0);
    }
}

static void read_thread(const struct node *item)
{
    struct report_thread *thread = report_add_thread(item->report);
    if (!thread)
        return;
    thread->id = get_number(item, "id", UINT64_MAX, 0);
    thread->parent = get_thread_id(item, "parent");
    thread->name = get_text(item, "name");
    thread->state = get_text(item, "state");
    thread->mutex = member(item, "waits_for").value ? get_address(item, "waits_for") : 0;
    thread->holder = get_thread_id(item, "held_by");
}

static void read_note(const struct node *item)
{
    const char *key = get_text(item, "key");
    report_add_note(item->report, key, get_text(item, "value"));
}

/* False if it has no id of a report. A producer may use the key for something else. */
static bool read_id(const struct node *top)
{
    const char *digits = json_text_at(top->value, "id") ?: "";
    uint8_t id[WIRE_ID_SIZE];
    if (strlen(digits) != 2 * WIRE_ID_SIZE || !hex_decode(digits, 2 * WIRE_ID_SIZE, id))
        return false;
    memcpy(top->report->id, id, sizeof id);
    return true;
}

static void read_receipt(const struct node *top)
{
    struct report *report = top->report;
    struct node id = member(top, "id"), received = member(top, "received");
    expect(&id, read_id(top), "32 hex digits");
    expect(&received, timestamp_parse(text_of(&received), &report->received),
           "a time since 1970, as in RFC 3339");
    snprintf(report->signature, sizeof report->signature, "%s", get_text(top, "signature"));
    snprintf(report->signature_v1, sizeof report->signature_v1, "%s",
             get_text(top, "signature_v1"));
    snprintf(report->earlier_signature, sizeof report->earlier_signature, "%s",
             get_text(top, "earlier_signature"));
    report->is_known_by_stem = get_flag(top, "known_by_stem");
    report->formerly = get_text(top, "formerly");
    report->run = get_text(top, "run");
    report->ignored_frames = get_text(top, "ignore_frames");
}

static void read_report(const struct node *top)
{
    struct report *report = top->report;
    struct node version = member(top, "version"), log = member(top, "log");
    expect(&version, get_number(top, "version", UINT64_MAX, 1) <= REPORT_JSON_VERSION,
           "1 at most: a later symd wrote this report");
    if (top->form == REPORT_FINISHED)
        read_receipt(top);
    else
        read_id(top);
    report->title = get_text(top, "title");
    report->kind = get_text(top, "kind");
    report->tool = get_text(top, "tool");
    report->host = get_text(top, "host");
    report->release = get_text(top, "release");
    report->truncated = get_flag(top, "truncated");
    report->test = get_text(top, "test");
    report->input = get_text(top, "input");
    report->input_size = get_number(top, "input_size", UINT64_MAX, WIRE_NO_SIZE);
    read_process(top);
    read_list(top, "modules", JSON_OBJECT, read_module);
    read_list(top, "notes", JSON_OBJECT, read_note);
    if (log.value && expect(&log, json_is_string(log.value), "a string"))
        report_set_log(report, (struct bytes){(const uint8_t *)json_string_value(log.value),
                                              json_string_length(log.value)});
    if (top->form == REPORT_RAW && report->log.size)
        return;
    read_list(top, "stacks", JSON_OBJECT, read_stack);
    read_list(top, "locations", JSON_OBJECT, read_location);
    read_list(top, "threads", JSON_OBJECT, read_thread);
    expect(top,
           *report->title || report->stack_count || report->location_count ||
               top->form == REPORT_FINISHED,
           "more than this: it has no \"title\", \"stacks\" or \"locations\"");
}

int report_from_json(struct report *report, struct bytes json, enum report_form form)
{
    struct span text = span_over(json);
    span_skip(&text, BYTE_ORDER_MARK);
    struct json_fault fault;
    AUTO_JSON json_t *value = json_load_outline(text, &fault);
    if (!value)
        return refuse_syntax(report, text, &fault);
    struct node top = {.report = report, .form = form, .value = value, .document = text};
    if (expect(&top, json_has_type(value, JSON_OBJECT), "an object"))
        read_report(&top);
    if (report_check(report) == 0 && !json_check_unread(value, &fault))
        return refuse_syntax(report, text, &fault);
    /* Earlier releases stored secrets. */
    report_mask(report);
    if (report_check_module_numbers(report) == 0 && form == REPORT_FINISHED)
        report_find_top(report);
    return report_check(report);
}
