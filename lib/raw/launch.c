#include "lib/raw/launch.h"

#include <sys/prctl.h>

#include "lib/raw/confinement.h"
#include "lib/raw/installation.h"
#include "lib/raw/phrase.h"
#include "lib/raw/program.h"
#include "lib/raw/run_link.h"
#include "lib/raw/settings.h"
#include "lib/raw/system_call.h"

#define PRELOAD_PREFIX "LD_PRELOAD="
#define DROP_IN_PATH "bin/llvm-symbolizer-symd"

/* NULL in a process without MemorySanitizer. */
__attribute__((weak, visibility("default"))) void __msan_init(void);

enum {
    SCRIPT_DEPTH_MAX = 5,
    PATH_SIZE = 512, /* the stack may be small, so a program with a longer path is not looked at */
    /* A larger environment is passed on as it is, since its copy lies on the stack. */
    VARIABLES_MAX = 8192,
    ADDITIONS_SIZE_MAX = 48 * 1024,
    SYMBOLIZER_VARIABLE_COUNT = 6,
    ADDITIONS_MAX = SETTING_COUNT + SYMBOLIZER_VARIABLE_COUNT + 3,
};

/* mold binds a runtime's weak references to nothing, so no hook can answer it. The runtime starts
 * the symbolizer that its variable names. */
static const char symbolizer_variables[SYMBOLIZER_VARIABLE_COUNT][24] = {
    "ASAN_SYMBOLIZER_PATH=", "HWASAN_SYMBOLIZER_PATH=", "LSAN_SYMBOLIZER_PATH=",
    "MSAN_SYMBOLIZER_PATH=", "TSAN_SYMBOLIZER_PATH=",   "UBSAN_SYMBOLIZER_PATH="};

struct plan {
    bool adds_run, adds_filters, removes_preload, is_by_mold;
    const char *symbolizer; /* NULL unless it is to be added */
};

/* The loader goes by the last. */
static const char *preloads_of(char *const *environment)
{
    const char *list = "";
    for (; environment && *environment; environment++)
        list = phrase_after(*environment, PRELOAD_PREFIX) ?: list;
    return list;
}

/* The start of the preload's own item in the list, or NULL. */
static const char *find_preload(const char *list, const char *preload)
{
    for (const char *at = list, *rest; *at; at++)
        if ((at == list || at[-1] == ':' || at[-1] == ' ') && (rest = phrase_after(at, preload)) &&
            (!*rest || *rest == ':' || *rest == ' '))
            return at;
    return NULL;
}

bool launch_lists_preload(const char *list, const char *preload)
{
    return find_preload(list, preload);
}

/* An empty folder asks to be left alone, and another key is that of a run inside this one. */
static bool is_under_this_run(char *const *environment)
{
    const char *folder = settings_find(environment, settings_prefix(SETTING_RUN_FOLDER));
    const char *key = settings_find(environment, settings_prefix(SETTING_RUN_KEY));
    return run_mailbox && (!folder || *folder) &&
           (!key || phrase_equals(key, settings_get(SETTING_RUN_KEY) ?: ""));
}

static bool is_missing(char *const *environment, enum setting setting)
{
    return settings_get(setting) && !settings_find(environment, settings_prefix(setting));
}

static bool would_leave_run(char *const *environment, const char *preload)
{
    return is_missing(environment, SETTING_RUN_KEY) || is_missing(environment, SETTING_RUN) ||
           is_missing(environment, SETTING_RUN_FOLDER) ||
           !find_preload(preloads_of(environment), preload);
}

bool launch_needs_additions(char *const *environment, const char *preload)
{
    return is_under_this_run(environment) && run_mailbox->is_gate &&
           would_leave_run(environment, preload);
}

/* A run that is no gate lets such a program go, and must say so if it has a sanitizer. */
static void tell_if_not_followed(const struct launch *launch, int fd)
{
    if (run_mailbox->is_gate || !would_leave_run(launch->environment, launch->preload))
        return;
    const char *list = preloads_of(launch->environment);
    bool preloads_runtime = phrase_find(list, "san.so") || phrase_find(list, "libclang_rt.");
    run_link_tell_blind(preloads_runtime ? RUN_BLIND_OTHER_PRELOAD : RUN_BLIND_NOT_FOLLOWED,
                        launch->file, fd);
}

