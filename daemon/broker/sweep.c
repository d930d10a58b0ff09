#include <fcntl.h>

#include "daemon/broker/broker.h"
#include "lib/base/cleanup.h"

static const double step_seconds = 0.02;
static const double crowded_seconds = 0.5;
static const double pass_seconds = 3;
static const double day_seconds = 24 * 60 * 60;
static const double stamp_seconds = 0.05; /* by which a file's times may lag the clock */

enum {
    ENTRIES_PER_STEP = 256 /* anyone can add entries to the spool */
};

static void step_in(struct broker *broker, double seconds)
{
    broker->sweep.step.repeat = seconds;
    ev_timer_again(broker->loop, &broker->sweep.step);
}

static void open_folder(struct sweep *sweep, bool in_spool)
{
    cleanup_directory(&sweep->folder);
    sweep->in_spool = in_spool;
    sweep->folder = opendir(in_spool ? SYSTEM_SPOOL_DIR : SYSTEM_STATE_DIR);
}

static void begin_pass(struct sweep *sweep, double now)
{
    bool for_everyone =
        sweep->everyone_is_due || now < sweep->began || now - sweep->everyone_began > day_seconds;
    sweep->changes_since = for_everyone ? 0 : sweep->began - stamp_seconds;
    sweep->began = now;
    if (for_everyone)
        sweep->everyone_began = now;
    sweep->everyone_is_due = false;
    open_folder(sweep, !for_everyone);
}

/* A user can mount on a folder of their own, and must not be asked for its times. */
static bool needs_visit(const struct sweep *sweep, const char *name, uid_t *uid)
{
    if (!paths_parse_uid(name, uid))
        return false;
    struct statx status;
    return !sweep->in_spool ||
           (statx(dirfd(sweep->folder), name, AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC,
                  STATX_UID | STATX_CTIME, &status) == 0 &&
            status.stx_uid == *uid &&
            (double)status.stx_ctime.tv_sec + status.stx_ctime.tv_nsec / 1e9 >=
                sweep->changes_since);
}

static void find_candidate(struct sweep *sweep)
{
    for (int i = 0; i < ENTRIES_PER_STEP && sweep->folder && !sweep->has_candidate; i++) {
        const struct dirent *entry = readdir(sweep->folder);
        if (entry) {
            sweep->has_candidate = needs_visit(sweep, entry->d_name, &sweep->candidate);
        } else if (!sweep->in_spool) {
            open_folder(sweep, true);
        } else {
            closedir(sweep->folder);
            sweep->folder = NULL;
        }
    }
}

static void on_step(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    struct broker *broker = ev_userdata(loop);
    struct sweep *sweep = &broker->sweep;
    if (!sweep->folder)
        begin_pass(sweep, ev_time());
    find_candidate(sweep);
    if (sweep->has_candidate)
        sweep->has_candidate = !users_visit(broker, sweep->candidate);
    if (sweep->has_candidate)
        step_in(broker, crowded_seconds);
    else
        step_in(broker, sweep->folder || sweep->everyone_is_due ? step_seconds : pass_seconds);
}

void sweep_visit_everyone(struct broker *broker)
{
    broker->sweep.everyone_is_due = true;
    if (!broker->sweep.folder)
        step_in(broker, step_seconds);
}

void sweep_start(struct broker *broker)
{
    ev_init(&broker->sweep.step, on_step);
    sweep_visit_everyone(broker);
}

void sweep_stop(struct broker *broker)
{
    ev_timer_stop(broker->loop, &broker->sweep.step);
}
