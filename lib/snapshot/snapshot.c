#include "lib/snapshot/snapshot.h"

#include <elf.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/table.h"
#include "lib/snapshot/mappings.h"
#include "lib/snapshot/process_facts.h"

enum {
    /* Each thread gets its share of the first, within these bounds. Of a thread that sleeps, the
     * rest is read later. */
    STACK_BYTES = 64 << 20,
    STACK_SHARE_MIN = 32 << 10,
    STACK_SHARE_MAX = 8 << 20,
    RED_ZONE = 128, /* below the stack pointer */
    /* A tracer waits for a thread that is in execve, and that can be waiting for the tracer. */
    TRACER_SECONDS_MAX = 10,
    /* Another tracer may be as brief as this one. */
    ATTEMPTS_MAX = 20,
    RETRY_MICROSECONDS = 20 * 1000,
};

struct capture {
    struct snapshot_header header;
    struct freeze *freeze;
    struct snapshot_thread *threads;
    struct buffer maps, stacks;
    struct mappings mappings;
    pid_t tracer, spared;
    int error;
};

static void capture_deinit(struct capture *capture)
{
    free(capture->freeze);
    free(capture->threads);
    buffer_deinit(&capture->maps);
    buffer_deinit(&capture->stacks);
    arena_deinit(&capture->mappings.arena);
}

static size_t read_some(int id, uint64_t address, void *out, size_t size)
{
    struct iovec here = {out, size}, there = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv(id, &here, 1, &there, 1, 0);
    return count < 0 ? 0 : (size_t)count;
}

bool snapshot_read_memory(void *id, uint64_t address, void *out, size_t size)
{
    return read_some(*(int *)id, address, out, size) == size;
}

static void copy_thread(struct capture *capture, struct snapshot_thread *thread, uint64_t share)
{
    const struct architecture *architecture = architecture_of(native_machine());
    struct frozen_thread *frozen = &thread->frozen;
    thread->mutex = thread_state_find_mutex(architecture, &frozen->state, snapshot_read_memory,
                                            &frozen->id, &thread->holder);
    uint64_t pointer = frozen->state.registers[architecture->stack_pointer];
    const struct mapping *mapping = mappings_find(&capture->mappings, pointer);
    uint64_t start = pointer - (mapping && pointer - mapping->start < RED_ZONE ? 0 : RED_ZONE);
    size_t size = (size_t)(mapping && mapping->end - start < share ? mapping->end - start : share);
    struct buffer *stacks = &capture->stacks;
    thread->stack_start = start;
    thread->stack_offset = stacks->size;
    if (buffer_reserve(stacks, size))
        stacks->size += thread->stack_size =
            read_some(frozen->id, start, stacks->data + stacks->size, size);
}

/* The process is stopped from within this thread until its end. */
static void *trace(void *argument)
{
    struct capture *capture = argument;
    struct freeze *freeze = capture->freeze;
    capture->tracer = gettid();
    /* NOLINTNEXTLINE(cert-pos47-c,concurrency-*): it holds nothing while it makes raw calls. */
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    int error = freeze_process(freeze, capture->header.pid, capture->spared);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    capture->threads = error ? NULL : calloc(freeze->count + 1, sizeof *capture->threads);
    capture->error = error ?: capture->threads ? 0 : -ENOMEM;
    uint64_t share = STACK_BYTES / (freeze->count + 1);
    share = share < STACK_SHARE_MIN   ? STACK_SHARE_MIN
            : share > STACK_SHARE_MAX ? STACK_SHARE_MAX
                                      : share;
    for (size_t i = 0; capture->error == 0 && i < freeze->count; i++) {
        capture->threads[i].frozen = freeze->threads[i];
        if (freeze->threads[i].has_state)
            copy_thread(capture, &capture->threads[i], share);
    }
    return NULL;
}

/* No signal may stop or end symctl meanwhile: the process would stay stopped, or see its calls
 * fail. */
static int run_tracer(struct capture *capture)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread;
    capture->error = -ETIMEDOUT;
    int error = -pthread_create(&thread, NULL, trace, capture);
    struct timespec deadline = {.tv_sec = time(NULL) + TRACER_SECONDS_MAX};
    if (error == 0 && pthread_timedjoin_np(thread, NULL, &deadline) != 0) {
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    /* A thread can be joined a moment before it lets its tracees go. Until then, a wait for one
     * that is symctl's child would tell of its stop. */
    while (error == 0 && tgkill(getpid(), capture->tracer, 0) == 0)
        sched_yield();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ?: capture->error;
}

