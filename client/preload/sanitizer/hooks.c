#include "client/preload/sanitizer/hooks.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include "client/preload/sanitizer/ask.h"
#include "client/preload/sanitizer/decide.h"
#include "client/preload/sanitizer/reported.h"
#include "client/preload/sanitizer/runtime.h"
#include "client/preload/sanitizer/transcript.h"
#include "client/shim/phrase.h"
#include "client/shim/system_call.h"
#include "proto/places.h"

enum {
    MAIN,
    SEPARATE_UNDEFINED, /* gcc's libubsan beside another sanitizer */
    RUNTIME_COUNT,
};

enum {
    LOCK_PAUSE_NS = 200 * 1000,
    LOG_DESCRIPTOR_MAX = 4096, /* how far a range that is being closed is searched */
};

/* How to answer a question in a run. */
enum plan {
    PLAN_NAMES,
    PLAN_NAMES_OR_PLACEHOLDER, /* the second if the daemon fails */
    PLAN_READY_NAMES,          /* a placeholder also if there is no index yet */
    PLAN_PLACEHOLDER,
};

static struct runtime runtimes[RUNTIME_COUNT];
static enum defer_mode mode;
static unsigned query_flags;
static bool in_run, gets_printed_text, undefined_has_started;
static long own_pid; /* not that of a vfork child, which must leave the state alone */
static long dying_pid, exiting_pid, lock_owner;

/* A fatal report is planned once, and its log stays held. */
static struct last_plan {
    long pid;
    enum plan plan;
    enum audience audience;
} last_plan;

/* False if this thread has the lock already: a signal, or the runtime's death, has interrupted it.
 * A lock whose thread a fork has left behind is taken over. */
static bool lock(void)
{
    long self = SYSTEM_CALL(gettid), owner = 0;
    while (!__atomic_compare_exchange_n(&lock_owner, &owner, self, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED)) {
        if (owner == self)
            return false;
        long pid = SYSTEM_CALL(getpid);
        if (SYSTEM_CALL(tgkill, pid, owner, 0) != -ESRCH) {
            SYSTEM_CALL(ppoll, NULL, 0, (&(struct kernel_time){0, LOCK_PAUSE_NS}));
            owner = 0;
        }
    }
    return true;
}

static void unlock(void)
{
    __atomic_store_n(&lock_owner, 0, __ATOMIC_RELEASE);
}

static bool holds(const struct runtime *runtime, uintptr_t address)
{
    return address >= runtime->start && address < runtime->end;
}

/* Returns the name of the runtime's module. */
static const char *locate(struct runtime *runtime, uintptr_t address)
{
    struct loaded_module module;
    if (!module_find(address, &module))
        return "";
    runtime->start = module.wire.start;
    runtime->end = module.wire.end;
    /* clang's are in the program, or are called libclang_rt. */
    const char *name = module.link_map->l_name;
    for (const char *at = name; *at; at++)
        name = *at == '/' ? at + 1 : name;
    runtime->is_gcc = *name && !phrase_after(name, "libclang_rt.");
    return module.link_map->l_name;
}

/* A runtime that came with a library loaded later is unknown, and so is not captured. */
static struct runtime *runtime_at(uintptr_t caller)
{
    static struct runtime unknown;
    for (struct runtime *runtime = runtimes; runtime < runtimes + RUNTIME_COUNT; runtime++)
        if (holds(runtime, caller))
            return runtime;
    if (!holds(&unknown, caller)) {
        locate(&unknown, caller);
        options_read(&unknown.options, false, true);
        unknown.options.prints_undefined_summary = !unknown.is_gcc && !unknown.options.no_summary;
    }
    return &unknown;
}

static bool put_placeholder(const struct question *question, char *out, size_t capacity)
{
    struct phrase answer = phrase_over(out, capacity);
    bool is_code = question->kind == WIRE_QUERY_CODE;
    phrase_add(&answer, is_code ? PLACEHOLDER_CODE : PLACEHOLDER_DATA);
    phrase_add_number(&answer, question->module->loaded.wire.bias + question->offset, 16, 0);
    phrase_add(&answer, is_code ? "\n??:0:0\n\n" : "\n0 0\n??:0\n\n");
    return !answer.cut;
}

