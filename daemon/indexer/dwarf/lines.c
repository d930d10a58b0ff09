#include "daemon/indexer/dwarf/lines.h"

#include "daemon/indexer/dwarf/line_skim.h"
#include "daemon/indexer/dwarf/unit.h"

struct entry_field {
    uint64_t content;
    struct form form;
};

void line_table_deinit(struct line_table *table)
{
    free(table->rows.items);
    free(table->sequences.items);
    free(table->ranges.items);
    free(table->flat.items);
}

/* DWARF 5 describes directories and files in one way. */
static void read_entries(const struct unit *unit, struct cursor *cursor, struct line_header *header,
                         bool are_files)
{
    __typeof__(header->files) *entries = are_files ? &header->files : &header->directories;
    struct entry_field fields[UINT8_MAX];
    size_t field_count = cursor_u8(cursor);
    for (size_t i = 0; i < field_count; i++) {
        fields[i].content = cursor_uleb(cursor);
        fields[i].form = form_describe(cursor_uleb(cursor), header->format);
    }
    uint64_t count = cursor_uleb(cursor);
    if (count > cursor_left(cursor))
        cursor_fail(cursor);
    for (; count && !cursor->failed; count--) {
        struct line_file entry = {0};
        for (size_t i = 0; i < field_count; i++) {
            struct value value = form_read(cursor, fields[i].form, header->format);
            if (fields[i].content == DW_LNCT_path)
                entry.name = unit_string(unit, value);
            else if (fields[i].content == DW_LNCT_directory_index)
                entry.directory = value.number;
        }
        *VECTOR_ADD(*entries) = entry;
    }
}

/* Before DWARF 5 both lists count from 1. */
static void read_old_entries(struct cursor *cursor, struct line_header *header)
{
    *VECTOR_ADD(header->directories) = (struct line_file){0};
    *VECTOR_ADD(header->files) = (struct line_file){0};
    for (const char *name; *(name = cursor_string(cursor));)
        *VECTOR_ADD(header->directories) = (struct line_file){name, 0};
    for (const char *name; *(name = cursor_string(cursor));) {
        *VECTOR_ADD(header->files) = (struct line_file){name, cursor_uleb(cursor)};
        cursor_uleb(cursor); /* the time */
        cursor_uleb(cursor); /* the size */
    }
}

static void read_header(const struct unit *unit, struct line_header *header)
{
    struct cursor section = debug_file_cursor(unit->file, DEBUG_LINE, unit->line_table_offset);
    header->format = unit->format;
    header->program = cursor_split(&section, cursor_initial_length(&section, &header->format));
    struct cursor *program = &header->program;
    unsigned version = cursor_u16(program);
    header->format.version = (uint8_t)version;
    if (version >= 5)
        cursor_bytes(program, 2); /* the sizes of an address and of a segment selector */
    struct cursor fields =
        cursor_split(program, cursor_number(program, header->format.offset_size));
    header->instruction_length = cursor_u8(&fields);
    cursor_bytes(&fields, version >= 4 ? 2 : 1); /* operations per instruction, and is_stmt */
    header->line_base = (int8_t)cursor_u8(&fields);
    header->line_range = cursor_u8(&fields);
    header->opcode_base = cursor_u8(&fields);
    header->operand_counts = cursor_bytes(&fields, header->opcode_base - UINT64_C(1));
    if (version >= 5) {
        read_entries(unit, &fields, header, false);
        read_entries(unit, &fields, header, true);
    } else {
        read_old_entries(&fields, header);
    }
    if (fields.failed || version < 2 || version > 5 || !header->line_range) {
        cursor_fail(program);
        header->files.count = 0;
    }
}

const struct line_header *line_header_of(struct unit *unit)
{
    unit = unit->skeleton;
    struct line_header *header = &unit->line_header;
    if (!unit->has_line_header) {
        unit->has_line_header = true;
        header->directories.count = header->files.count = 0;
        header->program = (struct cursor){0};
        if (unit->has_line_table)
            read_header(unit, header);
    }
    return header;
}

static void add_directory(struct buffer *path, const char *directory)
{
    if (!directory || !*directory)
        return;
    buffer_add_text(path, directory);
    if (!path->failed && path->data[path->size - 1] != '/')
        buffer_add_char(path, '/');
}

