#include "daemon/indexer/elf/search.h"

#include <elfutils/libdwelf.h>
#include <isa-l/crc.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/index/varint.h"

#define SYSTEM_DEBUG_ROOT "/usr/lib/debug"

enum {
    CRC_STEP = 2 << 20,
    /* A larger file is taken on its build-id, if it has the module's, and is not read through. */
    CRC_ALWAYS_UP_TO = 8 << 20,
};

/* What a separate debug file must match. */
struct debug_link {
    const struct image *module;
    bool check_crc;
    bool accept_symbols;
    GElf_Word crc;
    size_t symbols_step; /* 1 + the log's first match that had no DWARF, or 0 */
};

void search_log_deinit(struct search_log *log)
{
    free(log->steps.items);
    arena_deinit(&log->arena);
    *log = (struct search_log){0};
}

int search_directory_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) : 0;
}

static void examine(struct search *search, struct index_search *step)
{
    /* Stamped before it is read, so that a change in between makes the index stale. */
    step->stamp = file_stamp_at(step->path);
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, step->path, 0);
    struct image candidate = {0};
    if (fd == -ENOENT || fd == -ENOTDIR) {
        step->outcome = SEARCH_MISSING;
        return;
    }
    /* These say nothing about the file. With no stamp, the next user of the index tries again. */
    if (fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM || fd == -EIO || fd == -ESTALE)
        step->stamp = (struct file_stamp){0};
    if (fd == -ENODEV || fd == -EISDIR)
        step->detail = "it is not a regular file";
    else if (fd < 0)
        step->detail = strerrordesc_np(-fd);
    else
        step->detail = image_open(&candidate, fd) ?: search->check(search, &candidate);
    step->outcome = step->detail ? SEARCH_REJECTED : SEARCH_USED;
    if (step->detail) {
        image_close(&candidate);
    } else {
        search->found = candidate;
        search->found_path = step->path;
    }
}

void search_try(struct search *search, const char *format, ...)
{
    if (search->found.elf)
        return;
    AUTO_BUFFER struct buffer text = {0};
    BUFFER_ADD_FORMATTED(&text, format);
    const char *path = memory_text_of(&text);
    struct search_log *log = search->log;
    for (size_t i = 0; i < log->steps.count; i++)
        if (log->steps.items[i].what == search->what && strcmp(log->steps.items[i].path, path) == 0)
            return;
    struct index_search step = {.what = search->what,
                                .path = memory_keep_text(&log->arena, path),
                                .wanted = search->wanted};
    examine(search, &step);
    *VECTOR_ADD(log->steps) = step;
}

static void try_build_id(struct search *search, const struct build_request *request)
{
    char digits[BUILD_ID_TEXT_SIZE];
    hex_encode(search->wanted.bytes, search->wanted.size, digits);
    for (size_t i = 0; search->wanted.size && i < request->debug_root_count; i++)
        search_try(search, "%s/.build-id/%.2s/%s.debug", request->debug_roots[i], digits,
                   digits + 2);
}

static uint32_t crc_of(struct bytes bytes)
{
    uint32_t crc = 0;
    struct cursor cursor = cursor_over(bytes);
    for (size_t left; (left = cursor_left(&cursor));) {
        struct bytes step = cursor_bytes(&cursor, left < CRC_STEP ? left : CRC_STEP);
        crc = crc32_gzip_refl(crc, step.data, step.size);
        if (step.size == CRC_STEP)
            memory_release(step.data, cursor.at);
    }
    return crc;
}

static const char *check_debug_file(struct search *search, struct image *candidate)
{
    struct debug_link *link = search->context;
    const struct build_id *id = &link->module->build_id;
    bool compare_ids = !link->check_crc || (id->size && candidate->build_id.size);
    if (candidate->damaged)
        return "it is truncated or damaged";
    if (compare_ids && !build_id_equal(id, &candidate->build_id))
        return "its build-id differs, so it is from another build";
    bool needs_crc = !compare_ids || candidate->bytes.size <= CRC_ALWAYS_UP_TO;
    if (link->check_crc && needs_crc && crc_of(candidate->bytes) != link->crc)
        return "its CRC differs, so it is from another build";
    if (link->accept_symbols || image_has_dwarf(candidate))
        return NULL;
    if (!link->symbols_step && image_find_section(candidate, ".symtab").size)
        link->symbols_step = search->log->steps.count + 1;
    return "it has no DWARF";
}

