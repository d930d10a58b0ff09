#include "lib/index/index.h"

#include "lib/base/cleanup.h"
#include "lib/base/hash.h"
#include "lib/base/hex.h"
#include "lib/index/reader.h"
#include "lib/index/rows.h"

bool __attribute__((noinline)) index_verify_page(struct index *index, size_t page)
{
    size_t start = page * INDEX_PAGE_SIZE, left = index->body_size - start;
    uint64_t stored = load_number(index->data + index->body_size + page * INDEX_CHECKSUM_SIZE);
    size_t size = left < INDEX_PAGE_SIZE ? left : INDEX_PAGE_SIZE;
    if (stored != hash_bytes(index->data + start, size)) {
        index->damaged = true;
        return false;
    }
    const uint8_t *last_nul = memrchr(index->data + start, '\0', size);
    index->verified[page] = (uint16_t)(last_nul ? last_nul - (index->data + start) + 2 : 1);
    return true;
}

static const char *path_at(struct index *index, uint64_t file, uint32_t *directory_length)
{
    struct view record = view_record(index, TABLE_FILES, file);
    const char *path = string_at(index, column(record, FILE_PATH));
    if (directory_length)
        *directory_length = (uint32_t)column(record, FILE_DIRECTORY_LENGTH);
    return path;
}

static struct build_id build_id_at(struct index *index, uint64_t offset)
{
    struct build_id id = {0};
    const char *text = string_at(index, offset);
    if (text && !hex_parse_build_id(text, strlen(text), &id))
        index->damaged = true;
    return id;
}

/* Only the two records on either side of the answer are verified: if they are sound and enclose the
 * key, it is right. */
uint64_t index_count_up_to(struct index *index, enum index_table table, uint64_t key)
{
    const struct table_layout *layout = &index->tables[table];
    const uint8_t *record = index->data + layout->offset;
    size_t low = 0, count = (size_t)layout->count, size = layout->record.size;
    if (!count)
        return 0;
    for (size_t half; (half = count / 2); count -= half) {
        size_t step = half * size;
        __builtin_prefetch(record + step / 2);
        __builtin_prefetch(record + step + step / 2);
        size_t taken = -(size_t)((load_number(record + step) & layout->column_masks[0]) <= key);
        record += step & taken;
        low += half & taken;
    }
    low += (load_number(record) & layout->column_masks[0]) <= key;
    index->damaged |= low && column(view_record(index, table, low - 1), 0) > key;
    index->damaged |= low < layout->count && column(view_record(index, table, low), 0) <= key;
    return low;
}

/* The last record that starts at or before `address`, and how far before. */
static bool find_record(struct index *index, enum index_table table, uint64_t address,
                        struct view *record, uint64_t *distance)
{
    uint64_t count = index_count_up_to(index, table, address);
    if (!count)
        return false;
    *record = view_record(index, table, count - 1);
    *distance = address - column(*record, 0);
    return true;
}

/* Sets `tables` from the header, and moves past them. The header is verified later. */
static bool read_layout(struct cursor *rest, struct table_layout tables[TABLE_COUNT])
{
    const uint8_t *start = rest->at;
    size_t available = cursor_left(rest);
    struct cursor header = cursor_over(cursor_bytes(rest, INDEX_HEADER_SIZE));
    if (rest->failed ||
        memcmp(cursor_bytes(&header, INDEX_MAGIC_SIZE).data, INDEX_MAGIC, INDEX_MAGIC_SIZE) != 0 ||
        cursor_u32(&header) != INDEX_VERSION)
        return false;
    for (size_t table = 0; table < TABLE_COUNT; table++) {
        struct table_layout *layout = &tables[table];
        layout->offset = (size_t)(rest->at - start);
        layout->count = cursor_u64(&header);
        const uint8_t *widths = cursor_bytes(&header, INDEX_COLUMNS_MAX).data;
        for (size_t i = 0; i < INDEX_COLUMNS_MAX; i++) {
            if (widths[i] > 64)
                return false;
            layout->column_masks[i] = widths[i] ? UINT64_MAX >> (64 - widths[i]) : 0;
        }
        layout->record = index_lay_out_record(widths);
        if (layout->count > available || (table >= TABLE_ROWS && layout->record.size != 1))
            return false;
        cursor_bytes(rest, layout->count * layout->record.size);
    }
    return !rest->failed;
}

