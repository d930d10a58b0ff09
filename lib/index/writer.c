#include "lib/index/writer.h"

#include <endian.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/base/hex.h"

enum {
    FIRST_STRING_CAPACITY = 4096,
    STAGE_SIZE = 32 * INDEX_PAGE_SIZE,
    NAMES_AHEAD = 16, /* they lie scattered, so this many are fetched while one is written */
    RECORD_ROOM = 12 * INDEX_COLUMNS_MAX,
};

/* In a draft a value takes 4 bytes. One that does not fit follows this mark, in 8. */
#define LONG_VALUE UINT32_MAX

static const uint8_t column_counts[TABLE_COUNT] = {
    [TABLE_INFO] = 1,
    [TABLE_SEARCHES] = STEP_CHANGED + 1,
    [TABLE_COVERAGE] = RANGE_LENGTH + 1,
    [TABLE_FLAWS] = RANGE_PROBLEM + 1,
    [TABLE_BLOCKS] = BLOCK_SKIP + 1,
    [TABLE_FUNCTIONS] = FUNCTION_LISTED_NAME + 1,
    [TABLE_VARIABLES] = VARIABLE_LINE + 1,
    [TABLE_FILES] = FILE_DIRECTORY_LENGTH + 1,
    [TABLE_SCOPES] = SCOPE_FUNCTION_LINE + 1,
    [TABLE_STARTS] = START_ADDRESS + 1,
    [TABLE_LOCALS] = LOCAL_TAG_OFFSET + 1,
    [TABLE_SYMBOLS] = SYMBOL_IS_EXPORTED + 1,
    [TABLE_SECTIONS] = SECTION_IS_CODE + 1,
};

struct string_slot {
    uint32_t hash, offset;
};

/* The file on its way out, a few pages at a time. */
struct output {
    int fd, error;
    struct buffer stage, checksums;
};

void index_writer_init(struct index_writer *writer)
{
    *writer = (struct index_writer){0};
    for (size_t i = TABLE_ROWS; i < TABLE_COUNT; i++)
        writer->tables[i].used_bits.columns[0] = UINT8_MAX;
    buffer_add_char(&writer->tables[TABLE_STRINGS].bytes, '\0');
    index_writer_add(writer, TABLE_FILES, &(struct record){0});
}

void index_writer_deinit(struct index_writer *writer)
{
    for (size_t i = 0; i < TABLE_COUNT; i++)
        buffer_deinit(&writer->tables[i].bytes);
    free(writer->strings);
}

uint64_t index_writer_add(struct index_writer *writer, enum index_table table,
                          const struct record *record)
{
    struct draft_table *draft = &writer->tables[table];
    if (!buffer_reserve(&draft->bytes, RECORD_ROOM))
        return 0;
    char *out = draft->bytes.data + draft->bytes.size;
    for (size_t i = 0, count = column_counts[table]; i < count; i++) {
        uint64_t value = record->columns[i];
        uint32_t word = value < LONG_VALUE ? (uint32_t)value : LONG_VALUE;
        draft->used_bits.columns[i] |= value;
        out = mempcpy(out, &word, sizeof word);
        if (word == LONG_VALUE)
            out = mempcpy(out, &value, sizeof value);
    }
    draft->bytes.size = (size_t)(out - draft->bytes.data);
    return draft->count++;
}

uint64_t index_writer_add_rows(struct index_writer *writer, struct bytes rows)
{
    struct buffer *bytes = &writer->tables[TABLE_ROWS].bytes;
    size_t offset = bytes->size;
    buffer_add(bytes, rows.data, rows.size);
    return offset;
}

static bool grow_strings(struct index_writer *writer)
{
    size_t capacity = writer->string_capacity ? 4 * writer->string_capacity : FIRST_STRING_CAPACITY;
    struct string_slot *slots = calloc(capacity, sizeof *slots);
    if (!slots) {
        writer->failed = true;
        return false;
    }
    for (size_t i = 0; i < writer->string_capacity; i++) {
        if (!writer->strings[i].offset)
            continue;
        size_t at = writer->strings[i].hash & (capacity - 1);
        while (slots[at].offset)
            at = (at + 1) & (capacity - 1);
        slots[at] = writer->strings[i];
    }
    free(writer->strings);
    writer->strings = slots;
    writer->string_capacity = capacity;
    return true;
}

