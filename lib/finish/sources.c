#include "lib/finish/sources.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/report/plain_name.h"

enum {
    SOURCE_SIZE_MAX = 16 * 1024 * 1024,
    KEPT_FILES_MAX = 256,
    KEPT_BYTES_MAX = 64 * 1024 * 1024,
    PARENTS_MAX = 8,
};

/* Lists of suffixes, each with a space before and after it. */
static const char with_semicolons[] =
    " c cc cp cpp cxx c++ h hh hpp hxx h++ inc inl ipp tcc tpp txx def cppm ixx cu cuh m mm"
    " y yy l ll re rl rs zig d ";
static const char without_semicolons[] = " f for f77 f90 f95 f03 f08 s asm go pyx swift ";

static struct kept_file {
    struct file_stamp stamp;
    struct outline outline; /* empty if the file is past a limit */
} kept[KEPT_FILES_MAX];
static size_t kept_count, kept_bytes;
static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;

static bool has_suffix_in(const char *path, const char *suffixes)
{
    const char *dot = strrchr(file_base_name(path), '.');
    char word[16];
    return dot && snprintf(word, sizeof word, " %s ", dot + 1) < (int)sizeof word &&
           strcasestr(suffixes, word);
}

/* Tries a relative name in the folder, and in those above it. */
static bool find_from(struct span folder, const char *name, char path[PATH_MAX],
                      struct file_stamp *stamp)
{
    for (int i = 0; i <= PARENTS_MAX && !span_is_empty(folder); i++) {
        if (snprintf(path, PATH_MAX, "%.*s/%s", (int)span_size(folder), folder.at, name) <
                PATH_MAX &&
            (*stamp = file_stamp_at(path)).inode)
            return true;
        const char *slash = span_find_last(folder, "/");
        folder.end = slash ? slash : folder.at;
    }
    return false;
}

/* -ffile-prefix-map and UBSan leave relative names. Programs and their tests run from inside the
 * checkout, or from a build folder in it. */
static bool find_file(const struct report *report, const char *module, const char *name,
                      char path[PATH_MAX], struct file_stamp *stamp)
{
    if (*name == '/')
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX &&
               (*stamp = file_stamp_at(path)).inode;
    return find_from(span_between(module, file_base_name(module)), name, path, stamp) ||
           find_from(span_of(report->process.directory), name, path, stamp);
}

/* Without a module, it is the time of the newest. */
static uint64_t find_build_time(const struct report *report, int module, const char *path)
{
    uint64_t time = 0;
    for (size_t i = 0; i < report->module_count; i++)
        if ((module == REPORT_NO_MODULE || module == (int)i) &&
            report->modules[i].file.stamp.modified_ns > time)
            time = report->modules[i].file.stamp.modified_ns;
    return time ? time : file_stamp_at(path).modified_ns;
}

static void forget_files(void)
{
    while (kept_count)
        outline_deinit(&kept[--kept_count].outline);
    kept_bytes = 0;
}

/* NULL if the file cannot be read now. */
static struct outline *get_outline(const char *path, const struct file_stamp *stamp)
{
    for (size_t i = 0; i < kept_count; i++)
        if (file_stamp_equal(&kept[i].stamp, stamp))
            return &kept[i].outline;
    struct file_stamp opened;
    AUTO_CLOSE int fd = file_open_stamped(path, &opened);
    AUTO_BUFFER struct buffer text = {0};
    if (fd < 0 || !file_stamp_equal(&opened, stamp) ||
        file_read_all(fd, SOURCE_SIZE_MAX, &text) < 0)
        return NULL;
    struct outline outline = {0};
    int error = outline_read(&outline, buffer_span(&text), has_suffix_in(path, without_semicolons));
    if (error < 0)
        outline_deinit(&outline);
    if (error == -ENOMEM)
        return NULL;
    if (kept_count == KEPT_FILES_MAX || kept_bytes > KEPT_BYTES_MAX)
        forget_files();
    kept_bytes += outline_size(&outline);
    kept[kept_count] = (struct kept_file){*stamp, outline};
    return &kept[kept_count++].outline;
}

/* Finds the statement in a file that was edited after the build, by its distance from the start of
 * its function. */
static bool find_moved(struct outline *outline, const struct source_frame *position,
                       uint32_t variable, struct statement *statement)
{
    char plain[PLAIN_NAME_SIZE];
    const char *scope_end = strrchr(plain_name(position->function, plain), ':');
    const char *bare = scope_end ? scope_end + 1 : plain;
    uint64_t function = hash_bytes(bare, strlen(bare));
    uint32_t start = outline_find_function(outline, function);
    uint32_t line = position->line - position->function_line + start;
    struct statement found;
    if (!start || !outline_find(outline, line, position->column, variable, &found) ||
        found.function != function)
        return false;
    *statement = found;
    return true;
}

/* A stored report that gets its names later has no stamp of its module. It is usually of an older
 * release than the checkout, and must still join the bug of the newest one. */
static bool may_have_moved(const struct report *report, int module,
                           const struct source_frame *position)
{
    return module != REPORT_NO_MODULE && !report->modules[module].file.stamp.inode &&
           position->function && position->function_line;
}

enum source_state sources_find(const struct report *report, int module,
                               const struct source_frame *position, uint32_t variable,
                               struct statement *statement)
{
    const char *name = position->file;
    const char *built =
        module == REPORT_NO_MODULE ? report->process.program : report->modules[module].file.path;
    char path[PATH_MAX];
    struct file_stamp stamp;
    if (!has_suffix_in(name, with_semicolons) && !has_suffix_in(name, without_semicolons))
        return SOURCE_MISSING;
    /* The files of /proc claim to be empty, and some of them block. */
    if (!find_file(report, built, name, path, &stamp) || !stamp.size ||
        stamp.size > SOURCE_SIZE_MAX)
        return SOURCE_MISSING;
    bool is_newer = stamp.modified_ns > find_build_time(report, module, built);
    if (is_newer && !may_have_moved(report, module, position))
        return SOURCE_NEWER;
    pthread_mutex_lock(&kept_lock);
    struct outline *outline = get_outline(path, &stamp);
    bool is_found = false;
    if (outline && is_newer)
        is_found = find_moved(outline, position, variable, statement);
    else if (outline)
        is_found = outline_find(outline, position->line, position->column, variable, statement);
    pthread_mutex_unlock(&kept_lock);
    return is_found ? SOURCE_FOUND : SOURCE_MISSING;
}
