/* A journal segment that a dead server left, and a spool file on its way through the journal. */
#include "lib/store/journal.h"
#include "lib/report/message.h"
#include "tests/fuzz/round_trip.h"
#include "tests/fuzz/scratch.h"

struct replay {
    struct journal *journal;
    size_t pending_bytes, damaged_bytes;
};

static void on_pending(void *context, const struct journal_entry *entry)
{
    struct replay *replay = context;
    AUTO_FREE uint8_t *message = malloc(entry->ticket.size);
    if (!message || journal_read(&entry->ticket, message) < 0 ||
        memcmp(message, entry->message.data, entry->message.size) != 0)
        abort();
    AUTO_REPORT struct report report = report_empty();
    struct bytes records = {message + WIRE_HEADER_SIZE, entry->message.size - WIRE_HEADER_SIZE};
    if (report_from_records(&report, records, NULL, 0) == 0)
        finish_and_read_back(&report);
    replay->pending_bytes += entry->message.size;
    journal_complete(replay->journal, &entry->ticket, 1);
}

static int on_damaged(void *context, struct bytes bytes)
{
    ((struct replay *)context)->damaged_bytes += bytes.size;
    return 0;
}

static struct journal *open_journal(void)
{
    struct journal *journal;
    if (journal_create(buffer_text(&scratch_path), &journal) < 0)
        abort();
    return journal;
}

static struct replay recover(void)
{
    struct replay replay = {.journal = open_journal()};
    struct journal_recovery handlers = {on_pending, on_damaged, &replay, NULL};
    if (journal_recover(replay.journal, &handlers) < 0)
        abort();
    journal_destroy(replay.journal);
    return replay;
}

static void take_as_segment(int folder, struct bytes input)
{
    journal_destroy(open_journal());
    if (file_save(folder, "journal/segment", input.data, input.size) < 0)
        abort();
    struct replay replay = recover();
    if (replay.pending_bytes + replay.damaged_bytes > input.size)
        abort();
}

static void take_as_spool_file(struct bytes input)
{
    struct wire_header header;
    if (!wire_get_header(input, &header) || header.size != input.size - WIRE_HEADER_SIZE)
        return;
    struct journal *journal = open_journal();
    struct journal_ticket ticket;
    if (journal_append(journal, 1, input, &ticket) < 0)
        abort();
    journal_destroy(journal);
    struct replay replay = recover();
    if (replay.pending_bytes != input.size || replay.damaged_bytes)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int folder = scratch_open();
    take_as_segment(folder, (struct bytes){data, size});
    take_as_spool_file((struct bytes){data, size});
    /* Every entry was dealt with, so no segment may be left. */
    if (unlinkat(folder, "journal", AT_REMOVEDIR) < 0)
        abort();
    return 0;
}