static bool is_exiting(void)
{
    return exiting_pid && exiting_pid == SYSTEM_CALL(getpid);
}

static enum plan make_plan(struct runtime *runtime, enum line_kind landmark)
{
    bool checks_leaks = is_exiting() && mode != DEFER_ALWAYS && landmark != LINE_ERROR;
    if (checks_leaks || *runtime->options.log_path || !decide_may_defer(runtime, mode, landmark))
        return PLAN_NAMES;
    if (mode == DEFER_NEVER || (mode == DEFER_AUTO && runtime->options.has_own_layout))
        return PLAN_NAMES_OR_PLACEHOLDER;
    if (mode == DEFER_ALWAYS || capture_audience() != AUDIENCE_READER)
        return PLAN_PLACEHOLDER;
    return decide_reader_needs_names(runtime) ? PLAN_NAMES_OR_PLACEHOLDER : PLAN_READY_NAMES;
}

static bool follow_plan(struct runtime *runtime, enum plan plan, struct question *question,
                        char *out, size_t capacity)
{
    if (!capture_describe(runtime, question->module))
        plan = PLAN_NAMES;
    if (plan == PLAN_READY_NAMES)
        question->flags |= WIRE_QUERY_NO_WAIT;
    if (plan != PLAN_PLACEHOLDER && ask_daemon(question, out, capacity)) {
        capture_describe(runtime, question->module); /* its stamp may be new */
        return true;
    }
    capture_pass_file(runtime, question->module);
    return plan != PLAN_NAMES && put_placeholder(question, out, capacity);
}

/* gcc's runtime can be linked into the program too. If that is stripped, nothing of it is found. */
static unsigned manner_of(const struct runtime *runtime)
{
    return runtime->is_gcc || !calls.sanitizer_set_report_path ? WIRE_QUERY_AS_GCC
                                                               : WIRE_QUERY_AS_CLANG;
}

static bool answer(struct runtime *runtime, struct question *question, char *out, size_t capacity)
{
    question->flags |= manner_of(runtime);
    bool is_dying = runtime == &runtimes[MAIN] && decide_is_dying(runtime);
    question->is_in_fatal_report = is_dying;
    if (is_dying && last_plan.pid == SYSTEM_CALL(getpid))
        return follow_plan(runtime, last_plan.plan, question, out, capacity);
    if (runtime->log_number && mode != DEFER_ALWAYS && ask_is_remembered(question))
        return follow_plan(runtime, PLAN_NAMES, question, out, capacity);
    if (decide_is_dying(runtime) || is_exiting())
        ask_keep_connection();
    if (!runtime->log_number || !capture_is_collected()) {
        /* A race or a leak is symbolized before its first line, so the log is not needed yet. */
        if (calls.tsan_init || is_exiting())
            capture_stop_if_cut_off(runtime);
        return ask_daemon(question, out, capacity);
    }
    enum line_kind landmark;
    int log = capture_hold_log(runtime, &landmark);
    enum plan plan = make_plan(runtime, landmark);
    bool answered = follow_plan(runtime, plan, question, out, capacity);
    if (is_dying && landmark == LINE_ERROR)
        last_plan = (struct last_plan){SYSTEM_CALL(getpid), plan, capture_audience()};
    else
        capture_release_log(log);
    return answered;
}

static bool symbolize(uintptr_t caller, enum wire_query_kind kind, const char *module,
                      uint64_t offset, char *out, size_t capacity)
{
    if (!lock())
        return false;
    struct runtime *runtime = runtime_at(caller);
    struct question question = {modules_find(module), kind, query_flags, .offset = offset};
    bool answered = question.module && answer(runtime, &question, out, capacity);
    unlock();
    return answered;
}

static void set_query_flag(enum wire_query_flag flag, bool on)
{
    query_flags = on ? query_flags | flag : query_flags & ~(unsigned)flag;
}

static void take_text(struct runtime *runtime, const char *text)
{
    if (last_plan.pid && last_plan.pid == own_pid && last_plan.audience != AUDIENCE_READER &&
        runtime == runtimes)
        return;
    if (!capture_is_in_use(runtime))
        transcript_add(text, &runtime->options, capture_is_shown(runtime));
    else if (capture_describe(runtime, NULL) && capture_audience() != AUDIENCE_NOBODY)
        capture_echo(runtime, 0);
}

