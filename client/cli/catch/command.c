/* symctl catch: points the kernel at the catcher, and back. See proto/catcher.h. */
#include "client/cli/common/command.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/file.h>

#include "lib/base/arena.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/span.h"
#include "proto/catcher.h"

#define OWN_PATTERN_START "|" CATCHER_LINK " "
/* Followed by a setting's name: what `on` gave the kernel. It is there until `off`. */
#define CATCH_OWN CATCH_DIR "/own-"

enum {
    PATTERN_SIZE_MAX = 127,
    /* The kernel drops the crashes past so many at once. At 0 it would not wait for the catcher. */
    PIPE_LIMIT_MIN = 1024,
};

/* In the order in which they are changed: privileged processes dump only into the catcher. */
enum setting_number {
    PIPE_LIMIT,
    PATTERN,
    SUID_DUMPABLE,
    SETTING_COUNT,
};

struct setting {
    const char *folder, *name;
    const char *present, *earlier, *own; /* the last two are NULL if they are not saved */
};

struct kernel {
    struct setting settings[SETTING_COUNT];
    struct arena arena;
};

static const char help[] =
    "Have the kernel hand every crash on this machine to symd, or stop that. Only root can."
    "\vWhatever took cores before still gets them. The unit symd-catch.service turns it on at "
    "boot.\n\nExamples:\n"
    "  sudo symctl catch on\n"
    "  sudo symctl groups --all-users";

static const char *kernel_path(struct arena *arena, const struct setting *setting)
{
    return arena_printf(arena, "/proc/sys/%s/%s", setting->folder, setting->name);
}

static const char *saved_path(struct arena *arena, const char *start, const struct setting *setting)
{
    return arena_printf(arena, "%s%s", start, setting->name);
}

static int write_value(struct arena *arena, const char *path, const char *value)
{
    const char *line = arena_printf(arena, "%s\n", value);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    int error = fd < 0 ? negative_errno() : file_write_all(fd, line, strlen(line));
    return error < 0 ? log_error(error, "cannot write %s", path) : 0;
}

/* A catcher may be reading the file just then. */
static int save_value(struct arena *arena, const char *path, const char *value)
{
    const char *line = arena_printf(arena, "%s\n", value);
    return file_publish(path, line, strlen(line));
}

static int read_settings(struct kernel *kernel)
{
    struct arena *arena = &kernel->arena;
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        struct setting *setting = &kernel->settings[i];
        int error = file_load_line(arena, kernel_path(arena, setting), &setting->present);
        if (error < 0)
            return log_error(error, "cannot read %s", kernel_path(arena, setting));
        file_load_line(arena, saved_path(arena, CATCH_EARLIER, setting), &setting->earlier);
        file_load_line(arena, saved_path(arena, CATCH_OWN, setting), &setting->own);
    }
    return 0;
}

static bool is_own_pattern(const char *value)
{
    return text_starts(value, OWN_PATTERN_START);
}

static bool is_as_left(const struct setting *setting)
{
    return is_own_pattern(setting->present) ||
           (setting->own && strcmp(setting->present, setting->own) == 0);
}

/* What the setting would be without symd. If the saved pattern is lost, that is the kernel's own.
 */
static const char *value_without_symd(const struct setting *setting)
{
    if (is_as_left(setting) && setting->earlier)
        return setting->earlier;
    return is_own_pattern(setting->present) ? "core" : setting->present;
}

static const char *make_pattern(struct arena *arena, const char *earlier)
{
    AUTO_BUFFER struct buffer letters = {0};
    buffer_add_text(&letters, CATCHER_SPECIFIERS);
    for (const char *at = earlier; (at = strchr(at, '%')) && at[1]; at += 2)
        if (isalpha((unsigned char)at[1]) && !strchr(buffer_text(&letters), at[1]))
            buffer_add_char(&letters, at[1]);
    const char *pattern = "|" CATCHER_LINK;
    for (const char *letter = buffer_text(&letters); *letter; letter++)
        pattern = arena_printf(arena, "%s %c%%%c", pattern, *letter, *letter);
    return pattern;
}

/* Each report is made as its owner, so each user must be able to run symd's programs. */
static void warn_if_private(struct arena *arena, const char *program)
{
    for (const char *end = program + 1; (end = strchr(end, '/')); end++) {
        const char *folder = arena_copy_text(arena, program, (size_t)(end - program));
        struct stat status;
        if (stat(folder, &status) == 0 && !(status.st_mode & S_IXOTH))
            log_message("users who may not enter %s will get no reports: install symd elsewhere",
                        folder);
    }
}

static int link_catcher(struct arena *arena)
{
    AUTO_BUFFER struct buffer program = {0};
    int error = file_find_installed(CATCHER_PROGRAM, &program);
    if (error < 0)
        return log_error(error, "cannot find " CATCHER_PROGRAM " beside this program");
    warn_if_private(arena, buffer_text(&program));
    unlink(CATCH_DIR "/new");
    if (symlink(buffer_text(&program), CATCH_DIR "/new") < 0 ||
        rename(CATCH_DIR "/new", CATCHER_LINK) < 0)
        return log_error(negative_errno(), "cannot make " CATCHER_LINK);
    return 0;
}

