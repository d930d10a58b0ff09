#include "daemon/indexer/dwarf/split.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"

enum {
    PACKAGE_HEADER_SIZE = 16,
    PARENT_FOLDERS_MAX = 4, /* how far a module can lie below the folder that it was compiled in */
};

struct package {
    struct image image;
    struct debug_file file;
    size_t step; /* in the log */
    atomic_bool used;
};

struct dwo_search {
    struct split_unit *split;
    struct unit *skeleton;
    bool with_locals;
};

void split_files_init(struct split_files *files, const struct build_request *request,
                      const char *debug_path)
{
    *files = (struct split_files){
        .request = request, .debug_path = debug_path, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void split_files_finish(struct split_files *files)
{
    for (size_t i = 0; i < files->packages.count; i++) {
        struct index_search *step = &files->log.steps.items[files->packages.items[i]->step];
        if (!files->packages.items[i]->used) {
            step->outcome = SEARCH_REJECTED;
            step->detail = "it supplied no unit of this build";
        }
    }
}

void split_files_deinit(struct split_files *files)
{
    for (size_t i = 0; i < files->packages.count; i++) {
        debug_file_deinit(&files->packages.items[i]->file);
        image_close(&files->packages.items[i]->image);
        free(files->packages.items[i]);
    }
    free(files->packages.items);
    search_log_deinit(&files->log);
}

/* Loads the split sections of an image, all of them. */
static bool load_sections(struct debug_file *file, struct image *image, bool with_locals)
{
    debug_file_init(file, image, (struct debug_file_options){true, .with_locals = with_locals});
    return debug_file_prepare(file) && section_wait(&file->sections[DEBUG_INFO], SIZE_MAX);
}

static const char *check_package(struct search *search, struct image *candidate)
{
    struct split_files *files = search->context;
    struct package *package = memory_check(calloc(1, sizeof *package));
    if (!load_sections(&package->file, candidate, files->request->kind == INDEX_WITH_LOCALS) ||
        !package->file.sections[DEBUG_CU_INDEX].bytes.size) {
        debug_file_deinit(&package->file);
        free(package);
        return "it is damaged, or is not a DWARF package";
    }
    package->image = *candidate;
    package->step = files->log.steps.count;
    *VECTOR_ADD(files->packages) = package;
    return NULL;
}

static void try_package(struct split_files *files, const char *directory, const char *name,
                        const char *suffix)
{
    struct search search = {
        .log = &files->log, .what = "DWARF package", .check = check_package, .context = files};
    if (name && *name)
        search_try(&search, "%s%s%s%s", directory, *directory ? "/" : "", name, suffix);
}

/* All are kept, since only the ids of the units tell a stale package from the right one. */
static void find_packages(struct split_files *files)
{
    const struct build_request *request = files->request;
    const char *name = file_base_name(request->real_path);
    try_package(files, "", request->package_path, "");
    if (request->directory[0])
        try_package(files, request->directory, name, ".dwp");
    try_package(files, "", request->real_path, ".dwp");
    try_package(files, "", files->debug_path, ".dwp");
    for (size_t i = 0; i < request->debug_root_count; i++)
        try_package(files, request->debug_roots[i], name, ".dwp");
}

/* What a column of a package's index stands for. DWARF 5 changed some numbers of version 2. */
static enum debug_section section_of_column(uint64_t column, bool is_standard)
{
    switch (column) {
    case DW_SECT_INFO:
        return DEBUG_INFO;
    case DW_SECT_ABBREV:
        return DEBUG_ABBREV;
    case DW_SECT_STR_OFFSETS:
        return DEBUG_STR_OFFSETS;
    case DW_SECT_LOCLISTS:
        return is_standard ? DEBUG_LOCLISTS : DEBUG_LOC;
    case DW_SECT_RNGLISTS:
        return is_standard ? DEBUG_RNGLISTS : DEBUG_SECTION_COUNT;
    default:
        return DEBUG_SECTION_COUNT;
    }
}

/* Item `number` of a table in a package's index; 0 if it lies outside. */
static uint64_t index_item(const struct debug_file *package, uint64_t table, uint64_t number,
                           unsigned size)
{
    uint64_t item;
    unit_table_item(package, DEBUG_CU_INDEX, table, number, size, &item);
    return item;
}

/* The unit's row in the package's index, counting from 1, or 0. */
static uint64_t find_row(const struct debug_file *package, uint64_t slots, uint64_t id)
{
    uint64_t mask = slots - 1, stride = (id >> 32 & mask) | 1;
    for (uint64_t tries = 0, slot = id & mask; tries < slots;
         tries++, slot = (slot + stride) & mask) {
        uint64_t row = index_item(package, PACKAGE_HEADER_SIZE + 8 * slots, slot, 4);
        if (!row || index_item(package, PACKAGE_HEADER_SIZE, slot, 8) == id)
            return row;
    }
    return 0;
}

/* Makes `view` hold the unit's share of each section, as its .dwo file did. */
static bool view_package(const struct debug_file *package, uint64_t id, struct debug_file *view)
{
    struct cursor header = debug_file_cursor(package, DEBUG_CU_INDEX, 0);
    bool is_standard = cursor_u32(&header) != 2;
    uint64_t columns = cursor_u32(&header), units = cursor_u32(&header);
    uint64_t slots = cursor_u32(&header), row = find_row(package, slots, id);
    if (!row || row > units || columns > UINT8_MAX)
        return false;
    uint64_t offsets = PACKAGE_HEADER_SIZE + 12 * slots, sizes = offsets + 4 * columns * units;
    view->big_endian = package->big_endian;
    view->sections[DEBUG_STR].bytes = package->sections[DEBUG_STR].bytes;
    for (uint64_t column = 0; column < columns; column++) {
        enum debug_section section =
            section_of_column(index_item(package, offsets, column, 4), is_standard);
        if (section == DEBUG_SECTION_COUNT)
            continue;
        uint64_t cell = row * columns + column;
        struct cursor share =
            debug_file_cursor(package, section, index_item(package, offsets, cell, 4));
        view->sections[section].bytes = cursor_bytes(&share, index_item(package, sizes, cell, 4));
    }
    return true;
}

static bool open_matching_unit(struct split_unit *split, struct unit *skeleton)
{
    struct interval extent;
    struct die root;
    for (size_t i = 0; debug_file_get_unit(&split->file, i, &extent); i++)
        if (unit_open(&split->unit, &split->cache, &split->file, extent, skeleton, &root) &&
            root.abbreviation->tag == DW_TAG_compile_unit && split->unit.id == skeleton->id)
            return true;
    return false;
}

/* The next file may be mapped where this one was, so nothing that was read from it may stay. */
static void forget_file(struct split_unit *split)
{
    split->unit.own_abbreviations.key.start = NULL;
    debug_file_deinit(&split->file);
    debug_file_init(&split->file, NULL, (struct debug_file_options){0});
}

static const char *check_dwo(struct search *search, struct image *candidate)
{
    struct dwo_search *wanted = search->context;
    bool loaded = load_sections(&wanted->split->file, candidate, wanted->with_locals);
    if (loaded && open_matching_unit(wanted->split, wanted->skeleton))
        return NULL;
    forget_file(wanted->split);
    return loaded && !candidate->damaged ? "its DWO id differs, so it is from another build"
                                         : "it is truncated or damaged";
}

/* Tries a relative name as if the compiler, or the root of its prefix map, had been in `folder`. */
static void try_dwo_from(struct search *search, const char *folder, int length,
                         const struct unit *skeleton)
{
    const char *name = skeleton->dwo_name, *directory = skeleton->directory;
    if (name[0] == '/')
        return;
    if (directory && directory[0] != '/' && strcmp(directory, ".") != 0)
        search_try(search, "%.*s/%s/%s", length, folder, directory, name);
    search_try(search, "%.*s/%s", length, folder, name);
}

static void try_dwo_under(struct search *search, const char *folder, int length,
                          const struct unit *skeleton)
{
    if (folder[0] != '/')
        return;
    try_dwo_from(search, folder, length, skeleton);
    search_try(search, "%.*s/%s", length, folder, file_base_name(skeleton->dwo_name));
}

/* Build systems compile at the top of their tree, and link into a folder below it. */
static void try_dwo_above(struct search *search, const char *module, const struct unit *skeleton)
{
    const char *end = module[0] == '/' ? strrchr(module, '/') : module;
    for (int level = 0; level < PARENT_FOLDERS_MAX && end > module; level++) {
        end = memrchr(module, '/', (size_t)(end - module));
        try_dwo_from(search, module, (int)(end - module), skeleton);
    }
}

/* The current directory is never tried: an index must not depend on who asked for it. */
static bool find_dwo(struct split_unit *split, const struct split_files *files,
                     struct unit *skeleton)
{
    const struct build_request *request = files->request;
    struct dwo_search wanted = {split, skeleton, request->kind == INDEX_WITH_LOCALS};
    struct search search = {
        .log = &split->log, .what = ".dwo file", .check = check_dwo, .context = &wanted};
    if (skeleton->dwo_name[0] == '/')
        search_try(&search, "%s", skeleton->dwo_name);
    else if (skeleton->directory && skeleton->directory[0] == '/')
        search_try(&search, "%s/%s", skeleton->directory, skeleton->dwo_name);
    try_dwo_under(&search, request->directory, (int)strlen(request->directory), skeleton);
    try_dwo_under(&search, request->real_path, search_directory_length(request->real_path),
                  skeleton);
    try_dwo_under(&search, files->debug_path, search_directory_length(files->debug_path), skeleton);
    for (size_t i = 0; i < request->debug_root_count; i++)
        try_dwo_under(&search, request->debug_roots[i], (int)strlen(request->debug_roots[i]),
                      skeleton);
    try_dwo_above(&search, request->real_path, skeleton);
    split->image = search.found;
    return split->image.elf;
}

bool split_unit_open(struct split_unit *split, struct split_files *files, struct unit *skeleton)
{
    *split = (struct split_unit){.cache.with_locals = files->request->kind == INDEX_WITH_LOCALS};
    debug_file_init(&split->file, NULL, (struct debug_file_options){0});
    pthread_mutex_lock(&files->lock);
    if (!files->searched)
        find_packages(files);
    files->searched = true;
    pthread_mutex_unlock(&files->lock);

    for (size_t i = 0; i < files->packages.count; i++) {
        struct package *package = files->packages.items[i];
        if (view_package(&package->file, skeleton->id, &split->file) &&
            open_matching_unit(split, skeleton)) {
            package->used = true;
            return true;
        }
        forget_file(split);
    }
    return find_dwo(split, files, skeleton);
}

void split_unit_close(struct split_unit *split)
{
    unit_deinit(&split->unit);
    unit_cache_deinit(&split->cache);
    debug_file_deinit(&split->file);
    image_close(&split->image);
    search_log_deinit(&split->log);
}
