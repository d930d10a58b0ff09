#include "daemon/indexer/dwarf/debug_file.h"

#include "daemon/indexer/elf/relocation.h"

enum {
    INITIAL_LENGTH_MAX = 12
};

static const struct {
    const char *name;
    bool only_for_locals;
} section_kinds[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = {"info", false},
    [DEBUG_STR] = {"str", false},
    [DEBUG_LINE] = {"line", false},
    [DEBUG_LOCLISTS] = {"loclists", true},
    [DEBUG_LOC] = {"loc", true},
    [DEBUG_TYPES] = {"types", true},
    [DEBUG_RNGLISTS] = {"rnglists", false},
    [DEBUG_RANGES] = {"ranges", false},
    [DEBUG_ABBREV] = {"abbrev", false},
    [DEBUG_STR_OFFSETS] = {"str_offsets", false},
    [DEBUG_ADDR] = {"addr", false},
    [DEBUG_LINE_STR] = {"line_str", false},
    [DEBUG_CU_INDEX] = {"cu_index", false},
};

static bool is_wanted(const char *suffix, size_t kind, struct debug_file_options options)
{
    size_t length = strlen(section_kinds[kind].name);
    const char *ending = options.is_split && kind != DEBUG_CU_INDEX ? ".dwo" : "";
    return strncmp(suffix, section_kinds[kind].name, length) == 0 &&
           strcmp(suffix + length, ending) == 0 &&
           (options.with_locals || !section_kinds[kind].only_for_locals ||
            (options.with_types && kind == DEBUG_TYPES));
}

/* A .dwo file can have a .debug_info section for each type unit, beside the one that matters. */
static bool holds_type_unit_alone(struct debug_file *file)
{
    struct section *info = &file->sections[DEBUG_INFO];
    if (!section_wait(info, info->bytes.size))
        return false;
    struct cursor cursor = debug_file_cursor(file, DEBUG_INFO, 0);
    struct format format;
    uint64_t length = cursor_initial_length(&cursor, &format);
    return length == cursor_left(&cursor) && cursor_u16(&cursor) >= 5 &&
           cursor_u8(&cursor) == DW_UT_split_type;
}

void debug_file_init(struct debug_file *file, struct image *image,
                     struct debug_file_options options)
{
    *file = (struct debug_file){.lock = PTHREAD_MUTEX_INITIALIZER};
    if (!image)
        return;
    file->big_endian = image_cursor(image, image->bytes).big_endian;
    Elf_Scn *handle = NULL;
    GElf_Shdr header;
    for (const char *name; (name = image_next_section(image, &handle, &header));) {
        /* An object file has a section in a group for each type unit. */
        bool is_grouped = header.sh_flags & SHF_GROUP && !options.is_split;
        const char *suffix = is_grouped ? NULL : image_debug_suffix(name);
        for (size_t kind = 0; suffix && kind < DEBUG_SECTION_COUNT; kind++) {
            struct section *section = &file->sections[kind];
            if (!is_wanted(suffix, kind, options))
                continue;
            if (kind == DEBUG_INFO && options.is_split && holds_type_unit_alone(file))
                section_deinit(section);
            if (section->bytes.size)
                continue;
            image_load_section(image, handle, name, section);
            if (image->header.e_type == ET_REL && !options.is_split)
                relocation_apply(image, handle, section);
        }
    }
}

void debug_file_deinit(struct debug_file *file)
{
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        section_deinit(&file->sections[i]);
    free(file->units.items);
}

bool debug_file_prepare(struct debug_file *file)
{
    for (size_t i = DEBUG_INFO + 1; i < DEBUG_SECTION_COUNT; i++)
        section_read_ahead(&file->sections[i], SIZE_MAX);
    for (size_t i = DEBUG_INFO + 1; i < DEBUG_SECTION_COUNT; i++)
        if (!section_wait(&file->sections[i], SIZE_MAX))
            return false;
    return !file->alternate || debug_file_prepare(file->alternate);
}

bool debug_file_inflate_all(struct debug_file *file)
{
    return debug_file_prepare(file) && section_wait(&file->sections[DEBUG_INFO], SIZE_MAX) &&
           (!file->alternate || debug_file_inflate_all(file->alternate));
}

void debug_file_release(const struct debug_file *file)
{
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        section_unmap(&file->sections[i], 0, file->sections[i].bytes.size);
}

bool debug_file_is_compressed(const struct debug_file *file)
{
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        if (file->sections[i].inflater)
            return true;
    return file->alternate && debug_file_is_compressed(file->alternate);
}

static uint64_t listed_size(const struct debug_file *file)
{
    return file->units.count ? file->units.items[file->units.count - 1].end : 0;
}

static bool list_next_unit(struct debug_file *file)
{
    struct section *info = &file->sections[DEBUG_INFO];
    uint64_t start = listed_size(file);
    if (start == info->bytes.size || !section_wait(info, (size_t)start + INITIAL_LENGTH_MAX))
        return false;
    struct cursor rest = debug_file_cursor(file, DEBUG_INFO, start), head = rest;
    uint8_t copy[INITIAL_LENGTH_MAX];
    if (start && start - file->units.items[file->units.count - 1].start >= PEEKED_UNIT_SIZE)
        head = debug_file_cursor_over(file, section_peek(info, start, copy, sizeof copy));
    struct format format;
    uint64_t length = cursor_initial_length(&head, &format);
    /* A unit that is too long gets the rest of the section, and proves damaged when it is opened.
     */
    cursor_bytes(&rest, format.offset_size == 8 ? INITIAL_LENGTH_MAX : sizeof(uint32_t));
    cursor_bytes(&rest, length);
    intervals_add(&file->units, start, (uint64_t)(rest.at - info->bytes.data), 0);
    return true;
}

bool debug_file_get_unit(struct debug_file *file, size_t number, struct interval *extent)
{
    pthread_mutex_lock(&file->lock);
    while (number >= file->units.count && list_next_unit(file))
        continue;
    bool found = number < file->units.count;
    if (found)
        *extent = file->units.items[number];
    pthread_mutex_unlock(&file->lock);
    return found;
}

bool debug_file_find_unit(struct debug_file *file, uint64_t offset, struct interval *extent)
{
    pthread_mutex_lock(&file->lock);
    while (offset >= listed_size(file) && list_next_unit(file))
        continue;
    const struct interval *found = intervals_find(&file->units, offset);
    if (found)
        *extent = *found;
    pthread_mutex_unlock(&file->lock);
    return found;
}