static int change(struct arena *arena, struct setting *setting, const char *value)
{
    const char *earlier = value_without_symd(setting);
    int error = save_value(arena, saved_path(arena, CATCH_EARLIER, setting), earlier);
    if (error == 0)
        error = save_value(arena, saved_path(arena, CATCH_OWN, setting), value);
    if (error == 0)
        error = write_value(arena, kernel_path(arena, setting), value);
    return error;
}

/* The earlier values stay saved, for the catchers that are at work. */
static int turn_off(struct kernel *kernel)
{
    struct arena *arena = &kernel->arena;
    for (size_t i = SETTING_COUNT; i--;) {
        const struct setting *setting = &kernel->settings[i];
        if (is_as_left(setting)) {
            int error =
                write_value(arena, kernel_path(arena, setting), value_without_symd(setting));
            if (error < 0)
                return error;
        } else if (setting->own && strcmp(setting->present, setting->earlier ?: "") != 0) {
            log_message("%s.%s has been changed since `symctl catch on`, and stays as it is",
                        setting->folder, setting->name);
        }
        unlink(saved_path(arena, CATCH_OWN, setting));
    }
    return 0;
}

static int turn_on(struct kernel *kernel)
{
    struct arena *arena = &kernel->arena;
    const char *pattern = value_without_symd(&kernel->settings[PATTERN]);
    const char *limit = value_without_symd(&kernel->settings[PIPE_LIMIT]);
    if (strtoul(limit, NULL, 10) < PIPE_LIMIT_MIN)
        limit = arena_printf(arena, "%d", PIPE_LIMIT_MIN);
    const char *values[] = {
        [PIPE_LIMIT] = limit, [PATTERN] = make_pattern(arena, pattern), [SUID_DUMPABLE] = "2"};
    if (*pattern == '@' || strlen(values[PATTERN]) > PATTERN_SIZE_MAX)
        return log_failure(
            -EINVAL,
            "symd cannot pass cores on to '%s': make kernel.core_pattern a file or a "
            "program first",
            pattern);
    int error = link_catcher(arena);
    for (size_t i = 0; i < SETTING_COUNT && error == 0; i++)
        error = change(arena, &kernel->settings[i], values[i]);
    if (error < 0 && read_settings(kernel) == 0)
        turn_off(kernel);
    return error;
}

static int print_status(struct kernel *kernel)
{
    const struct setting *pattern = &kernel->settings[PATTERN];
    bool is_on = is_own_pattern(pattern->present);
    AUTO_BUFFER struct buffer taker = {0};
    escape_text(&taker, ESCAPE_LINE, value_without_symd(pattern));
    printf("catching is %s\ncores go to %s\n", is_on ? "on" : "off", buffer_text(&taker));
    if (is_on && access(CATCHER_LINK, F_OK) < 0)
        return log_error(negative_errno(), "every crash and core is lost until `symctl catch on` "
                                           "or `off` is run: cannot find " CATCHER_LINK);
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &kernel->settings[i];
        if (setting->own && !is_as_left(setting))
            log_message("%s.%s has been changed since `symctl catch on`: run that again",
                        setting->folder, setting->name);
    }
    return 0;
}

/* Returns a descriptor that keeps other commands out. No user can open the file to hold it. */
static int lock_settings(void)
{
    if (geteuid() != 0)
        return log_failure(-EPERM, "only root can change where the kernel sends crashes: use sudo");
    umask(022);
    if (mkdir(CATCH_DIR, 0755) < 0 && errno != EEXIST)
        return log_error(negative_errno(), "cannot make " CATCH_DIR);
    AUTO_CLOSE int lock = open(CATCH_DIR "/lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return log_error(negative_errno(), "cannot lock " CATCH_DIR);
    return take_fd(&lock);
}

static const struct action {
    const char *name;
    int (*run)(struct kernel *kernel);
    bool changes_settings;
} actions[] = {{"on", turn_on, true}, {"off", turn_off, true}, {"status", print_status, false}};

static int run(const struct action *action)
{
    AUTO_CLOSE int lock = -1;
    if (action->changes_settings && (lock = lock_settings()) < 0)
        return lock;
    struct kernel kernel = {
        .settings = {[PIPE_LIMIT] = {.folder = "kernel", .name = "core_pipe_limit"},
                     [PATTERN] = {.folder = "kernel", .name = "core_pattern"},
                     [SUID_DUMPABLE] = {.folder = "fs", .name = "suid_dumpable"}}};
    int error = read_settings(&kernel);
    if (error == 0)
        error = action->run(&kernel);
    arena_deinit(&kernel.arena);
    return error;
}

int command_catch(int argc, char **argv)
{
    const char *name = "";
    struct command_line line = {"on|off|status", help, .operands = {&name},
                                .missing = "say on, off or status"};
    command_line_parse(&line, argc, argv);
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (strcmp(actions[i].name, name) == 0)
            return run(&actions[i]) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    command_line_fail("'%s' is not on, off or status", name);
}