static bool read_info(struct index *index)
{
    uint64_t fields[INFO_COUNT];
    for (size_t i = 0; i < INFO_COUNT; i++)
        fields[i] = column(view_record(index, TABLE_INFO, i), 0);
    index->info = (struct index_info){
        .machine = (uint16_t)fields[INFO_MACHINE],
        .is_64_bit = fields[INFO_IS_64_BIT],
        .is_relocatable = fields[INFO_IS_RELOCATABLE],
        .has_lines = fields[INFO_HAS_LINES],
        .has_symbols = fields[INFO_HAS_SYMBOLS],
        .clang_version = (uint16_t)fields[INFO_CLANG_VERSION],
        .gcc_version = (uint16_t)fields[INFO_GCC_VERSION],
        .build_id = build_id_at(index, fields[INFO_BUILD_ID]),
        .code_sample = fields[INFO_CODE_SAMPLE],
        .code_checksum = fields[INFO_CODE_CHECKSUM],
        .load_start = fields[INFO_LOAD_START],
        .load_end = fields[INFO_LOAD_END],
        .code_start = fields[INFO_CODE_START],
        .code_end = fields[INFO_CODE_END],
        .code_offset = fields[INFO_CODE_OFFSET],
        .problem = string_at(index, fields[INFO_PROBLEM]),
        .unit_problems = string_at(index, fields[INFO_UNIT_PROBLEMS]),
        .package = string_at(index, fields[INFO_PACKAGE]),
        .share = (uint16_t)fields[INFO_SHARE],
    };
    return !index->damaged;
}

int index_open(struct cursor *rest, struct index **index)
{
    struct index head = {.data = rest->at};
    if (!read_layout(rest, head.tables))
        return -EBADMSG;
    head.body_size = (size_t)(rest->at - head.data);
    size_t pages = index_page_count(head.body_size);
    cursor_bytes(rest, pages * INDEX_CHECKSUM_SIZE);
    if (rest->failed)
        return -EBADMSG;
    head.last_checksum = rest->at - INDEX_CHECKSUM_SIZE;
    head.last_checksum_at_opening = load_number(head.last_checksum);
    /* Zeros stand in for a file that has been cut short, so they could not show a change. */
    if (!head.last_checksum_at_opening)
        return -EBADMSG;
    struct index *opened = calloc(1, sizeof *opened + pages * sizeof *opened->verified);
    if (!opened)
        return -ENOMEM;
    *opened = head;
    if (!verify(opened, 0, INDEX_HEADER_SIZE) || !read_info(opened)) {
        free(opened);
        return -EBADMSG;
    }
    *index = opened;
    return 0;
}

void index_close(struct index *index)
{
    free(index);
}

bool index_is_intact(const struct index *index)
{
    return checked(index, 0) == 0;
}

const struct index_info *index_info(const struct index *index)
{
    return &index->info;
}

uint64_t index_fingerprint(const struct index *index)
{
    const struct index_info *info = &index->info;
    return (hash_bytes(info->build_id.bytes, info->build_id.size) ^ info->code_sample) | 1;
}

int index_get_section(struct index *index, size_t number, struct index_section *section)
{
    if (number >= index->tables[TABLE_SECTIONS].count)
        return checked(index, 0);
    struct view record = view_record(index, TABLE_SECTIONS, number);
    *section = (struct index_section){
        .name = string_at(index, column(record, SECTION_NAME)) ?: "",
        .address = column(record, SECTION_ADDRESS),
        .size = column(record, SECTION_SIZE),
        .is_code = column(record, SECTION_IS_CODE),
    };
    return checked(index, 1);
}

