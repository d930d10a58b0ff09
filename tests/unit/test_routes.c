/* The mailbox between its two ends, and the order of the routes out of a process. */
#include <linux/futex.h>

#include "client/cli/run/inbox.h"
#include "client/shim/deliver.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/socket.h"
#include "lib/raw/run_link.h"
#include "lib/raw/system_call.h"
#include "proto/places.h"
#include "tests/unit/unit.h"

static struct run_mailbox mailbox;

static uint64_t post(size_t size, char filler)
{
    static uint8_t memory[RUN_MESSAGE_MAX + 1];
    memset(memory, filler, size);
    struct bytes pieces[] = {{memory, WIRE_HEADER_SIZE},
                             {memory + WIRE_HEADER_SIZE, size - WIRE_HEADER_SIZE}};
    return mailbox_post(&mailbox, pieces, 2);
}

/* As when a process has waited for the run in vain. */
static void stall(void)
{
    mailbox.stalled_at = mailbox.taken + 1;
}

START_TEST(messages_come_out_whole_and_in_order_as_the_ring_wraps)
{
    struct inbox inbox = {.mailbox = &mailbox};
    AUTO_BUFFER struct buffer message = {0};
    for (size_t i = 0, size = WIRE_HEADER_SIZE + 1; i < 60; i++, size += 3001) {
        uint64_t first = post(size, 'a'), second = post(size + 1, 'b');
        ck_assert(first && second > first);
        for (size_t more = 0; more < 2; more++) {
            ck_assert(inbox_next(&inbox, 1, &message));
            ck_assert_uint_eq(message.size, size + more);
            ck_assert_uint_eq(strspn(buffer_text(&message) + WIRE_HEADER_SIZE, more ? "b" : "a"),
                              message.size - WIRE_HEADER_SIZE);
            inbox_acknowledge(&inbox, (struct bytes){0});
        }
        ck_assert(mailbox_wait(&mailbox, second) && !inbox_next(&inbox, 1, &message));
    }
    ck_assert(mailbox.taken > UINT64_C(4) * RUN_RING_SIZE && !inbox_count_lost(&inbox));
}
END_TEST

START_TEST(what_finds_no_room_is_counted)
{
    struct inbox inbox = {.mailbox = &mailbox};
    stall();
    ck_assert(post(400000, 'a') && post(400000, 'b') && !post(400000, 'c') && post(100, 'd'));
    ck_assert(!mailbox_wait(&mailbox, mailbox.reserved));
    ck_assert_uint_eq(inbox_count_lost(&inbox), 1);
}
END_TEST

START_TEST(a_writer_that_was_killed_costs_only_its_own_message)
{
    struct inbox inbox = {.mailbox = &mailbox};
    AUTO_BUFFER struct buffer message = {0};
    ck_assert(post(100, 'a') && post(200, 'b'));
    mailbox.ring->stamp = RUN_ENTRY_SIZED;
    ck_assert(!inbox_next(&inbox, 1, &message) && !inbox_next(&inbox, INBOX_WRITER_MS, &message));
    ck_assert(inbox_next(&inbox, 1 + INBOX_WRITER_MS, &message));
    ck_assert(message.size == 200 && inbox_count_lost(&inbox) == 1);
}
END_TEST

START_TEST(a_run_that_has_ended_or_died_takes_nothing)
{
    mailbox.reader = FUTEX_OWNER_DIED;
    ck_assert(!mailbox_is_open(&mailbox) && !post(100, 'a'));
    mailbox.reader = 0;
    inbox_close(&(struct inbox){.mailbox = &mailbox});
    ck_assert(!mailbox_is_open(&mailbox) && !post(100, 'a'));
}
END_TEST

START_TEST(a_reply_goes_to_the_one_who_asked)
{
    struct inbox inbox = {.mailbox = &mailbox};
    AUTO_BUFFER struct buffer message = {0};
    uint64_t first = post(100, 'a'), second = post(100, 'b');
    for (const char *answer = "12"; inbox_next(&inbox, 1, &message); answer++)
        inbox_acknowledge(&inbox, (struct bytes){(const uint8_t *)answer, 1});
    uint8_t reply[RUN_REPLY_MAX];
    ck_assert_int_eq(mailbox_get_reply(&mailbox, first, reply), -EAGAIN);
    ck_assert(mailbox_get_reply(&mailbox, second, reply) == 1 && *reply == '2');
}
END_TEST

static int deliver_one(void)
{
    static uint8_t memory[4096];
    struct wire_writer message = {memory, sizeof memory, 0};
    wire_put_header(&message, WIRE_SUBMIT, (uint8_t[WIRE_ID_SIZE]){7});
    return deliver_report(&message, (struct bytes){0}, 1, 10);
}

START_TEST(the_routes_are_the_mailbox_and_the_socket_and_the_spool)
{
    AUTO_BUFFER struct buffer folder = {0}, socket = {0};
    ck_assert_int_eq(file_make_temporary_directory("symd-routes", &folder), 0);
    ck_assert(chdir(buffer_text(&folder)) == 0 && clearenv() == 0);
    setenv(ENV_DIR, buffer_text(&folder), 1);
    buffer_printf(&socket, "%s/" SOCKET_NAME, buffer_text(&folder));
    AUTO_CLOSE int listener = socket_listen(buffer_text(&socket));
    fcntl(listener, F_SETFL, O_NONBLOCK);
    const char *spooled = SPOOL_NAME "/07000000000000000000000000000000" SPOOL_SUFFIX;

    run_mailbox = &mailbox;
    ck_assert_int_eq(deliver_one(), DELIVER_SENT);
    uint64_t used = mailbox.reserved;
    system_calls_are_barred = true;
    ck_assert_int_eq(deliver_one(), DELIVER_SENT);
    system_calls_are_barred = false;
    ck_assert(used && mailbox.reserved > used && mailbox.must_poll && socket_accept(listener) < 0);

    inbox_close(&(struct inbox){.mailbox = &mailbox});
    ck_assert_int_eq(deliver_one(), DELIVER_SPOOLED);
    AUTO_CLOSE int unanswered = socket_accept(listener);
    ck_assert(unanswered >= 0 && unlink(spooled) == 0 && rmdir(SPOOL_NAME) == 0);
    ck_assert_int_eq(file_remove_directory(AT_FDCWD, buffer_text(&folder)), 0);
}
END_TEST

UNIT_SUITE("routes", messages_come_out_whole_and_in_order_as_the_ring_wraps,
           what_finds_no_room_is_counted, a_writer_that_was_killed_costs_only_its_own_message,
           a_run_that_has_ended_or_died_takes_nothing, a_reply_goes_to_the_one_who_asked,
           the_routes_are_the_mailbox_and_the_socket_and_the_spool)