uint32_t index_writer_add_string(struct index_writer *writer, const char *text)
{
    struct buffer *bytes = &writer->tables[TABLE_STRINGS].bytes;
    if (!text || !*text || bytes->failed || bytes->size > UINT32_MAX ||
        (2 * writer->string_count >= writer->string_capacity && !grow_strings(writer)))
        return 0;
    size_t length = strlen(text), mask = writer->string_capacity - 1;
    uint32_t hash = (uint32_t)hash_bytes(text, length);
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        struct string_slot *slot = &writer->strings[at];
        if (!slot->offset) {
            *slot = (struct string_slot){hash, (uint32_t)bytes->size};
            writer->string_count++;
            buffer_add(bytes, text, length + 1);
            return slot->offset;
        }
        if (slot->hash == hash && strcmp(bytes->data + slot->offset, text) == 0)
            return slot->offset;
    }
}

uint64_t index_writer_add_symbol_name(struct index_writer *writer, const char *name, size_t length)
{
    struct draft_table *draft = &writer->tables[TABLE_SYMBOL_NAMES];
    struct bytes borrowed = {(const uint8_t *)name, length + 1};
    buffer_add(&draft->bytes, &borrowed, sizeof borrowed);
    draft->count += borrowed.size;
    return draft->count - borrowed.size;
}

static uint32_t add_build_id(struct index_writer *writer, const struct build_id *id)
{
    char text[BUILD_ID_TEXT_SIZE];
    return index_writer_add_string(writer, hex_encode(id->bytes, id->size, text));
}

void index_writer_add_search(struct index_writer *writer, const struct index_search *search)
{
    struct record record = {{
        [STEP_OUTCOME] = search->outcome,
        [STEP_DEVICE] = search->stamp.device,
        [STEP_INODE] = search->stamp.inode,
        [STEP_SIZE] = search->stamp.size,
        [STEP_MODIFIED] = search->stamp.modified_ns,
        [STEP_CHANGED] = search->stamp.changed_ns,
    }};
    /* Not in the initializer, whose order of evaluation is the compiler's choice. */
    record.columns[STEP_WHAT] = index_writer_add_string(writer, search->what);
    record.columns[STEP_PATH] = index_writer_add_string(writer, search->path);
    record.columns[STEP_DETAIL] = index_writer_add_string(writer, search->detail);
    record.columns[STEP_WANTED] = add_build_id(writer, &search->wanted);
    index_writer_add(writer, TABLE_SEARCHES, &record);
}

static void add_info(struct index_writer *writer, const struct index_info *info)
{
    uint64_t fields[INFO_COUNT] = {
        [INFO_MACHINE] = info->machine,
        [INFO_IS_64_BIT] = info->is_64_bit,
        [INFO_IS_RELOCATABLE] = info->is_relocatable,
        [INFO_HAS_LINES] = info->has_lines,
        [INFO_HAS_SYMBOLS] = info->has_symbols,
        [INFO_CLANG_VERSION] = info->clang_version,
        [INFO_GCC_VERSION] = info->gcc_version,
        [INFO_CODE_SAMPLE] = info->code_sample,
        [INFO_CODE_CHECKSUM] = info->code_checksum,
        [INFO_LOAD_START] = info->load_start,
        [INFO_LOAD_END] = info->load_end,
        [INFO_CODE_START] = info->code_start,
        [INFO_CODE_END] = info->code_end,
        [INFO_CODE_OFFSET] = info->code_offset,
        [INFO_SHARE] = info->share,
    };
    fields[INFO_BUILD_ID] = add_build_id(writer, &info->build_id);
    fields[INFO_PACKAGE] = index_writer_add_string(writer, info->package);
    fields[INFO_PROBLEM] = index_writer_add_string(writer, info->problem);
    fields[INFO_UNIT_PROBLEMS] = index_writer_add_string(writer, info->unit_problems);
    for (size_t i = 0; i < INFO_COUNT; i++)
        index_writer_add(writer, TABLE_INFO, &(struct record){{fields[i]}});
}

static void output_flush(struct output *output)
{
    struct buffer *stage = &output->stage;
    for (size_t at = 0; at < stage->size; at += INDEX_PAGE_SIZE) {
        size_t size = stage->size - at < INDEX_PAGE_SIZE ? stage->size - at : INDEX_PAGE_SIZE;
        uint64_t checksum = htole64(hash_bytes(stage->data + at, size));
        buffer_add(&output->checksums, &checksum, sizeof checksum);
    }
    if (stage->failed || output->checksums.failed)
        output->error = -ENOMEM;
    if (!output->error)
        output->error = file_write_all(output->fd, stage->data, stage->size);
    buffer_clear(stage);
}