uint64_t index_section_offset(struct index *index, uint64_t address)
{
    struct index_section section;
    for (size_t i = 0; index->info.is_relocatable && index_get_section(index, i, &section) > 0; i++)
        if (address - section.address < section.size)
            return address - section.address;
    return address;
}

/* The address in the first section, of code or of data, that has this offset; failing that, the
 * offset itself, at which nothing lies. */
static uint64_t place_offset(struct index *index, uint64_t offset, bool is_code)
{
    struct index_section section;
    for (size_t i = 0; index_get_section(index, i, &section) > 0; i++)
        if (section.is_code == is_code && offset < section.size)
            return section.address + offset;
    return offset;
}

/* The address under which the tables have what a caller asks for. */
static inline uint64_t placed(struct index *index, uint64_t address, bool is_code)
{
    return index->info.is_relocatable && address < INDEX_FIRST_PLACED_ADDRESS
               ? place_offset(index, address, is_code)
               : address;
}

static bool find_range(struct index *index, enum index_table table, uint64_t address,
                       struct view *record)
{
    uint64_t distance;
    return find_record(index, table, address, record, &distance) &&
           distance < column(*record, RANGE_LENGTH);
}

int index_covers(struct index *index, uint64_t address)
{
    struct view record;
    /* No range can hold the last address, so nothing is ever there. */
    if (!index->info.share || address == UINT64_MAX)
        return 1;
    return checked(index, find_range(index, TABLE_COVERAGE, address, &record));
}

const char *index_problem_at(struct index *index, uint64_t address)
{
    struct view record;
    return find_range(index, TABLE_FLAWS, placed(index, address, true), &record)
               ? string_at(index, column(record, RANGE_PROBLEM))
               : index->info.problem;
}

/* The row that covers `address`, and its block. */
static bool find_row(struct index *index, uint64_t address, struct view *block, struct row *row)
{
    uint64_t distance;
    if (!find_record(index, TABLE_BLOCKS, address, block, &distance) ||
        distance >= column(*block, BLOCK_LENGTH))
        return false;
    const struct table_layout *rows = &index->tables[TABLE_ROWS];
    uint64_t start = column(*block, BLOCK_ROWS_OFFSET), end = rows->count;
    if (block->number + 1 < block->layout->count)
        end = column(view_record(index, TABLE_BLOCKS, block->number + 1), BLOCK_ROWS_OFFSET);
    /* Each is likely to miss the processor's cache, so they are waited for together. */
    expect_record(index, TABLE_ROWS, start);
    expect_record(index, TABLE_ROWS, end - 1);
    expect_record(index, TABLE_SCOPES, column(*block, BLOCK_SCOPE_BASE));
    expect_record(index, TABLE_FILES, column(*block, BLOCK_FILE_BASE));
    if (start > end || end > rows->count ||
        !verify(index, rows->offset + (size_t)start, (size_t)(end - start))) {
        index->damaged = true;
        return false;
    }
    struct cursor cursor =
        cursor_over((struct bytes){index->data + rows->offset + start, (size_t)(end - start)});
    *row = row_find(&cursor, distance + column(*block, BLOCK_SKIP));
    index->damaged |= cursor.failed;
    return true;
}

static void name_by_symbol(struct index *index, uint64_t address, struct source_frame *frame)
{
    struct view record;
    uint64_t distance;
    if (!find_record(index, TABLE_FUNCTIONS, address, &record, &distance) ||
        distance >= column(record, FUNCTION_LENGTH))
        return;
    frame->function = text_at(index, TABLE_SYMBOL_NAMES, column(record, FUNCTION_NAME));
    if (!frame->file)
        frame->symbol_file = string_at(index, column(record, FUNCTION_SYMBOL_FILE));
}

