#include "client/shim/draft.h"

#include "client/shim/symd.h"
#include "lib/raw/module.h"
#include "lib/raw/phrase.h"
#include "lib/raw/system_call.h"
#include "lib/raw/transport.h"

enum {
    RESERVE = 512, /* for the TRUNCATED and PROCESS records */
    USABLE_MAX = WIRE_MESSAGE_MAX - 4096,
    SHORT_TITLE = 256,
};

static const uint32_t limits[DRAFT_ITEM_COUNT] = {
    [DRAFT_MODULES] = WIRE_MODULES_MAX, [DRAFT_STACKS] = WIRE_STACKS_MAX,
    [DRAFT_FRAMES] = WIRE_FRAMES_MAX,   [DRAFT_LOCATIONS] = WIRE_LOCATIONS_MAX,
    [DRAFT_THREADS] = WIRE_THREADS_MAX, [DRAFT_NOTES] = WIRE_NOTES_MAX,
};

static bool has_room(const struct wire_writer *writer)
{
    return writer->size + RESERVE <= writer->capacity;
}

int draft_mark_truncated(struct symd_report *report)
{
    if (!report->truncated)
        wire_begin_record(&report->message, WIRE_TRUNCATED);
    report->truncated = true;
    return -ENOSPC;
}

static void put_title(struct symd_report *report, const char *const texts[3], size_t longest)
{
    report->message.size = WIRE_HEADER_SIZE;
    size_t mark = wire_begin_record(&report->message, WIRE_TITLE);
    for (size_t i = 0; i < 3; i++) {
        size_t size = 0;
        while (texts[i] && size < longest && texts[i][size])
            size++;
        wire_put_string(&report->message, texts[i], size);
    }
    wire_end_record(&report->message, mark);
}

struct symd_report *draft_begin(void *memory, size_t size, const char *title, const char *kind,
                                const char *tool)
{
    if (!memory || size < SYMD_MEMORY_MIN)
        return NULL;
    uint8_t *end = (uint8_t *)memory + (size < USABLE_MAX ? size : USABLE_MAX);
    end -= (uintptr_t)end % sizeof(uint64_t);
    struct symd_report *report =
        (void *)((uint8_t *)memory + -(uintptr_t)memory % sizeof(uint64_t));
    uint8_t *start = (uint8_t *)(report + 1), id[WIRE_ID_SIZE];
    *report = (struct symd_report){.message = {start, (size_t)(end - start), 0},
                                   .modules_end = (void *)end,
                                   .pid = (uint32_t)SYSTEM_CALL(getpid)};
    transport_make_id(id);
    struct phrase id_text = phrase_over(report->id, sizeof report->id);
    phrase_add_id(&id_text, id);
    wire_put_header(&report->message, WIRE_SUBMIT, id);

    const char *const texts[] = {title, kind, tool};
    put_title(report, texts, WIRE_STRING_MAX);
    if (!has_room(&report->message)) {
        put_title(report, texts, SHORT_TITLE);
        draft_mark_truncated(report);
    }
    return report;
}

void draft_open(const struct symd_report *report, enum wire_record_type type,
                struct wire_writer *writer)
{
    *writer = report->message;
    wire_begin_record(writer, type);
}

int draft_keep(struct symd_report *report, const struct wire_writer *writer, enum draft_item item)
{
    if (!has_room(writer) || report->counts[item] == limits[item])
        return draft_mark_truncated(report);
    report->message = *writer;
    report->counts[item]++;
    return 0;
}

int draft_close(struct symd_report *report, struct wire_writer *writer, enum draft_item item)
{
    wire_end_record(writer, report->message.size + WIRE_RECORD_HEADER_SIZE);
    return draft_keep(report, writer, item);
}

int draft_add_note(struct symd_report *report, const char *key, const char *value)
{
    struct wire_writer writer = report->message;
    wire_put_pair(&writer, WIRE_NOTE, key, value);
    return draft_keep(report, &writer, DRAFT_NOTES);
}

static struct draft_module *module_entry(const struct symd_report *report, int number)
{
    return report->modules_end - number - 1;
}

int draft_add_module(struct symd_report *report, const struct wire_module *module, uint32_t seen)
{
    int number = (int)report->counts[DRAFT_MODULES];
    struct wire_writer writer = report->message;
    struct draft_module entry = {module->start, module->end,
                                 (uint32_t)writer.size + WIRE_RECORD_HEADER_SIZE, seen};
    writer.capacity -= sizeof entry;
    wire_put_module(&writer, module);
    if (draft_keep(report, &writer, DRAFT_MODULES) < 0)
        return -ENOSPC;
    *module_entry(report, number) = entry;
    return number;
}

/* The record of the same build, or with `by_stamp` the same file, at the same place; or -1. */
static int find_recorded(struct symd_report *report, const struct wire_module *module,
                         bool by_stamp)
{
    for (int number = (int)report->counts[DRAFT_MODULES] - 1; number >= 0; number--) {
        struct draft_module *entry = module_entry(report, number);
        if (entry->seen == DRAFT_GIVEN || entry->start != module->start ||
            entry->end != module->end)
            continue;
        struct wire_module recorded;
        struct cursor fields = cursor_over((struct bytes){report->message.data + entry->fields,
                                                          report->message.size - entry->fields});
        wire_get_module(&fields, &recorded);
        if (build_id_equal(&recorded.build_id, &module->build_id) &&
            (!by_stamp || file_stamp_equal(&recorded.stamp, &module->stamp))) {
            entry->seen = report->call;
            return number;
        }
    }
    return -1;
}

static int record_loaded(struct symd_report *report, struct loaded_module *module)
{
    int number = module->wire.build_id.size ? find_recorded(report, &module->wire, false) : -1;
    if (number >= 0)
        return number;
    char path[PATH_MAX];
    module_identify_file(module, path);
    number = find_recorded(report, &module->wire, true);
    return number >= 0 ? number : draft_add_module(report, &module->wire, report->call);
}

/* What was loaded at an address in an earlier call may since have made way for another library. */
int draft_module_at(struct symd_report *report, uint64_t address)
{
    int loaded = -1;
    for (int number = (int)report->counts[DRAFT_MODULES] - 1; number >= 0; number--) {
        const struct draft_module *entry = module_entry(report, number);
        if (address < entry->start || address >= entry->end)
            continue;
        if (entry->seen == DRAFT_GIVEN)
            return number;
        if (entry->seen == report->call)
            loaded = number;
    }
    if (loaded >= 0)
        return loaded;
    struct loaded_module module;
    return module_find((uintptr_t)address, &module) ? record_loaded(report, &module)
                                                    : WIRE_ANY_MODULE;
}
