#include "client/preload/crash/other_threads.h"

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "client/shim/stacks.h"
#include "client/shim/symd.h"
#include "lib/raw/freeze.h"

enum {
    RECENT_MUTEXES = 16,
    LINKS_OF_ONE_THREAD = 3,
};

static bool read_own(void *context, uint64_t address, void *out, size_t size)
{
    (void)context;
    if (!system_is_readable((uintptr_t)address) ||
        !system_is_readable((uintptr_t)address + size - 1))
        return false;
    __builtin_memcpy(out, (const void *)(uintptr_t)address, size);
    return true;
}

/* So that a thousand threads at one mutex do not add a thousand placeholders. */
static bool is_recent(uint64_t mutex)
{
    static uint64_t recent[RECENT_MUTEXES];
    static size_t count;
    for (size_t i = 0; i < RECENT_MUTEXES; i++)
        if (recent[i] == mutex)
            return true;
    recent[count++ % RECENT_MUTEXES] = mutex;
    return false;
}

void threads_add_record(struct symd_report *report, int id, const char *name, const char *state,
                        const struct thread_state *registers)
{
    const struct architecture *architecture = architecture_of(native_machine());
    uint32_t holder = 0;
    uint64_t mutex = architecture && registers
                         ? thread_state_find_mutex(architecture, registers, read_own, NULL, &holder)
                         : 0;
    struct wire_writer writer = report->message;
    wire_put_thread(
        &writer, &(struct wire_thread){(uint64_t)id, WIRE_NO_THREAD, name, state, mutex, holder});
    if (draft_keep(report, &writer, DRAFT_THREADS) == 0 && mutex && !is_recent(mutex))
        symd_add_placeholder(report, mutex);
}

static void add_thread(struct symd_report *report, const struct frozen_thread *thread)
{
    threads_add_record(report, thread->id, thread->status.name,
                       task_state_name(thread->status.state),
                       thread->has_state ? &thread->state : NULL);
    struct unwinder unwinder = {.interrupted = true};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        unwinder.registers[i] = (uintptr_t)thread->state.registers[i];
    if (thread->status.state == 'Z')
        symd_add_stack(report, NULL, (uint64_t)thread->id, NULL, NULL, 0);
    else
        stacks_add_unwound(report, NULL, (uint64_t)thread->id, &unwinder, 0);
}

static bool has_other_threads(int pid)
{
    struct stat status;
    int folder = task_open(pid, "task", O_PATH);
    bool has_others =
        system_stat(folder, "", &status) == 0 && status.st_nlink > LINKS_OF_ONE_THREAD;
    system_close(folder);
    return has_others;
}

/* A seccomp filter can answer ptrace with death, and before Linux 5.16 that takes along all who
 * share the memory. So a child with a copy of the memory tries it first. */
static bool survives_tracing(void)
{
    if (SYSTEM_CALL(prctl, PR_GET_SECCOMP) <= 0)
        return true;
    long child = SYSTEM_CALL(clone, 0);
    if (child == 0) {
        SYSTEM_CALL(prctl, PR_SET_DUMPABLE, 0);
        SYSTEM_CALL(ptrace, PTRACE_SEIZE, 0);
        SYSTEM_CALL(exit, 0);
    }
    int status = -1;
    if (child > 0)
        SYSTEM_CALL(wait4, child, &status, __WALL, NULL);
    return status == 0;
}

int threads_add_others(struct symd_report *report, int crashed)
{
    if (!has_other_threads((int)report->pid))
        return 0;
    if (!survives_tracing())
        return -ENOSYS;
    struct freeze *freeze = system_map(sizeof *freeze);
    int error = freeze ? freeze_process(freeze, (int)report->pid, crashed) : -ENOMEM;
    for (size_t i = 0; error == 0 && i < freeze->count; i++)
        add_thread(report, &freeze->threads[i]);
    if (error == 0 && freeze->is_cut)
        draft_mark_truncated(report);
    if (freeze)
        SYSTEM_CALL(munmap, freeze, sizeof *freeze);
    return error;
}
