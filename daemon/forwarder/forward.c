/* Forwarders of one store take turns under a lock. A turn sends at most one event and records the
 * answer, so two never send the same report, and one that is killed leaves at most one in doubt. */
#include "daemon/forwarder/forward.h"

#include <inttypes.h>
#include <sys/file.h>

#include "daemon/forwarder/delivery.h"
#include "daemon/forwarder/stop.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/paths.h"
#include "lib/store/lock.h"
#include "lib/store/store.h"

#define LOCK_NAME "forward.lock"
#define SECONDS(count) ((uint64_t)(count) * MICROSECONDS_PER_SECOND)

#define RELEASE_INTERVAL SECONDS(60)
#define BACKOFF_FIRST (SECONDS(1) / 4)
#define BACKOFF_MAX SECONDS(60)
/* A report that the server always fails on must not keep new ones waiting for long. */
#define BACKOFF_MAX_FOR_NEW SECONDS(4)
/* Without --follow it gives up after failing for so long or so often, or at a longer pause. */
#define FAILING_MAX SECONDS(30)
#define PAUSE_MAX SECONDS(60)

enum {
    FAILURES_MAX = 5,
    LOCK_PATIENCE_MS = 500,
};

/* What a turn came to, if not to an error. */
enum turn {
    TURN_IDLE,    /* no report waits */
    TURN_WORKED,  /* the next turn can follow at once */
    TURN_DELAYED, /* by `delay` */
};

/* Times are by clock_monotonic. */
struct forwarder {
    struct sentry *sentry;
    const char *directory;
    struct store store;
    struct ledger ledger;
    uint64_t next_release;
    uint64_t delay;
    /* Since the last event that got a final answer. */
    unsigned failures;
    uint64_t first_failure, last_failure;
    char cause[SENTRY_CAUSE_SIZE]; /* the last that was logged */
    uint64_t outcomes[LEDGER_ABSENT + 1], thinned;
};

static void note_failure(struct forwarder *forwarder, uint64_t started)
{
    if (forwarder->failures++ == 0)
        forwarder->first_failure = started;
    forwarder->last_failure = clock_monotonic();
}

static uint64_t remaining_backoff(const struct forwarder *forwarder, uint64_t limit)
{
    uint64_t backoff = forwarder->failures ? BACKOFF_FIRST : 0;
    for (unsigned i = 1; i < forwarder->failures && backoff < limit; i++)
        backoff *= 2;
    uint64_t end = forwarder->last_failure + (backoff < limit ? backoff : limit);
    uint64_t now = clock_monotonic();
    return end > now ? end - now : 0;
}

/* A pause that is longer than any can be means that the clock has been set back. */
static uint64_t remaining_pause(struct forwarder *forwarder)
{
    uint64_t end = ledger_pause_end(&forwarder->ledger), now = clock_real();
    return end > now && end - now <= SECONDS(SENTRY_PAUSE_SECONDS_MAX) ? end - now : 0;
}

static int send_item(struct forwarder *forwarder, const struct ledger_item *item)
{
    int error = ledger_count_attempt(&forwarder->ledger, item);
    if (error < 0)
        return error;
    uint64_t started = clock_monotonic();
    struct sentry_answer answer;
    enum ledger_state state = deliver(forwarder->sentry, &forwarder->store, item, &answer);
    forwarder->outcomes[state]++;
    if (state == LEDGER_WAITING) {
        note_failure(forwarder, started);
        if (strcmp(answer.cause, forwarder->cause) != 0)
            log_message("cannot send report %s yet: %s", item->id, answer.cause);
        memcpy(forwarder->cause, answer.cause, sizeof forwarder->cause);
    } else if (state == LEDGER_SENT || state == LEDGER_REFUSED) {
        forwarder->failures = 0;
        *forwarder->cause = '\0';
    }
    if (state == LEDGER_SENT)
        forwarder->thinned += item->thinned;
    error = ledger_settle(&forwarder->ledger, item, state);
    if (error == 0 && answer.pause)
        error = ledger_set_pause_end(&forwarder->ledger, clock_real() + answer.pause);
    return error < 0 ? error : TURN_WORKED;
}

static int work(struct forwarder *forwarder)
{
    struct ledger *ledger = &forwarder->ledger;
    int error = 0;
    if (!ledger_is_in_place(ledger, &forwarder->store)) {
        ledger_close(ledger);
        error = ledger_open(ledger, &forwarder->store, forwarder->sentry->mark);
    }
    if (error < 0)
        return error;
    error = ledger_take_in(ledger, &forwarder->store);
    if (store_heal(&forwarder->store))
        error = ledger_take_in(ledger, &forwarder->store);
    if (error < 0)
        return error;
    if (clock_monotonic() >= forwarder->next_release && ledger_release(ledger) > 0)
        forwarder->next_release = clock_monotonic() + RELEASE_INTERVAL;

    struct ledger_item item;
    int found = ledger_next(ledger, &item);
    if (found <= 0)
        return found < 0 ? found : TURN_IDLE;
    forwarder->delay = remaining_pause(forwarder);
    if (!forwarder->delay)
        forwarder->delay =
            remaining_backoff(forwarder, item.attempts ? BACKOFF_MAX : BACKOFF_MAX_FOR_NEW);
    return forwarder->delay ? TURN_DELAYED : send_item(forwarder, &item);
}

