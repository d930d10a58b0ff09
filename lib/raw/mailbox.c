#include "lib/raw/mailbox.h"

#include <linux/futex.h>

#include "lib/raw/system_call.h"

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)

enum {
    PATIENCE_MS = 1000,
    SLEEP_MS = 50,
    SPINS_PER_MS = 1000 * 1000, /* roughly: without system calls there is no clock */
};

static bool has_reader(struct run_mailbox *mailbox)
{
    return !(LOAD(mailbox->reader) & FUTEX_OWNER_DIED);
}

bool mailbox_is_open(struct run_mailbox *mailbox)
{
    return has_reader(mailbox) && !(LOAD(mailbox->reserved) & RUN_MAILBOX_CLOSED);
}

void mailbox_wake(struct run_mailbox *mailbox)
{
    if (system_calls_are_barred)
        STORE(mailbox->must_poll, 1);
    else if (__atomic_exchange_n(&mailbox->is_asleep, 0, __ATOMIC_SEQ_CST))
        SYSTEM_CALL(futex, &mailbox->is_asleep, FUTEX_WAKE, 1);
}

/* Returns when `taken` may have grown, with the milliseconds that this counts for. */
static int pause_at(struct run_mailbox *mailbox, uint64_t taken)
{
    if (system_calls_are_barred) {
        for (int spins = 0; spins < SPINS_PER_MS && LOAD(mailbox->taken) == taken; spins++)
            continue;
        return 1;
    }
    STORE(mailbox->has_waiters, 1);
    struct kernel_time limit = {0, SLEEP_MS * 1000000L};
    if (LOAD(mailbox->taken) == taken &&
        SYSTEM_CALL(futex, &mailbox->has_waiters, FUTEX_WAIT, 1, &limit) == -ETIMEDOUT)
        return SLEEP_MS;
    return 1;
}

/* Once one process has given up, none waits again until the run has moved on. */
bool mailbox_wait(struct run_mailbox *mailbox, uint64_t position)
{
    int waited_ms = 0;
    for (uint64_t taken; (taken = LOAD(mailbox->taken)) < position;) {
        mailbox_wake(mailbox);
        if (waited_ms >= PATIENCE_MS)
            STORE(mailbox->stalled_at, taken + 1);
        if (LOAD(mailbox->stalled_at) == taken + 1 || !has_reader(mailbox))
            return false;
        waited_ms += pause_at(mailbox, taken);
        if (LOAD(mailbox->taken) > taken)
            waited_ms = 0;
    }
    return true;
}

static bool reserve(struct run_mailbox *mailbox, uint64_t span, uint64_t *start)
{
    *start = LOAD(mailbox->reserved);
    while (!(*start & RUN_MAILBOX_CLOSED) && has_reader(mailbox)) {
        uint64_t end = *start + span;
        if (end > RUN_RING_SIZE && !mailbox_wait(mailbox, end - RUN_RING_SIZE)) {
            __atomic_fetch_add(&mailbox->lost, 1, __ATOMIC_SEQ_CST);
            return false;
        }
        if (__atomic_compare_exchange_n(&mailbox->reserved, start, end, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
            return true;
    }
    return false;
}

uint64_t mailbox_post(struct run_mailbox *mailbox, const struct bytes *pieces, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    uint64_t start;
    if (size > RUN_MESSAGE_MAX || !reserve(mailbox, run_entry_span(size), &start))
        return 0;
    struct run_entry *entry = run_entry_at(mailbox, start);
    STORE(entry->size, size);
    STORE(entry->stamp, start + RUN_ENTRY_SIZED);

    wire_end_message(&(struct wire_writer){(uint8_t *)pieces->data, SIZE_MAX, size});
    uint8_t *ring = (uint8_t *)mailbox->ring;
    uint64_t position = start + sizeof *entry;
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; at < pieces[i].size; at++)
            ring[position++ % RUN_RING_SIZE] = pieces[i].data[at];
    STORE(entry->stamp, start + RUN_ENTRY_WHOLE);
    return start + run_entry_span(size);
}

int mailbox_get_reply(struct run_mailbox *mailbox, uint64_t position, uint8_t reply[RUN_REPLY_MAX])
{
    if (!mailbox_wait(mailbox, position))
        return -ETIMEDOUT;
    uint32_t size = LOAD(mailbox->reply_size);
    __builtin_memcpy(reply, mailbox->reply, size < RUN_REPLY_MAX ? size : RUN_REPLY_MAX);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return LOAD(mailbox->reply_to) == position && size <= RUN_REPLY_MAX ? (int)size : -EAGAIN;
}
