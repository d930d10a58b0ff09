#include "lib/snapshot/freeze.h"

#include <dirent.h>
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "lib/raw/system_call.h"
#include "lib/raw/transport.h"

enum {
    PATIENCE_MS = 250, /* for a thread to stop */
    NAP_NS = 20 * 1000,
    ROUNDS_MAX = 16,
    RESTART_UNLESS_HANDLED = 514, /* the kernel's ERESTARTNOHAND */
};

static bool has_ended(int id)
{
    struct task_status status;
    return !task_status_read(id, &status) || status.state == 'Z' || status.state == 'X';
}

/* Tracing does not stop a thread yet. In a later round, one that is refused is known already. */
static int add_thread(struct freeze *freeze, int id, bool is_first_round)
{
    struct frozen_thread thread = {.id = id};
    int error = (int)SYSTEM_CALL(ptrace, PTRACE_SEIZE, id);
    thread.is_traced = error == 0;
    if (error < 0 && is_first_round && !has_ended(id))
        return error;
    if ((thread.is_traced || is_first_round) && task_status_read(id, &thread.status))
        freeze->threads[freeze->count++] = thread;
    return 0;
}

static int add_threads(struct freeze *freeze, int folder, int spared, bool is_first_round)
{
    uint64_t entries[1024];
    int error = 0;
    SYSTEM_CALL(lseek, folder, 0, SEEK_SET);
    for (long size;
         !error && (size = SYSTEM_CALL(getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; !error && at < size;) {
            const struct dirent64 *entry = (const void *)((const char *)entries + at);
            at += entry->d_reclen;
            int id = (int)phrase_to_number(entry->d_name);
            if (!id || id == spared)
                continue;
            if (freeze->count == FREEZE_THREADS_MAX)
                freeze->is_cut = true;
            else
                error = add_thread(freeze, id, is_first_round);
        }
    }
    return error;
}

/* Any stop makes some calls fail with EINTR, epoll_wait among them. They are started again, as the
 * others are, so that the program sees nothing. */
static void hide_interruption(int id, const uint64_t *words)
{
#if NATIVE_X86_64
    const struct user_regs_struct *registers = (const void *)words;
    long call = (long)registers->orig_rax;
    if ((long)registers->rax == -EINTR && call >= 0 && call != SYS_close)
        SYSTEM_CALL(ptrace, PTRACE_POKEUSER, id, offsetof(struct user_regs_struct, rax),
                    -RESTART_UNLESS_HANDLED);
#else
    (void)id, (void)words;
#endif
}

/* The registers can be read once the thread has stopped. Waiting for that would take from it a
 * signal that it was about to get. Returns -EAGAIN if it has not stopped yet. */
static int take_state(struct frozen_thread *thread, bool is_late)
{
    const struct architecture *architecture = architecture_of(native_machine());
    uint64_t words[THREAD_KERNEL_WORDS_MAX];
    struct iovec room = {words, sizeof words};
    if (SYSTEM_CALL(ptrace, PTRACE_GETREGSET, thread->id, NT_PRSTATUS, &room) < 0) {
        siginfo_t end = {0};
        long error = SYSTEM_CALL(waitid, P_PID, thread->id, &end,
                                 WEXITED | WNOHANG | WNOWAIT | __WALL, NULL);
        if (error < 0 || (end.si_pid && end.si_code != CLD_TRAPPED)) {
            thread->status.state = 'Z';
            return 0;
        }
        return is_late && !end.si_pid ? 0 : -EAGAIN;
    }
    if (!architecture || room.iov_len != architecture->kernel_word_count * sizeof *words)
        return -ENOEXEC;
    hide_interruption(thread->id, words);
    thread_state_from_kernel(architecture, words, &thread->state);
    thread->has_state = true;
    return 0;
}

/* No thread waits for a slower one to be seen to, since its call would fail if symctl were killed
 * meanwhile. */
static int stop_threads(struct frozen_thread *threads, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (threads[i].is_traced)
            SYSTEM_CALL(ptrace, PTRACE_INTERRUPT, threads[i].id);
    for (uint64_t deadline = transport_deadline(PATIENCE_MS);;) {
        bool is_late = transport_deadline(0) > deadline, are_all_taken = true;
        for (struct frozen_thread *thread = threads; thread < threads + count; thread++) {
            if (!thread->is_traced || thread->has_state || thread->status.state == 'Z')
                continue;
            int error = take_state(thread, is_late);
            if (error < 0 && error != -EAGAIN)
                return error;
            are_all_taken &= error == 0;
        }
        if (are_all_taken)
            return 0;
        SYSTEM_CALL(nanosleep, (&(struct kernel_time){0, NAP_NS}), NULL);
    }
}

/* A folder of threads has a link for each, beside its own two. */
static bool lacks_threads(const struct freeze *freeze, int folder, int spared)
{
    struct stat status;
    return !freeze->is_cut && system_stat(folder, "", &status) == 0 &&
           status.st_nlink != 2 + freeze->count + (spared != 0);
}

int freeze_process(struct freeze *freeze, int pid, int spared)
{
    int folder = task_open(pid, "task", O_RDONLY | O_DIRECTORY);
    int error = folder < 0 ? folder : 0;
    /* Until a thread has stopped, it can start others. */
    for (int round = 0; !error && round < ROUNDS_MAX && lacks_threads(freeze, folder, spared);
         round++) {
        size_t known = freeze->count;
        error = add_threads(freeze, folder, spared, round == 0)
                    ?: stop_threads(freeze->threads + known, freeze->count - known);
    }
    system_close(folder);
    return error;
}
