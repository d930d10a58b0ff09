#include "daemon/server/checkpoint.h"

#include "daemon/server/flusher.h"
#include "daemon/server/publisher.h"
#include "daemon/server/state.h"
#include "lib/base/log.h"

static const double tick_seconds = 0.25;

enum {
    /* Reports wait no longer than this, nor once their entries take this much of the journal. */
    WAITED_TICKS_MAX = 120,
    WAITING_BYTES_MAX = 256 << 20,
};

static int sync_reports(void *context)
{
    struct server *server = context;
    return sync_group_finish(&server->checkpoint->syncing.reports, server->store.directory);
}

/* The kernel tells of a failed write only once, so asking it again would prove nothing. */
static void on_synced(void *context, int error)
{
    struct server *server = context;
    struct buffer *tickets = &server->checkpoint->syncing.tickets;
    size_t count = tickets->size / sizeof(struct journal_ticket);
    if (error < 0) {
        log_error(error, "%zu reports may not be on the disk, and stay in the journal", count);
    } else {
        journal_complete(server->journal, (const void *)tickets->data, count);
        server->journaled_count -= count;
    }
    buffer_deinit(tickets);
    server_touch(server);
}

static void begin(struct server *server)
{
    struct checkpoint *checkpoint = server->checkpoint;
    ev_timer_stop(server->loop, &checkpoint->tick);
    checkpoint->syncing = checkpoint->gathering;
    checkpoint->gathering = (struct checkpoint_group){0};
    checkpoint->ticks_waited = 0;
    errand_start(&checkpoint->errand);
}

static void on_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    struct server *server = ev_userdata(loop);
    struct checkpoint *checkpoint = server->checkpoint;
    bool is_pause =
        !checkpoint->has_grown && !server->publisher->backlog && !flusher_is_busy(server);
    bool is_due = ++checkpoint->ticks_waited >= WAITED_TICKS_MAX ||
                  checkpoint->gathering.bytes >= WAITING_BYTES_MAX;
    checkpoint->has_grown = false;
    if (!checkpoint->errand.is_running && (is_pause || is_due))
        begin(server);
}

/* Without memory for the ticket, its entry stays in the journal until the next start. */
void checkpoint_add(struct server *server, const struct task *task)
{
    struct checkpoint *checkpoint = server->checkpoint;
    struct checkpoint_group *group = &checkpoint->gathering;
    journal_mark_stored(&task->ticket);
    buffer_add(&group->tickets, &task->ticket, sizeof task->ticket);
    group->bytes += task->ticket.size;
    checkpoint->has_grown = ev_is_active(&checkpoint->tick);
    if (task->outcome != STORE_COUNTED)
        sync_group_add(&group->reports, task->item.entry.fields[CATALOG_ID]);
    if (!ev_is_active(&checkpoint->tick))
        ev_timer_again(server->loop, &checkpoint->tick);
}

void checkpoint_init(struct server *server)
{
    struct checkpoint *checkpoint = server->checkpoint;
    errand_init(&checkpoint->errand, server->loop, sync_reports, on_synced);
    ev_timer_init(&checkpoint->tick, on_tick, 0, tick_seconds);
}

void checkpoint_deinit(struct server *server)
{
    struct checkpoint *checkpoint = server->checkpoint;
    errand_finish(&checkpoint->errand);
    if (ev_is_active(&checkpoint->tick))
        begin(server);
    errand_finish(&checkpoint->errand);
}
