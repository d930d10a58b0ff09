#include "client/cli/run/description.h"

#include "client/preload/sanitizer/run_folder.h"
#include "daemon/base/cleanup.h"
#include "daemon/base/file.h"
#include "daemon/report/message.h"

struct described_module {
    struct bytes record;
    uint64_t start, end;
};

struct description {
    struct bytes process, note;
    struct described_module *modules;
    size_t module_count;
    struct arena arena;
};

/* A module takes the place of those that it overlaps. */
static void add_module(struct description *description, struct bytes record, struct cursor fields)
{
    struct wire_module module;
    wire_get_module(&fields, &module);
    struct described_module fresh = {record, module.start, module.end}, *place = NULL;
    for (size_t i = 0; i < description->module_count; i++) {
        struct described_module *old = &description->modules[i];
        if (old->start < fresh.end && fresh.start < old->end)
            *old = (struct described_module){0};
        if (!old->record.size)
            place = old;
    }
    if (!place && description->module_count < WIRE_MODULES_MAX)
        place = arena_append(&description->arena, &description->modules, &description->module_count,
                             sizeof *place);
    if (place)
        *place = fresh;
}

int description_apply(struct report *report, struct bytes records, uint64_t end)
{
    struct description description = {0};
    struct cursor rest = cursor_over(records), fields;
    uint64_t position = 0;
    uint16_t type;
    for (const uint8_t *start = rest.at; wire_next_record(&rest, &type, &fields); start = rest.at) {
        struct bytes record = {start, (size_t)(rest.at - start)};
        if (type == RUN_RECORD_POSITION)
            position = cursor_u64(&fields);
        else if (type == WIRE_PROCESS)
            description.process = record;
        else if (type == WIRE_NOTE)
            description.note = record;
        else if (type == WIRE_MODULE && position < end)
            add_module(&description, record, fields);
    }
    report_from_records(report, description.process, NULL, 0);
    report_from_records(report, description.note, NULL, 0);
    for (size_t i = 0; i < description.module_count; i++)
        report_from_records(report, description.modules[i].record, NULL, 0);
    arena_deinit(&description.arena);
    return report_check(report);
}

static int open_if_unchanged(const struct module_file *file)
{
    struct stat status;
    AUTO_CLOSE int fd = *file->path == '/' ? file_open_regular(AT_FDCWD, file->path, 0) : -1;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    struct file_stamp stamp = file_stamp_of(&status);
    return file->unverified || file_stamp_equal(&stamp, &file->stamp) ? take_fd(&fd) : -1;
}

void description_open_modules(struct report *report, const struct held_files *held,
                              const uint8_t image[WIRE_ID_SIZE])
{
    for (size_t i = 0; i < report->module_count; i++) {
        struct module_file *file = &report->modules[i].file;
        if ((file->fd = held_files_get(held, image, &file->stamp)) < 0)
            file->fd = open_if_unchanged(file);
    }
}