/* A prefix map to "./name" makes absolute paths relative, although they are complete. */
static bool is_complete(const char *path, const char *compilation_directory)
{
    if (path[0] == '/')
        return true;
    size_t length = compilation_directory ? strlen(compilation_directory) : 0;
    return length > 2 && strncmp(compilation_directory, "./", 2) == 0 &&
           strncmp(path, compilation_directory, length) == 0 &&
           (path[length] == '/' || path[length] == '\0');
}

size_t line_file_path(struct unit *unit, const struct line_file *file, struct buffer *path)
{
    const struct line_header *header = line_header_of(unit);
    const char *base = unit->skeleton->directory;
    const char *directory = file->directory < header->directories.count
                                ? header->directories.items[file->directory].name
                                : NULL;
    /* In DWARF 5, directory 0 is the compilation directory, even if it is relative. */
    if (file->directory == 0 && directory) {
        base = directory;
        directory = NULL;
    }
    size_t prefix_length = 0;
    buffer_clear(path);
    if (!is_complete(file->name, base)) {
        if (!directory || !is_complete(directory, base))
            add_directory(path, base);
        prefix_length = path->size;
        add_directory(path, directory);
    }
    buffer_add_text(path, file->name);
    return prefix_length;
}

/* Of several rows at one address, the last describes the instruction there. The very first is kept
 * too, as it tells which function a sequence was written for. */
static inline void add_row(struct line_table *table, size_t first_row, const struct row *row)
{
    VECTOR_RESERVE(table->rows, 1);
    size_t count = table->rows.count;
    count -= count > first_row + 1 && table->rows.items[count - 1].address == row->address;
    table->rows.items[count] = *row;
    table->rows.count = count + 1;
}

/* Adds the sequence whose rows have just been read, or drops it. False if they are disordered. */
static bool end_sequence(struct line_table *table, struct line_sequence sequence, uint64_t end,
                         const interval_vector *code, const interval_vector *wanted)
{
    const struct row *rows = table->rows.items;
    size_t first_row = sequence.first_row, end_row = table->rows.count;
    table->rows.count = first_row;
    /* Padding or data can lie in front of a discarded section's first function. */
    uint64_t code_start = code->count ? code->items[0].start : 0;
    if (first_row < end_row && rows[first_row].address < code_start && end > table->discarded_end)
        table->discarded_end = end;
    if (first_row == end_row || !intervals_find(code, rows[first_row].address))
        return true;
    for (size_t i = first_row + 1; i < end_row; i++)
        if (rows[i].address < rows[i - 1].address)
            return false;
    if (!wanted || intervals_touch(wanted, rows[first_row].address, end))
        table->rows.count = end_row;
    sequence.end_row = (uint32_t)table->rows.count;
    intervals_add(&table->ranges, rows[first_row].address, end, ~table->sequences.count);
    *VECTOR_ADD(table->sequences) = sequence;
    return true;
}

/* Runs an extended opcode, and returns whether it ends the sequence. */
static inline bool run_extended(struct cursor *program, struct row *state)
{
    struct cursor operands = cursor_split(program, cursor_uleb(program));
    unsigned opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_set_address && cursor_left(&operands) <= 8)
        state->address = cursor_number(&operands, (unsigned)cursor_left(&operands));
    else if (opcode == DW_LNE_set_discriminator)
        state->discriminator = (uint32_t)cursor_uleb(&operands);
    return opcode == DW_LNE_end_sequence;
}

/* A sequence that lies outside `wanted` needs only its first row, and its end. */
struct shortcut {
    const interval_vector *wanted;
    struct line_skim skim;
};

static bool take_shortcut(const struct shortcut *shortcut, struct cursor rest, uint64_t start,
                          const uint8_t **next, uint64_t *end)
{
    *end = start;
    bool is_plain = line_skim_sequence(&shortcut->skim, &rest, end);
    *next = rest.at;
    return is_plain && !intervals_touch(shortcut->wanted, start, *end);
}