/* Names `frame` after `scope`, and adds the frames of its callers. */
static int walk_scopes(struct index *index, uint64_t scope, struct source_frame frame,
                       struct source_frame *frames, size_t capacity)
{
    for (size_t depth = 0; depth < INDEX_INLINE_DEPTH_MAX; depth++) {
        struct view record = view_record(index, TABLE_SCOPES, scope);
        uint32_t name = (uint32_t)column(record, SCOPE_NAME);
        uint32_t to_bare = row_unzigzag(column(record, SCOPE_BARE_NAME));
        frame.function = string_at(index, name);
        frame.function_line = (uint32_t)column(record, SCOPE_FUNCTION_LINE);
        frame.bare_name = to_bare ? string_at(index, name + to_bare) : NULL;
        if (depth < capacity)
            frames[depth] = frame;
        uint64_t distance = column(record, SCOPE_PARENT_DISTANCE);
        if (!distance)
            return (int)depth + 1;
        scope -= distance;
        frame.file = path_at(index, column(record, SCOPE_FILE), &frame.directory_length);
        frame.line = (uint32_t)column(record, SCOPE_LINE);
        frame.column = (uint32_t)column(record, SCOPE_COLUMN);
        frame.discriminator = (uint32_t)column(record, SCOPE_DISCRIMINATOR);
    }
    index->damaged = true;
    return 0;
}

int index_find_code(struct index *index, uint64_t address, struct source_frame *frames,
                    size_t capacity)
{
    struct source_frame frame = {0};
    struct view block;
    struct row row;
    address = placed(index, address, true);
    if (find_row(index, address, &block, &row)) {
        frame.line = row.line;
        frame.column = row.column;
        frame.discriminator = row.discriminator;
        if (row.file)
            frame.file = path_at(index, column(block, BLOCK_FILE_BASE) + row.file - 1,
                                 &frame.directory_length);
        if (row.scope) {
            if (!row.file && row.scope == 1)
                name_by_symbol(index, address, &frame);
            uint64_t scope = column(block, BLOCK_SCOPE_BASE) + row.scope - 1;
            return checked(index, walk_scopes(index, scope, frame, frames, capacity));
        }
    }
    name_by_symbol(index, address, &frame);
    if (capacity)
        frames[0] = frame;
    return checked(index, frame.function || frame.file);
}

const char *index_find_listed_name(struct index *index, uint64_t address)
{
    struct view record;
    uint64_t distance;
    if (!find_record(index, TABLE_FUNCTIONS, placed(index, address, true), &record, &distance) ||
        distance >= column(record, FUNCTION_LENGTH) || !column(record, FUNCTION_LISTED_NAME))
        return NULL;
    return text_at(index, TABLE_SYMBOL_NAMES, column(record, FUNCTION_LISTED_NAME) - 1);
}

static int find_start(struct index *index, uint64_t address, uint64_t *start)
{
    struct view record;
    struct row row;
    uint64_t distance;
    if (!find_row(index, address, &record, &row) || !row.scope) {
        if (!find_record(index, TABLE_FUNCTIONS, address, &record, &distance))
            return checked(index, 0);
        *start = address - distance;
        return checked(index, distance < column(record, FUNCTION_LENGTH));
    }
    uint64_t function = column(record, BLOCK_SCOPE_BASE);
    do
        *start = column(record, BLOCK_ADDRESS);
    while (*start && find_row(index, *start - 1, &record, &row) && !index->damaged && row.scope &&
           column(record, BLOCK_SCOPE_BASE) == function);
    return checked(index, 1);
}

int index_find_start(struct index *index, uint64_t address, uint64_t *start)
{
    uint64_t at = placed(index, address, true);
    int found = find_start(index, at, start);
    if (found <= 0)
        return found;
    /* In a damaged object file, a function can start before the section that `address` is in. */
    if (*start < at - address)
        return 0;
    *start -= at - address;
    return found;
}