static void on_print(uintptr_t caller, const char *text)
{
    if (!lock())
        return;
    gets_printed_text = true;
    take_text(runtime_at(caller), text);
    unlock();
}

static void on_asan_report(const char *text)
{
    if (!lock())
        return;
    if (!gets_printed_text)
        take_text(&runtimes[MAIN], text);
    transcript_finish();
    unlock();
}

/* gcc's libubsan starts up at its first finding, and then resets the first runtime's path. */
static void on_undefined_report(uintptr_t caller)
{
    if (!lock())
        return;
    bool has_reset = runtime_at(caller)->is_gcc && !undefined_has_started;
    for (int i = RUNTIME_COUNT - 1; i >= 0 && has_reset; i--) {
        capture_stop_if_cut_off(&runtimes[i]);
        if (runtimes[i].log_number && !*runtimes[i].options.log_path)
            capture_start(&runtimes[i]);
    }
    undefined_has_started = true;
    unlock();
}

const struct hooks hooks = {symbolize, set_query_flag, on_print, on_undefined_report};

/* Passes on all that was printed. Returns whether symd has a report from this process. It calls
 * nothing in the runtime, which can be dying with its output locked. */
static bool flush(void)
{
    if (!lock())
        return false;
    transcript_finish();
    bool has_report = transcript_has_submitted();
    for (struct runtime *runtime = runtimes; runtime < runtimes + RUNTIME_COUNT; runtime++) {
        if (capture_has_text(runtime)) {
            capture_describe(runtime, NULL);
            capture_echo(runtime, ECHO_ALL);
            has_report = true;
        }
    }
    unlock();
    return has_report;
}

static void on_death(void)
{
    dying_pid = SYSTEM_CALL(getpid);
    flush();
}

bool sanitizer_has_reported(void)
{
    return own_pid && flush() &&
           (dying_pid == SYSTEM_CALL(getpid) || decide_is_dying(&runtimes[MAIN]));
}

static bool is_own_process(void)
{
    return own_pid && own_pid == SYSTEM_CALL(getpid);
}

void hooks_before_exit(void)
{
    if (is_own_process())
        flush();
}

/* The leak check comes after this, and can have many thousand questions. */
__attribute__((destructor)) static void stop(void)
{
    hooks_before_exit();
    if (is_own_process())
        exiting_pid = own_pid;
}

/* In a position-independent program, clang's leak check comes before any library's destructor. */
void hooks_before_finalize(uintptr_t address)
{
    if (holds(&runtimes[MAIN], address))
        stop();
}

/* A runtime that lost its descriptor would write into whatever got the number next. */
void hooks_before_close(unsigned first, unsigned last)
{
    if (!in_run)
        return;
    for (struct runtime *runtime = runtimes; runtime < runtimes + RUNTIME_COUNT; runtime++) {
        bool loses_stderr = first <= STDERR_FILENO && last >= STDERR_FILENO;
        if (loses_stderr && capture_has_text(runtime) && is_own_process() && lock()) {
            capture_echo(runtime, ECHO_ALL);
            unlock();
        }
        for (unsigned fd = first; fd <= last && fd - first < LOG_DESCRIPTOR_MAX; fd++) {
            if (capture_owns(runtime, (int)fd) && is_own_process() && lock()) {
                capture_echo(runtime, ECHO_ALL);
                capture_start(runtime);
                unlock();
            }
        }
    }
}

/* A runtime that cannot open its log dies. A child of a bare clone, as sandboxes make, cannot be
 * told from one of vfork, whose parent therefore goes back to stderr too. */
void hooks_before_confinement(void)
{
    if (!in_run || !lock())
        return;
    for (struct runtime *runtime = runtimes; runtime < runtimes + RUNTIME_COUNT; runtime++) {
        capture_echo(runtime, ECHO_ALL);
        capture_stop(runtime);
    }
    unlock();
}

void hooks_before_open(void)
{
    if (capture_lacks_descriptors(&runtimes[MAIN]) ||
        capture_lacks_descriptors(&runtimes[SEPARATE_UNDEFINED]))
        hooks_before_confinement();
}

