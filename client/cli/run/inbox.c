#include "client/cli/run/inbox.h"

#include <limits.h>
#include <linux/futex.h>

#include "lib/raw/system_call.h"

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)

/* The thread takes no robust mutex, so libc does not need its list. */
void inbox_claim(struct inbox *inbox)
{
    static struct robust_list_head head;
    static struct robust_list only = {&head.list};
    head = (struct robust_list_head){
        {&only}, (long)((uintptr_t)&inbox->mailbox->reader - (uintptr_t)&only), NULL};
    STORE(inbox->mailbox->reader, (uint32_t)gettid());
    SYSTEM_CALL(set_robust_list, &head, sizeof head);
}

static uint64_t reserved_end(const struct inbox *inbox)
{
    return LOAD(inbox->mailbox->reserved) & ~RUN_MAILBOX_CLOSED;
}

bool inbox_is_empty(const struct inbox *inbox)
{
    return reserved_end(inbox) == inbox->position;
}

static bool has_whole_entry(const struct inbox *inbox)
{
    return LOAD(run_entry_at(inbox->mailbox, inbox->position)->stamp) ==
           inbox->position + RUN_ENTRY_WHOLE;
}

/* The mailbox is a file, and nobody has masked the secrets in a sanitizer's text yet. So the
 * message is wiped there. */
static void move_out(const struct inbox *inbox, size_t size, struct buffer *message)
{
    uint8_t *ring = (uint8_t *)inbox->mailbox->ring;
    size_t start = (inbox->position + sizeof(struct run_entry)) % RUN_RING_SIZE;
    size_t first = size < RUN_RING_SIZE - start ? size : RUN_RING_SIZE - start;
    buffer_clear(message);
    buffer_add(message, ring + start, first);
    buffer_add(message, ring, size - first);
    memset(ring + start, 0, first);
    memset(ring, 0, size - first);
}

bool inbox_next(struct inbox *inbox, uint64_t now_ms, struct buffer *message)
{
    while (!inbox_is_empty(inbox)) {
        struct run_entry *entry = run_entry_at(inbox->mailbox, inbox->position);
        uint64_t state = LOAD(entry->stamp) - inbox->position, size = LOAD(entry->size);
        uint64_t end = reserved_end(inbox);
        bool is_sized = (state == RUN_ENTRY_SIZED || state == RUN_ENTRY_WHOLE) &&
                        size <= RUN_MESSAGE_MAX && run_entry_span(size) <= end - inbox->position;
        bool is_whole = is_sized && state == RUN_ENTRY_WHOLE;
        if (!inbox->waits_since)
            inbox->waits_since = now_ms;
        if (!is_whole && now_ms - inbox->waits_since < INBOX_WRITER_MS)
            return false;
        if (is_whole)
            move_out(inbox, size, message);
        inbox->waits_since = 0;
        inbox->position = is_sized ? inbox->position + run_entry_span(size) : end;
        if (is_whole && !message->failed)
            return true;
        inbox->passed_over++;
        inbox_acknowledge(inbox, (struct bytes){0});
    }
    return false;
}

void inbox_acknowledge(struct inbox *inbox, struct bytes reply)
{
    struct run_mailbox *mailbox = inbox->mailbox;
    if (reply.size && reply.size <= RUN_REPLY_MAX) {
        STORE(mailbox->reply_to, 0);
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        memcpy(mailbox->reply, reply.data, reply.size);
        STORE(mailbox->reply_size, (uint32_t)reply.size);
        STORE(mailbox->reply_to, inbox->position);
    }
    STORE(mailbox->taken, inbox->position);
    if (__atomic_exchange_n(&mailbox->has_waiters, 0, __ATOMIC_SEQ_CST))
        SYSTEM_CALL(futex, &mailbox->has_waiters, FUTEX_WAKE, INT_MAX);
}

void inbox_sleep(struct inbox *inbox, const _Atomic bool *is_wanted, int limit_ms)
{
    struct run_mailbox *mailbox = inbox->mailbox;
    STORE(mailbox->is_asleep, 1);
    /* A writer that is killed in the middle of its message never wakes anyone. */
    if (!inbox_is_empty(inbox) && (limit_ms < 0 || limit_ms > INBOX_WRITER_MS))
        limit_ms = INBOX_WRITER_MS;
    struct kernel_time limit = {limit_ms / 1000, limit_ms % 1000 * 1000000L};
    if (!*is_wanted && (inbox_is_empty(inbox) || !has_whole_entry(inbox)))
        SYSTEM_CALL(futex, &mailbox->is_asleep, FUTEX_WAIT, 1, limit_ms < 0 ? NULL : &limit);
    STORE(mailbox->is_asleep, 0);
}

void inbox_close(struct inbox *inbox)
{
    __atomic_fetch_or(&inbox->mailbox->reserved, RUN_MAILBOX_CLOSED, __ATOMIC_SEQ_CST);
}

size_t inbox_count_lost(const struct inbox *inbox)
{
    return inbox->passed_over + LOAD(inbox->mailbox->lost);
}