/* Runs the program to the end of a sequence, and gives its last address. `shortcut` may be NULL. */
static bool run_sequence(struct line_table *table, const struct shortcut *shortcut,
                         struct cursor *rest, uint64_t *end)
{
    const struct line_header *header = table->header;
    struct cursor program = *rest;
    struct row state = {.file = 1, .line = 1};
    const size_t first_row = table->rows.count;
    const struct special_opcode *specials = table->specials;
    const unsigned opcode_base = header->opcode_base;
    bool ended = false;
    while (cursor_left(&program) && !ended) {
        unsigned opcode = cursor_u8(&program);
        if (opcode >= opcode_base || opcode == DW_LNS_copy) {
            state.address += specials[opcode].address;
            state.line += specials[opcode].line;
            add_row(table, first_row, &state);
            state.discriminator = 0;
            if (shortcut && take_shortcut(shortcut, program, state.address, &rest->at, end))
                return true;
            shortcut = NULL;
        } else if (opcode == DW_LNS_set_column) {
            state.column = (uint32_t)cursor_uleb(&program);
        } else if (opcode == DW_LNS_negate_stmt) {
            continue;
        } else if (opcode == DW_LNS_advance_line) {
            state.line += (uint32_t)cursor_sleb(&program);
        } else if (opcode == DW_LNS_set_file) {
            state.file = (uint32_t)cursor_uleb(&program);
        } else if (opcode == DW_LNS_const_add_pc) {
            state.address += specials[UINT8_MAX].address;
        } else if (opcode == DW_LNS_advance_pc) {
            state.address += cursor_uleb(&program) * header->instruction_length;
        } else if (opcode == DW_LNS_fixed_advance_pc) {
            state.address += cursor_u16(&program);
        } else if (opcode == 0) {
            ended = run_extended(&program, &state);
        } else {
            for (unsigned count = header->operand_counts.data[opcode - 1]; count; count--)
                cursor_uleb(&program);
        }
    }
    *rest = program;
    *end = state.address;
    return ended;
}

static void describe_specials(struct line_table *table, const struct line_header *header)
{
    const uint8_t key[] = {header->opcode_base, (uint8_t)header->line_base, header->line_range,
                           header->instruction_length};
    if (memcmp(key, table->specials_key, sizeof key) == 0)
        return;
    memcpy(table->specials_key, key, sizeof key);
    memset(table->specials, 0, sizeof table->specials);
    for (int number = 0; header->opcode_base + number <= UINT8_MAX; number++)
        table->specials[header->opcode_base + number] = (struct special_opcode){
            (uint32_t)(number / header->line_range * header->instruction_length),
            (uint32_t)(header->line_base + number % header->line_range)};
}

bool line_table_decode(struct line_table *table, const struct line_header *header,
                       const interval_vector *code, const interval_vector *wanted)
{
    bool damaged = false;
    table->header = header;
    struct cursor program = header->program;
    table->rows.count = table->sequences.count = table->ranges.count = 0;
    table->discarded_end = 0;
    struct shortcut shortcut;
    shortcut.wanted = wanted;
    if (cursor_left(&program))
        describe_specials(table, header);
    if (cursor_left(&program) && wanted)
        line_skim_init(&shortcut.skim, header);
    while (cursor_left(&program)) {
        struct line_sequence sequence = {(uint32_t)table->rows.count, 0, program.at};
        uint64_t end;
        if (run_sequence(table, wanted ? &shortcut : NULL, &program, &end))
            damaged |= !end_sequence(table, sequence, end, code, wanted);
        else
            damaged |= table->rows.count > sequence.first_row;
    }
    /* The owners were inverted, so that the lowest number wins. */
    intervals_flatten(&table->ranges, &table->flat);
    for (size_t i = 0; i < table->flat.count; i++)
        table->flat.items[i].owner = ~table->flat.items[i].owner;
    return !damaged && !program.failed;
}

const struct row *line_table_row_at(struct line_table *table, const struct interval *range,
                                    uint64_t address)
{
    struct line_sequence *sequence = &table->sequences.items[range->owner];
    if (sequence->first_row == sequence->end_row) {
        struct cursor program = table->header->program;
        uint64_t end;
        program.at = sequence->program;
        sequence->first_row = (uint32_t)table->rows.count;
        run_sequence(table, NULL, &program, &end);
        sequence->end_row = (uint32_t)table->rows.count;
    }
    const struct row *row = &table->rows.items[sequence->first_row];
    for (size_t count = sequence->end_row - sequence->first_row, half; (half = count / 2);
         count -= half)
        row += row[half].address <= address ? half : 0;
    return row;
}