/* Only a regular file is opened, so no device is disturbed. */
static int open_program(int directory, const char *path, struct stat *status)
{
    if (system_stat(directory, path, status) < 0 || !S_ISREG(status->st_mode) ||
        !(status->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return -ENOENT;
    return *path ? system_open(directory, path, O_RDONLY)
                 : (int)SYSTEM_CALL(fcntl, directory, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static __attribute__((noinline)) int open_launched(const struct launch *launch, struct stat *status)
{
    if (!launch->searches_path || phrase_find(launch->file, "/"))
        return open_program(launch->directory, launch->file, status);
    char memory[PATH_SIZE];
    struct phrase path = phrase_over(memory, sizeof memory);
    int fd = -ENOENT;
    for (const char *list = settings_find(environ, "PATH=") ?: "/bin:/usr/bin";
         fd == -ENOENT && phrase_take_item(&list, ":", &path);) {
        phrase_add(&path, path.size ? "/" : "");
        phrase_add(&path, launch->file);
        fd = open_program(AT_FDCWD, path.text, status);
    }
    return fd;
}

static bool changes_identity(const struct stat *status)
{
    return ((status->st_mode & S_ISUID && status->st_uid != (uid_t)SYSTEM_CALL(getuid)) ||
            (status->st_mode & S_ISGID && status->st_gid != (gid_t)SYSTEM_CALL(getgid))) &&
           SYSTEM_CALL(prctl, PR_GET_NO_NEW_PRIVS) != 1;
}

/* Opening it is what the loader will do, but without the capabilities that the exec takes away. */
static bool can_load(const char *preload)
{
    return SYSTEM_CALL(faccessat, AT_FDCWD, preload, R_OK) == 0;
}

static bool is_anyone_in_reach(void)
{
    if (run_link_is_in_reach())
        return true;
    int connection = transport_connect(NULL, transport_deadline(0));
    system_close(connection);
    return connection >= 0;
}

/* RUN_BLIND_REASON_COUNT if there is no obstacle. */
static enum run_blind_reason find_obstacle(const struct launch *launch,
                                           const struct program *program, const struct stat *status)
{
    if (program->kind == PROGRAM_STATIC || program->kind == PROGRAM_FOREIGN)
        return program->kind == PROGRAM_STATIC ? RUN_BLIND_STATIC : RUN_BLIND_FOREIGN;
    if (changes_identity(status))
        return RUN_BLIND_SETUID;
    if (!can_load(launch->preload))
        return RUN_BLIND_NO_PRELOAD;
    return is_anyone_in_reach() ? RUN_BLIND_REASON_COUNT : RUN_BLIND_OUT_OF_REACH;
}

static __attribute__((noinline)) struct plan make_plan(const struct launch *launch)
{
    struct stat status = {0};
    struct program program = {0};
    int fd = open_launched(launch, &status);
    if (fd == -ENOENT)
        return (struct plan){.adds_run =
                                 launch_needs_additions(launch->environment, launch->preload) &&
                                 can_load(launch->preload)};
    for (int depth = 0; fd >= 0; depth++) {
        program_inspect(fd, &program);
        if (program.kind != PROGRAM_SCRIPT || depth == SCRIPT_DEPTH_MAX)
            break;
        system_close(fd);
        fd = open_program(AT_FDCWD, program.interpreter, &status);
    }
    enum run_blind_reason obstacle = find_obstacle(launch, &program, &status);
    if (obstacle != RUN_BLIND_REASON_COUNT)
        run_link_tell_blind(obstacle, launch->file, fd);
    else
        tell_if_not_followed(launch, fd);
    system_close(fd);

    /* A loader that refuses a preload says so on the program's stderr. */
    bool is_refused = obstacle == RUN_BLIND_FOREIGN || obstacle == RUN_BLIND_NO_PRELOAD;
    bool is_loaded = obstacle == RUN_BLIND_REASON_COUNT;
    return (struct plan){
        .is_by_mold = is_loaded && program.is_by_mold,
        .adds_run = is_loaded && launch_needs_additions(launch->environment, launch->preload),
        .removes_preload =
            is_refused && find_preload(preloads_of(launch->environment), launch->preload)};
}

/* The list of variables, and the memory of those that are new. */
struct environment {
    const char **entries;
    size_t count;
    struct phrase text;
};

static void add(struct environment *new, const char *a, const char *b, const char *c, const char *d)
{
    struct phrase *text = &new->text;
    new->entries[new->count++] = text->text;
    for (const char *const *part = (const char *[]){a, b, c, d, NULL}; *part; part++)
        phrase_add(text, *part);
    *text = phrase_over(text->text + text->size + 1, text->capacity - text->size - 1);
}

static void add_without_preload(struct environment *new, const char *entry, const char *preload)
{
    const char *list = phrase_after(entry, PRELOAD_PREFIX), *own = find_preload(list, preload);
    const char *rest = own + __builtin_strlen(preload);
    if (own == list && !*rest)
        return;
    char *copy = new->text.text;
    add(new, entry, NULL, NULL, NULL);
    char *gap = copy + (own - entry) - !*rest;
    struct phrase tail = phrase_over(gap, __builtin_strlen(rest) + 1);
    phrase_add(&tail, rest + !!*rest);
}

static void add_additions(struct environment *new, const struct launch *launch,
                          const struct plan *plan)
{
    char *const *given = launch->environment;
    new->entries[new->count++] = LAUNCH_MARK;
    const char *list = preloads_of(given);
    if (plan->adds_run && !find_preload(list, launch->preload))
        add(new, PRELOAD_PREFIX, list, *list ? ":" : "", launch->preload);
    for (enum setting setting = 0; plan->adds_run && setting < SETTING_RUNTIME_DIR; setting++)
        if (is_missing(given, setting))
            add(new, settings_prefix(setting), settings_get(setting), NULL, NULL);
    char filters[12];
    struct phrase count = phrase_over(filters, sizeof filters);
    phrase_add_number(&count, confinement_trusted_filters(), 10, 0);
    if (plan->adds_filters)
        add(new, settings_prefix(SETTING_FILTERS), filters, NULL, NULL);
    for (size_t i = 0; plan->symbolizer && i < SYMBOLIZER_VARIABLE_COUNT; i++)
        if (!settings_find(given, symbolizer_variables[i]))
            add(new, symbolizer_variables[i], plan->symbolizer, NULL, NULL);
}

static size_t size_of_additions(const struct launch *launch, const struct plan *plan)
{
    size_t size = ADDITIONS_MAX * 32 + __builtin_strlen(launch->preload) +
                  __builtin_strlen(preloads_of(launch->environment));
    for (enum setting setting = 0; setting < SETTING_RUNTIME_DIR; setting++)
        size += __builtin_strlen(settings_get(setting) ?: "");
    return size +
           (plan->symbolizer ? SYMBOLIZER_VARIABLE_COUNT * __builtin_strlen(plan->symbolizer) : 0);
}

static __attribute__((noinline)) int start_changed(const struct launch *launch, struct plan plan)
{
    char symbolizer[plan.is_by_mold ? PATH_MAX : 1];
    if (plan.is_by_mold && installation_find(DROP_IN_PATH, symbolizer))
        plan.symbolizer = symbolizer;
    size_t count = 0, size = size_of_additions(launch, &plan);
    while (launch->environment && launch->environment[count])
        count++;
    if (count > VARIABLES_MAX || size > ADDITIONS_SIZE_MAX) {
        if (plan.adds_run)
            run_link_tell_blind(RUN_BLIND_ENVIRONMENT, launch->file, -1);
        return launch->start(launch, launch->environment);
    }

    const char *entries[count + ADDITIONS_MAX];
    char memory[size];
    struct environment new = {entries, 0, phrase_over(memory, size)};
    const char *list = preloads_of(launch->environment);
    for (size_t i = 0; i < count; i++) {
        const char *entry = launch->environment[i];
        if (plan.removes_preload && phrase_after(entry, PRELOAD_PREFIX) == list)
            add_without_preload(&new, entry, launch->preload);
        else
            entries[new.count++] = entry;
    }
    if (plan.adds_run || plan.adds_filters || plan.symbolizer)
        add_additions(&new, launch, &plan);
    entries[new.count] = NULL;
    return launch->start(launch, (char *const *)entries);
}

/* The program will be under the same filter. A run has told it which filters to trust, and without
 * one it would trust all that it starts with. */
static struct plan plan_confined(const struct launch *launch)
{
    if (run_mailbox)
        run_link_tell_blind(RUN_BLIND_STARTS_CONFINED, launch->file, -1);
    return (struct plan){.adds_filters =
                             find_preload(preloads_of(launch->environment), launch->preload) &&
                             !settings_find(launch->environment, settings_prefix(SETTING_FILTERS))};
}

/* A bad pointer must get its EFAULT from the kernel. symd's own helpers are left alone. */
static bool is_for_run(const struct launch *launch)
{
    return run_mailbox && system_is_readable((uintptr_t)launch->file) &&
           (!launch->environment || system_is_readable((uintptr_t)launch->environment)) &&
           is_under_this_run(launch->environment) && !phrase_find(launch->file, "/libexec/symd/");
}

int launch_start(const struct launch *launch)
{
    struct plan plan = {0};
    if (system_calls_are_barred || (run_mailbox && confinement_look()))
        plan = plan_confined(launch);
    else if (is_for_run(launch))
        plan = make_plan(launch);
    if (plan.adds_run || plan.adds_filters || plan.removes_preload || plan.is_by_mold)
        return start_changed(launch, plan);
    return launch->start(launch, launch->environment);
}

void launch_hide_additions(void)
{
    char **mark = environ;
    while (mark && *mark && !phrase_equals(*mark, LAUNCH_MARK))
        mark++;
    if (!mark || !*mark)
        return;
    /* MSan starts later than the other runtimes, and may execute the program again as it does. */
    if (__msan_init)
        __msan_init();
    for (char **entry = mark; *entry; *entry++ = NULL)
        __builtin_memset(*entry, 0, __builtin_strlen(*entry)); /* for /proc/self/environ */
}