static void try_debug_link(struct search *search, const struct build_request *request,
                           const char *directory, int length, const char *name)
{
    if (directory[0] != '/')
        return;
    search_try(search, "%.*s/%s", length, directory, name);
    search_try(search, "%.*s/.debug/%s", length, directory, name);
    for (size_t i = 0; i < request->debug_root_count; i++)
        search_try(search, "%s%.*s/%s", request->debug_roots[i], length, directory, name);
}

const char *search_debug_file(const struct build_request *request, struct image *module,
                              struct search_log *log, struct image *found)
{
    struct debug_link link = {.module = module};
    struct search search = {.log = log,
                            .what = "build-id",
                            .wanted = module->build_id,
                            .check = check_debug_file,
                            .context = &link};
    try_build_id(&search, request);

    const char *name = dwelf_elf_gnu_debuglink(module->elf, &link.crc);
    if (name) {
        search.what = "debug link";
        search.wanted = (struct build_id){0};
        link.check_crc = true;
        try_debug_link(&search, request, request->directory, (int)strlen(request->directory), name);
        try_debug_link(&search, request, request->real_path,
                       search_directory_length(request->real_path), name);
    }
    if (!search.found.elf && link.symbols_step) {
        struct index_search *step = &log->steps.items[link.symbols_step - 1];
        link.check_crc = !step->wanted.size;
        link.accept_symbols = true;
        examine(&search, step);
    }
    *found = search.found;
    return search.found_path;
}

/* Reads .gnu_debugaltlink, or .debug_sup of DWARF 5. Returns the file name, or NULL. */
static const char *read_alternate_link(struct image *image, struct build_id *id)
{
    struct cursor link = image_cursor(image, image_find_section(image, ".gnu_debugaltlink"));
    bool is_standard = !cursor_left(&link);
    if (is_standard) {
        link = image_cursor(image, image_find_section(image, ".debug_sup"));
        cursor_bytes(&link, 3); /* the version, and whether this is the shared file */
    }
    const char *name = cursor_string(&link);
    struct bytes bytes = cursor_bytes(&link, is_standard ? cursor_uleb(&link) : cursor_left(&link));
    if (link.failed || !bytes.size || bytes.size > BUILD_ID_MAX)
        return NULL;
    id->size = (uint8_t)bytes.size;
    memcpy(id->bytes, bytes.data, bytes.size);
    return name;
}

static const char *check_alternate_file(struct search *search, struct image *candidate)
{
    struct build_id id = candidate->build_id;
    const char *name = id.size ? NULL : read_alternate_link(candidate, &id);
    if (candidate->damaged)
        return "it is truncated or damaged";
    if (!build_id_equal(&id, &search->wanted) || (name && *name))
        return "its build-id differs, so it is from another build";
    return NULL;
}

const char *search_alternate_file(const struct build_request *request, struct image *owner,
                                  const char *owner_path, struct search_log *log,
                                  struct image *found)
{
    struct search search = {.log = log, .what = "dwz file", .check = check_alternate_file};
    const char *name = read_alternate_link(owner, &search.wanted);
    if (!name || !*name)
        return NULL;
    if (name[0] == '/') {
        search_try(&search, "%s", name);
    } else if (owner_path[0]) {
        /* Files under .build-id are often links, and the name is relative to their target. */
        AUTO_FREE char *target = realpath(owner_path, NULL);
        if (target)
            search_try(&search, "%.*s/%s", search_directory_length(target), target, name);
        search_try(&search, "%.*s/%s", search_directory_length(owner_path), owner_path, name);
    }
    try_build_id(&search, request);
    if (strncmp(name, SYSTEM_DEBUG_ROOT "/", sizeof SYSTEM_DEBUG_ROOT) == 0)
        for (size_t i = 0; i < request->debug_root_count; i++)
            search_try(&search, "%s/%s", request->debug_roots[i], name + sizeof SYSTEM_DEBUG_ROOT);
    *found = search.found;
    return found->elf ? NULL : file_base_name(name);
}