static void output_add(struct output *output, const void *data, size_t size)
{
    for (size_t done = 0; done < size && !output->error;) {
        size_t room = STAGE_SIZE - output->stage.size;
        size_t part = size - done < room ? size - done : room;
        buffer_add(&output->stage, (const char *)data + done, part);
        done += part;
        if (part == room)
            output_flush(output);
    }
}

static void measure_columns(const struct draft_table *draft, uint8_t widths[INDEX_COLUMNS_MAX])
{
    for (size_t i = 0; i < INDEX_COLUMNS_MAX; i++) {
        uint64_t bits = draft->used_bits.columns[i];
        widths[i] = bits ? (uint8_t)(64 - __builtin_clzll(bits)) : 0;
    }
}

/* Packs one record of a draft, and returns the next. Writes up to 8 bytes past the record. */
static const char *pack_record(const char *in, size_t column_count,
                               const struct record_layout *layout, uint8_t *out)
{
    uint64_t window = 0; /* the 8 bytes at `offset` */
    for (size_t i = 0, offset = 0; i < column_count; offset = layout->offsets[i++]) {
        uint32_t word;
        memcpy(&word, in, sizeof word);
        in += sizeof word;
        uint64_t value = word;
        if (word == LONG_VALUE) {
            memcpy(&value, in, sizeof value);
            in += sizeof value;
        }
        size_t passed = layout->offsets[i] - offset;
        window = (passed < 8 ? window >> 8 * passed : 0) | value << layout->shifts[i];
        uint64_t stored = htole64(window);
        memcpy(out + layout->offsets[i], &stored, sizeof stored);
    }
    return in;
}

static void output_records(struct output *output, const struct draft_table *draft,
                           size_t column_count)
{
    uint8_t widths[INDEX_COLUMNS_MAX], packed[INDEX_PAGE_SIZE + RECORD_ROOM];
    measure_columns(draft, widths);
    const struct record_layout layout = index_lay_out_record(widths);
    const char *in = draft->bytes.data;
    for (uint64_t left = draft->count; left;) {
        size_t size = 0;
        for (; left && size < INDEX_PAGE_SIZE; left--, size += layout.size)
            in = pack_record(in, column_count, &layout, packed + size);
        output_add(output, packed, size);
    }
}

static void output_symbol_names(struct output *output, const struct buffer *draft)
{
    const struct bytes *names = (const void *)draft->data;
    for (size_t i = 0, count = draft->size / sizeof *names; i < count; i++) {
        const struct bytes *later = &names[i + NAMES_AHEAD < count ? i + NAMES_AHEAD : i];
        __builtin_prefetch(later->data);
        __builtin_prefetch(later->data + later->size / 2);
        __builtin_prefetch(later->data + later->size - 1);
        output_add(output, names[i].data, names[i].size);
    }
}

static void output_header(struct output *output, const struct index_writer *writer)
{
    uint32_t version = htole32(INDEX_VERSION);
    output_add(output, INDEX_MAGIC, INDEX_MAGIC_SIZE);
    output_add(output, &version, sizeof version);
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        const struct draft_table *table = &writer->tables[i];
        uint8_t widths[INDEX_COLUMNS_MAX];
        measure_columns(table, widths);
        uint64_t count = htole64(table->count);
        output_add(output, &count, sizeof count);
        output_add(output, widths, sizeof widths);
    }
}

int index_writer_finish(struct index_writer *writer, const struct index_info *info, int fd)
{
    add_info(writer, info);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        writer->failed |= writer->tables[i].bytes.failed;
    if (writer->failed)
        return -ENOMEM;
    for (size_t i = TABLE_ROWS; i < TABLE_SYMBOL_NAMES; i++)
        writer->tables[i].count = writer->tables[i].bytes.size;
    if (writer->tables[TABLE_STRINGS].count > UINT32_MAX ||
        writer->tables[TABLE_SYMBOL_NAMES].count > UINT32_MAX)
        return -EFBIG;

    struct output output = {.fd = fd};
    output_header(&output, writer);
    for (size_t i = 0; i < TABLE_ROWS; i++)
        output_records(&output, &writer->tables[i], column_counts[i]);
    for (size_t i = TABLE_ROWS; i < TABLE_SYMBOL_NAMES; i++)
        output_add(&output, writer->tables[i].bytes.data, writer->tables[i].bytes.size);
    output_symbol_names(&output, &writer->tables[TABLE_SYMBOL_NAMES].bytes);
    output_flush(&output);
    if (!output.error)
        output.error = file_write_all(fd, output.checksums.data, output.checksums.size);
    buffer_deinit(&output.stage);
    buffer_deinit(&output.checksums);
    return output.error;
}