void hooks_before_limit(pid_t pid, int resource, uintptr_t soft, size_t size)
{
    if (!in_run || (pid && pid != SYSTEM_CALL(getpid)) || !system_is_readable(soft) ||
        !system_is_readable(soft + size - 1))
        return;
    uint64_t limit = size == sizeof limit ? *(const uint64_t *)soft : *(const uint32_t *)soft;
    if (capture_is_hindered_by(resource, limit))
        hooks_before_confinement();
}

static void after_fork(void)
{
    own_pid = SYSTEM_CALL(getpid);
    for (struct runtime *runtime = runtimes; runtime < runtimes + RUNTIME_COUNT; runtime++)
        capture_after_fork(runtime);
}

static void find_separate_undefined(struct runtime *runtime, uintptr_t inside)
{
    void *library = dlopen(locate(runtime, inside), RTLD_LAZY | RTLD_NOLOAD);
    if (!library || !runtime->is_gcc) {
        *runtime = (struct runtime){0};
        return;
    }
    runtime->set_report_path = dlsym(library, "__sanitizer_set_report_path");
    runtime->get_report_path = dlsym(library, "__sanitizer_get_report_path");
    void (*set_death_callback)(void (*)(void)) = dlsym(library, "__sanitizer_set_death_callback");
    set_death_callback(on_death);
    options_read(&runtime->options, false, true);
}

static void find_runtimes(bool is_static_gcc)
{
    struct runtime *first = &runtimes[MAIN];
    locate(first, (uintptr_t)calls.sanitizer_set_report_path);
    first->set_report_path = calls.sanitizer_set_report_path;
    first->get_report_path = calls.sanitizer_get_report_path;
    uintptr_t undefined = (uintptr_t)calls.ubsan_get_current_report_data;
    if (undefined && !holds(first, undefined))
        find_separate_undefined(&runtimes[SEPARATE_UNDEFINED], undefined);
    first->is_gcc |= is_static_gcc || runtimes[SEPARATE_UNDEFINED].is_gcc;
    options_read(&first->options, true, !runtimes[SEPARATE_UNDEFINED].set_report_path);
    first->options.prints_undefined_summary = !first->is_gcc && !first->options.no_summary;
}

/* With -static-libubsan alone, the program's copy hides the log of gcc's libasan. */
static bool is_log_hidden(void)
{
    return calls.asan_report_present &&
           !holds(&runtimes[MAIN], (uintptr_t)calls.asan_report_present);
}

/* MSan, and a runtime that is preloaded into a plain program, would start later and reset the path.
 */
static void start_runtime(void)
{
    void (*init)(void) = calls.asan_init ?: calls.tsan_init;
    if (calls.msan_init)
        calls.msan_init();
    else if (init && !runtime_starts_early())
        init();
}

__attribute__((constructor(101))) static void start(void)
{
    if (own_pid || (&symd_preloaded_hooks_1 && symd_preloaded_hooks_1 != &hooks))
        return;
    capture_read_environment();
    int saved = errno;
    bool is_static_gcc = runtime_find_unexported();
    errno = saved;
    if (!calls.sanitizer_set_report_path || !calls.sanitizer_set_death_callback)
        return;
    start_runtime();
    modules_start();
    find_runtimes(is_static_gcc);
    mode = options_defer_mode();
    own_pid = SYSTEM_CALL(getpid);
    pthread_atfork(NULL, NULL, after_fork);
    calls.sanitizer_set_death_callback(on_death);
    if (calls.asan_set_error_report_callback)
        calls.asan_set_error_report_callback(on_asan_report);
    if (calls.tsan_init && !calls.tsan_default_options)
        capture_probe_log_path(&runtimes[MAIN]);
    in_run = !is_log_hidden() && capture_join(&runtimes[MAIN].options);
    for (struct runtime *runtime = runtimes; runtime < runtimes + RUNTIME_COUNT; runtime++)
        if (in_run && runtime->set_report_path && !runtime->options.log_unknown)
            capture_start(runtime);
    errno = saved;
}

void hooks_start_early(void)
{
    if (own_pid)
        return;
    capture_read_environment();
    if (runtime_starts_early())
        start();
}