int index_find_starts(struct index *index, uint64_t address, struct source_start *starts,
                      size_t count)
{
    struct view block;
    struct row row;
    uint64_t at = placed(index, address, true);
    memset(starts, 0, count * sizeof *starts);
    if (index->tables[TABLE_STARTS].count && find_row(index, at, &block, &row) && row.scope) {
        uint64_t scope = column(block, BLOCK_SCOPE_BASE) + row.scope - 1;
        for (struct source_start *start = starts; start < starts + count; start++) {
            struct view record = view_record(index, TABLE_STARTS, scope);
            start->file = path_at(index, column(record, START_FILE), &start->directory_length);
            struct view named = view_record(index, TABLE_SCOPES, scope);
            start->line = (uint32_t)column(named, SCOPE_FUNCTION_LINE);
            uint64_t placed_start = column(record, START_ADDRESS);
            start->has_address = placed_start && placed_start >= at - address;
            start->address = placed_start - (at - address);
            scope -= column(named, SCOPE_PARENT_DISTANCE);
        }
    }
    if (count)
        starts[count - 1].has_address =
            index_find_start(index, address, &starts[count - 1].address) > 0;
    return checked(index, 0);
}

int index_find_data(struct index *index, uint64_t address, struct source_variable *variable)
{
    struct view record;
    uint64_t distance;
    if (!find_record(index, TABLE_VARIABLES, placed(index, address, false), &record, &distance))
        return checked(index, 0);
    uint64_t offset = column(record, VARIABLE_OFFSET) + distance;
    uint64_t size = column(record, VARIABLE_SIZE);
    /* A variable of unknown size is found at its first byte. */
    if (offset && offset >= size)
        return checked(index, 0);
    *variable = (struct source_variable){
        .name = string_at(index, column(record, VARIABLE_NAME)),
        .start = address - offset,
        .size = size,
        .file = path_at(index, column(record, VARIABLE_FILE), NULL),
        .line = (uint32_t)column(record, VARIABLE_LINE),
    };
    index->damaged |= !variable->name;
    return checked(index, 1);
}

int index_find_local(struct index *index, uint64_t address, size_t number,
                     struct source_local *local)
{
    struct view block;
    struct row row;
    if (!find_row(index, placed(index, address, true), &block, &row) || !row.scope)
        return checked(index, 0);
    uint64_t scope = column(block, BLOCK_SCOPE_BASE);
    uint64_t first = scope ? index_count_up_to(index, TABLE_LOCALS, scope - 1) : 0;
    if (number >= index->tables[TABLE_LOCALS].count - first)
        return checked(index, 0);
    struct view record = view_record(index, TABLE_LOCALS, first + number);
    if (column(record, LOCAL_SCOPE) != scope)
        return checked(index, 0);
    uint64_t flags = column(record, LOCAL_FLAGS);
    *local = (struct source_local){
        .function = string_at(index, column(record, LOCAL_FUNCTION)),
        .name = string_at(index, column(record, LOCAL_NAME)),
        .file = path_at(index, column(record, LOCAL_FILE), NULL),
        .line = (uint32_t)column(record, LOCAL_LINE),
        .has_frame_offset = flags & LOCAL_HAS_FRAME_OFFSET,
        .has_size = flags & LOCAL_HAS_SIZE,
        .has_tag_offset = flags & LOCAL_HAS_TAG_OFFSET,
        .frame_offset = (int64_t)column(record, LOCAL_FRAME_OFFSET),
        .size = column(record, LOCAL_SIZE),
        .tag_offset = column(record, LOCAL_TAG_OFFSET),
    };
    return checked(index, 1);
}

int index_get_search(struct index *index, size_t number, struct index_search *search)
{
    if (number >= index->tables[TABLE_SEARCHES].count)
        return checked(index, 0);
    struct view record = view_record(index, TABLE_SEARCHES, number);
    *search = (struct index_search){
        .what = string_at(index, column(record, STEP_WHAT)),
        .path = string_at(index, column(record, STEP_PATH)),
        .outcome = (enum index_search_outcome)column(record, STEP_OUTCOME),
        .detail = string_at(index, column(record, STEP_DETAIL)),
        .wanted = build_id_at(index, column(record, STEP_WANTED)),
        .stamp = {column(record, STEP_DEVICE), column(record, STEP_INODE),
                  column(record, STEP_SIZE), column(record, STEP_MODIFIED),
                  column(record, STEP_CHANGED)},
    };
    index->damaged |=
        !search->what || !search->path || column(record, STEP_OUTCOME) > SEARCH_REJECTED;
    return checked(index, 1);
}
