#include "daemon/walker/go_table.h"

#include "daemon/walker/files.h"
#include "lib/index/varint.h"

#define MAGIC_OF_1_18 0xfffffff0U
#define MAGIC_OF_1_20 0xfffffff1U

enum {
    MODULE_CODE_START = 22 * 8,
    PAIR_SIZE = 8,   /* a function's offset in the code, and that of its record */
    INLINE_TABLE = 2 /* among those that follow a function's record */
};

struct header {
    uint32_t magic;
    uint8_t padding[2], instruction_unit, pointer_size;
    uint64_t function_count, file_count, code_start;
    uint64_t names, units, files, values, functions; /* offsets from the header */
};

struct record {
    uint32_t start, name, arguments, deferred, sp_table, file_table, line_table, table_count, unit;
};

static struct cursor at(struct bytes table, uint64_t offset)
{
    struct cursor cursor = cursor_over(table);
    cursor_bytes(&cursor, offset);
    return cursor;
}

static uint32_t u32_at(struct bytes table, uint64_t offset)
{
    struct cursor cursor = at(table, offset);
    return cursor_u32(&cursor);
}

static const char *string_at(struct bytes table, uint64_t offset)
{
    struct cursor cursor = at(table, offset);
    return cursor_string(&cursor);
}

/* A table of values is a list of changes, each with the length of code that it holds for. Returns
 * -1 if it has no value at `distance` from the function's start. */
static int64_t value_at(struct bytes table, const struct header *header, uint32_t offset,
                        uint64_t distance)
{
    struct cursor changes = at(table, header->values + offset);
    uint64_t value = UINT64_MAX;
    for (uint64_t end = 0; end <= distance;) {
        uint64_t change = cursor_uleb(&changes);
        if (!offset || changes.failed || (!change && end))
            return -1;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += cursor_uleb(&changes) * header->instruction_unit;
    }
    return (int64_t)value;
}

/* The file of a position-independent program can lack this address, and since Go 1.26 only the
 * runtime's description of the module has it. 0 if it is not known. */
static uint64_t find_code_start(const struct walked_module *module, uint64_t header_address)
{
    const Elf64_Shdr *section = elf64_getshdr(files_find_section(module->elf, ".go.module"));
    uint64_t place = section ? section->sh_addr + MODULE_CODE_START
                             : header_address + offsetof(struct header, code_start);
    uint64_t start;
    return target_read(module->target, module->bias + place, &start, sizeof start) ? start : 0;
}

static bool is_header(const struct header *header)
{
    return (header->magic == MAGIC_OF_1_18 || header->magic == MAGIC_OF_1_20) &&
           !header->padding[0] && !header->padding[1] && header->pointer_size == sizeof(uint64_t);
}

/* The system's linker can have merged the table into a larger section. */
static struct go_table find_table(struct walked_module *module)
{
    files_open(module);
    Elf_Scn *section = files_find_section(module->elf, ".gopclntab")
                           ?: files_find_section(module->elf, ".data.rel.ro.gopclntab");
    if (!section && files_find_section(module->elf, ".go.buildinfo"))
        section = files_find_section(module->elf, ".data.rel.ro");
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    struct header header;
    for (size_t at = 0; data && data->d_buf && at + sizeof header <= data->d_size;
         at += sizeof(uint64_t)) {
        struct bytes bytes = {(const uint8_t *)data->d_buf + at, data->d_size - at};
        memcpy(&header, bytes.data, sizeof header);
        if (is_header(&header))
            return (struct go_table){
                true, bytes,
                header.code_start ? module->bias + header.code_start
                                  : find_code_start(module, elf64_getshdr(section)->sh_addr + at)};
    }
    return (struct go_table){.is_sought = true};
}

/* Returns the offset of the record, or 0. The list ends with the end of the last function. */
static uint64_t find_record(struct bytes table, const struct header *header, uint64_t offset)
{
    uint64_t low = 0, high = header->function_count;
    if (high > table.size || offset >= u32_at(table, header->functions + high * PAIR_SIZE))
        return 0;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        if (u32_at(table, header->functions + middle * PAIR_SIZE) <= offset)
            low = middle;
        else
            high = middle;
    }
    return header->functions + u32_at(table, header->functions + low * PAIR_SIZE + PAIR_SIZE / 2);
}

bool go_table_find(struct walked_module *module, uint64_t address, struct go_place *place)
{
    if (!module->go.is_sought)
        module->go = find_table(module);
    if (!module->go.code_start)
        return false;
    struct bytes table = module->go.bytes;
    struct header header;
    struct record record;
    memcpy(&header, table.data, sizeof header);
    uint64_t offset = address - module->go.code_start, found = find_record(table, &header, offset);
    if (!found || found > table.size - sizeof record)
        return false;
    memcpy(&record, table.data + found, sizeof record);
    uint64_t distance = offset - record.start;
    *place = (struct go_place){string_at(table, header.names + record.name),
                               .start = address - distance};
    place->frame_size = (uint64_t)value_at(table, &header, record.sp_table, distance);
    /* The record ends with a word of flags, and since Go 1.20 has the function's line before it. */
    uint64_t words = (header.magic == MAGIC_OF_1_20 ? 2 : 1) + INLINE_TABLE;
    uint32_t inlines = record.table_count > INLINE_TABLE
                           ? u32_at(table, found + sizeof record + words * sizeof(uint32_t))
                           : 0;
    int64_t file = value_at(table, &header, record.file_table, distance);
    int64_t line = value_at(table, &header, record.line_table, distance);
    if (file >= 0 && line > 0 && value_at(table, &header, inlines, distance) < 0) {
        uint64_t entry = header.units + (record.unit + (uint64_t)file) * sizeof(uint32_t);
        place->file = string_at(table, header.files + u32_at(table, entry));
        place->line = (uint32_t)line;
    }
    return *place->function;
}