/* Sending a report twice is better than never sending it, so a damaged ledger is started anew. */
static int recover(struct forwarder *forwarder, int error)
{
    const char *directory = forwarder->directory;
    if (forwarder->ledger.database.error == -EBADMSG) {
        error = ledger_set_aside(&forwarder->ledger, &forwarder->store);
        if (error < 0)
            return log_error(error, "cannot set aside the damaged %s/" LEDGER_NAME, directory);
        log_message("%s/" LEDGER_NAME " is damaged, and is kept as " LEDGER_DAMAGED_NAME
                    ": the stored reports are sent again",
                    directory);
        forwarder->next_release = 0;
        return TURN_WORKED;
    }
    ledger_close(&forwarder->ledger);
    if (error != -EPROTONOSUPPORT)
        return log_error(error, "cannot bring %s/" LEDGER_NAME " up to date", directory);
    log_message("a later symd wrote %s/" LEDGER_NAME ": forward with that one", directory);
    return error;
}

/* The store may come into being later, or be removed and made again. */
static int refresh_store(struct forwarder *forwarder)
{
    struct store *store = &forwarder->store;
    if (!store_is_in_place(store)) {
        ledger_close(&forwarder->ledger);
        store_deinit(store);
        int error = store_init(store, forwarder->directory, false);
        if (error < 0)
            return error;
    }
    return store_refresh(store);
}

/* Logs its errors. */
static int take_turn(struct forwarder *forwarder)
{
    int error = refresh_store(forwarder);
    if (error < 0)
        return error;
    if (store_is_gone(&forwarder->store))
        return TURN_IDLE;
    AUTO_CLOSE int lock = openat(forwarder->store.directory, LOCK_NAME,
                                 O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock < 0)
        return log_error(negative_errno(), "cannot open %s/" LOCK_NAME, forwarder->directory);
    uint64_t deadline = clock_monotonic() + FAILING_MAX;
    do
        error = lock_within(lock, LOCK_EX, LOCK_PATIENCE_MS);
    while (error == -EWOULDBLOCK && clock_monotonic() < deadline && !stop_asked_at());
    if (stop_asked_at())
        return TURN_DELAYED;
    if (error < 0)
        return log_error(error, "another forwarder keeps %s/" LOCK_NAME, forwarder->directory);
    int turn = work(forwarder);
    return turn < 0 ? recover(forwarder, turn) : turn;
}

static void follow(struct forwarder *forwarder)
{
    log_message("following %s", forwarder->directory);
    while (!stop_asked_at()) {
        int turn = take_turn(forwarder);
        if (turn < 0) {
            note_failure(forwarder, clock_monotonic());
            for (uint64_t rest;
                 !stop_asked_at() && (rest = remaining_backoff(forwarder, BACKOFF_MAX));)
                stop_pause(rest);
        } else if (turn != TURN_WORKED) {
            stop_pause(turn == TURN_DELAYED ? forwarder->delay : UINT64_MAX);
        }
    }
}

static bool is_hopeless(const struct forwarder *forwarder)
{
    return forwarder->failures >= FAILURES_MAX ||
           (forwarder->failures &&
            forwarder->last_failure - forwarder->first_failure > FAILING_MAX);
}

/* Returns whether no report waits any more. */
static bool drain(struct forwarder *forwarder)
{
    while (!stop_asked_at() && !is_hopeless(forwarder)) {
        int turn = take_turn(forwarder);
        if (turn < 0 || turn == TURN_IDLE)
            return turn == TURN_IDLE;
        if (turn == TURN_DELAYED && forwarder->delay > PAUSE_MAX) {
            log_message("the server wants no event for %" PRIu64 " s",
                        forwarder->delay / MICROSECONDS_PER_SECOND);
            return false;
        }
        if (turn == TURN_DELAYED)
            stop_pause(forwarder->delay);
    }
    return false;
}

static void sum_up(struct forwarder *forwarder)
{
    const struct {
        uint64_t count;
        const char *words;
    } parts[] = {
        {forwarder->thinned, "thinned"},
        {forwarder->outcomes[LEDGER_REFUSED], "refused"},
        {forwarder->outcomes[LEDGER_UNREADABLE], "unreadable"},
        {ledger_count_waiting(&forwarder->ledger), "still to send"},
    };
    AUTO_BUFFER struct buffer line = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].count)
            buffer_printf(&line, ", %" PRIu64 " %s", parts[i].count, parts[i].words);
    log_message("%" PRIu64 " sent%s", forwarder->outcomes[LEDGER_SENT], buffer_text(&line));
}

int forward_store(struct sentry *sentry, bool follows)
{
    struct paths paths;
    if (paths_init(&paths, PATHS_CLIENT) < 0)
        return EXIT_FAILURE;
    struct forwarder forwarder = {
        .sentry = sentry, .directory = paths.state, .store = STORE_CLOSED};
    bool is_done = true;
    if (follows)
        follow(&forwarder);
    else
        is_done = drain(&forwarder) && !forwarder.outcomes[LEDGER_REFUSED] &&
                  !forwarder.outcomes[LEDGER_UNREADABLE];
    sum_up(&forwarder);
    ledger_close(&forwarder.ledger);
    store_deinit(&forwarder.store);
    paths_deinit(&paths);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