/* A mutex has the id by which its holder is known inside the container. */
static void translate_holders(struct capture *capture)
{
    size_t count = capture->header.thread_count;
    AUTO_FREE struct process_facts *facts = calloc(count + 1, sizeof *facts);
    AUTO_TABLE struct table outer_ids = {0};
    for (size_t i = 0; facts && i < count; i++) {
        int *id = &capture->threads[i].frozen.id;
        process_facts_read(*id, &facts[i]);
        table_put(&outer_ids, &facts[i].inner_id, sizeof *id, id);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t *holder = &capture->threads[i].holder;
        const uint32_t *outer = table_get(&outer_ids, holder, sizeof *holder);
        *holder = outer ? *outer : 0;
    }
}

static int save(const struct capture *capture)
{
    AUTO_CLOSE int fd = memfd_create("symd-snapshot", MFD_CLOEXEC);
    if (fd < 0)
        return negative_errno();
    const struct snapshot_header *header = &capture->header;
    const struct bytes parts[] = {
        {(const uint8_t *)header, sizeof *header},
        {(const uint8_t *)capture->threads, header->thread_count * sizeof *capture->threads},
        buffer_bytes(&capture->maps),
        buffer_bytes(&capture->stacks)};
    int error = 0;
    for (size_t i = 0; i < COUNT_OF(parts) && error == 0; i++)
        error = file_write_all(fd, parts[i].data, parts[i].size);
    return error < 0 ? error : take_fd(&fd);
}

static uint64_t find_entry(int id)
{
    AUTO_BUFFER struct buffer vector = {0};
    process_read_file(id, "auxv", &vector);
    for (struct cursor rest = cursor_over(buffer_bytes(&vector));
         cursor_left(&rest) && !rest.failed;) {
        uint64_t type = cursor_u64(&rest), value = cursor_u64(&rest);
        if (type == AT_ENTRY)
            return value;
    }
    return 0;
}

static int capture_process(struct capture *capture, struct snapshot *snapshot)
{
    struct snapshot_header *header = &capture->header;
    if ((snapshot->memory = task_open(header->live_id, "mem", O_RDONLY)) < 0)
        return snapshot->memory == -ESRCH ? -EPERM : snapshot->memory;
    snapshot->root = task_open(header->live_id, "root", O_PATH);
    header->entry = find_entry(header->live_id);
    int error = process_read_file(header->live_id, "maps", &capture->maps);
    mappings_parse(&capture->mappings, buffer_span(&capture->maps));
    capture->freeze = calloc(1, sizeof *capture->freeze);
    error = error ?: capture->freeze ? run_tracer(capture) : -ENOMEM;
    for (int attempts = 1; error == -EPERM && capture->freeze && attempts < ATTEMPTS_MAX;
         attempts++) {
        usleep(RETRY_MICROSECONDS);
        capture->freeze->count = 0;
        error = run_tracer(capture);
    }
    if (error < 0)
        return error;
    header->thread_count = capture->freeze->count;
    header->is_cut = capture->freeze->is_cut;
    header->maps_size = capture->maps.size;
    return header->thread_count ? 0 : -ESRCH;
}

int snapshot_take(struct snapshot *snapshot, int pid, struct report *report)
{
    return snapshot_take_others(snapshot, pid, 0, report);
}

int snapshot_take_others(struct snapshot *snapshot, int pid, int spared, struct report *report)
{
    *snapshot = (struct snapshot){.file = -1, .memory = -1, .root = -1};
    struct process_facts facts;
    struct task_status status;
    if (!process_facts_read(pid, &facts) || !process_facts_read(facts.pid, &facts) ||
        !task_status_read(facts.pid, &status))
        return -ESRCH;
    snapshot->inner_pid = facts.inner_id;
    snapshot->uid = facts.uid;
    snapshot->start_ms = status.start_ms;
    __attribute__((cleanup(capture_deinit))) struct capture capture = {
        .header = {facts.pid, .live_id = task_find_live_thread(facts.pid)}, .spared = spared};
    if (!capture.header.live_id)
        return -ESRCH;
    process_describe(capture.header.live_id, report);
    int error = capture_process(&capture, snapshot);
    if (error == 0 && facts.is_in_namespace)
        translate_holders(&capture);
    if (error == 0 && (snapshot->file = save(&capture)) >= 0)
        return 0;
    if ((spared && error == -ESRCH) || !task_find_live_thread(facts.pid))
        return -ESRCH;
    process_explain_refusal(facts.pid, error ?: snapshot->file);
    return -EPERM;
}

void snapshot_deinit(struct snapshot *snapshot)
{
    cleanup_close(&snapshot->file);
    cleanup_close(&snapshot->memory);
    cleanup_close(&snapshot->root);
}
