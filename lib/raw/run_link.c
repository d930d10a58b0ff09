#include "lib/raw/run_link.h"

#include <sys/file.h>
#include <sys/socket.h>

#include "lib/raw/confinement.h"
#include "lib/raw/phrase.h"
#include "lib/raw/settings.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"

enum {
    NAME_SIZE = 512, /* of a path. A mailbox with a longer one is reached by the door */
    PART_FIXED_SIZE = WIRE_RECORD_HEADER_SIZE + 23,
};

struct run_mailbox *run_mailbox;

static const char *mailbox_path(char memory[NAME_SIZE])
{
    struct phrase path = phrase_over(memory, NAME_SIZE);
    phrase_add(&path, settings_get(SETTING_RUN_FOLDER));
    phrase_add(&path, "/" RUN_MAILBOX_NAME);
    return path.cut ? "" : memory;
}

/* Anyone can take an abstract address once the run has ended, so its owner is checked. In a user
 * namespace the run's uid appears as the process's own. */
static int connect_to_door(uint64_t deadline)
{
    const char *key = settings_get(SETTING_RUN_KEY);
    if (!key || __builtin_strlen(key) <= RUN_NAME_LENGTH + RUN_SECRET_LENGTH)
        return -EINVAL;
    char memory[sizeof RUN_DOOR_PREFIX + RUN_NAME_LENGTH];
    struct phrase name = phrase_over(memory, sizeof memory);
    phrase_add(&name, RUN_DOOR_PREFIX);
    phrase_add(&name, key);
    uid_t owner = phrase_to_number(key + RUN_NAME_LENGTH + RUN_SECRET_LENGTH);
    return transport_connect_abstract(name.text, owner, deadline);
}

static int ask_at_door(void)
{
    uint64_t deadline = transport_deadline(settings_deadline_ms());
    int connection = connect_to_door(deadline);
    if (connection < 0)
        return connection;
    const char *key = settings_get(SETTING_RUN_KEY);
    struct bytes request = {(const uint8_t *)key, __builtin_strlen(key)};
    union {
        struct cmsghdr header;
        int words[CMSG_SPACE(sizeof(int)) / sizeof(int)];
    } control = {0};
    struct msghdr reply = {.msg_control = &control, .msg_controllen = sizeof control};
    if (transport_send(connection, &(struct outgoing){&request, 1, NULL, 0}, deadline) == 0 &&
        transport_wait(connection, POLLIN, deadline) == 0)
        SYSTEM_CALL(recvmsg, connection, &reply, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    system_close(connection);
    return control.header.cmsg_type == SCM_RIGHTS ? control.words[CMSG_LEN(0) / sizeof(int)]
                                                  : -EACCES;
}

/* The loader has just opened, mapped and closed files, so any filter allows those calls. */
static int open_by_path(void)
{
    char path[NAME_SIZE];
    if (!settings_get(SETTING_RUN_FOLDER))
        return -ESRCH;
    return (int)SYSTEM_CALL_ANYWAY(openat, AT_FDCWD, mailbox_path(path), O_RDWR | O_CLOEXEC);
}

static void map_and_close(int fd)
{
    if (fd < 0)
        return;
    SYSTEM_CALL(flock, fd, LOCK_SH | LOCK_NB);
    run_mailbox = system_map_file(fd, sizeof *run_mailbox, PROT_READ | PROT_WRITE, MAP_SHARED);
    SYSTEM_CALL_ANYWAY(close, fd);
}

void run_link_open(void)
{
    int fd = open_by_path();
    map_and_close(fd < 0 && fd != -ESRCH ? ask_at_door() : fd);
}

bool run_link_is_in_reach(void)
{
    char path[NAME_SIZE];
    if (SYSTEM_CALL(faccessat, AT_FDCWD, mailbox_path(path), W_OK) == 0)
        return true;
    int fd = connect_to_door(transport_deadline(0));
    system_close(fd);
    return fd >= 0 || fd == -ETIMEDOUT;
}

static __attribute__((noinline)) uint64_t find_pid_namespace(void)
{
    struct stat status;
    return system_stat(AT_FDCWD, "/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

uint64_t run_link_post(struct run_part part, const struct outgoing *message)
{
    if (!run_mailbox)
        return 0;
    part.pid = (uint32_t)confinement_pid();
    part.lent = (struct bytes){(const uint8_t *)message->fds, message->fd_count * sizeof(int)};
    if (message->fd_count || (part.kind == RUN_PART_TEXT && part.detail & RUN_PART_DESCRIBES))
        part.pid_namespace = find_pid_namespace();
    uint8_t memory[PART_FIXED_SIZE + part.program.size + part.lent.size];
    struct wire_writer record = {memory, sizeof memory, 0};
    run_put_part(&record, &part);

    struct bytes pieces[message->piece_count + 1];
    __builtin_memcpy(pieces, message->pieces, message->piece_count * sizeof *pieces);
    pieces[message->piece_count] = (struct bytes){memory, record.size};
    return mailbox_post(run_mailbox, pieces, message->piece_count + 1);
}

bool run_link_send(struct run_part part, const struct outgoing *message)
{
    uint64_t end = run_link_post(part, message);
    if (end && message->fd_count)
        mailbox_wait(run_mailbox, end);
    if (end)
        mailbox_wake(run_mailbox);
    return end;
}

bool run_link_tell_blind(enum run_blind_reason reason, const char *program, int file)
{
    if (!run_mailbox && !system_calls_are_barred)
        map_and_close(open_by_path());
    const char *name = program ? program : (const char *)startup_value(STARTUP_FILE_NAME);
    struct run_part part = {.kind = RUN_PART_BLIND, .detail = (uint16_t)reason};
    part.program.data = (const uint8_t *)name;
    while (part.program.size < NAME_SIZE && name[part.program.size])
        part.program.size++;
    uint8_t header[WIRE_HEADER_SIZE] = {'S', 'Y', 'M', 'D', WIRE_VERSION, 0, WIRE_SUBMIT};
    struct bytes piece = {header, sizeof header};
    return run_link_send(part, &(struct outgoing){&piece, 1, &file, file >= 0});
}

void run_link_name_stream(const struct stat *status, char name[RUN_STREAM_NAME_SIZE])
{
    struct phrase phrase = phrase_over(name, RUN_STREAM_NAME_SIZE);
    phrase_add_number(&phrase, status->st_dev, 16, 0);
    phrase_add(&phrase, ":");
    phrase_add_number(&phrase, status->st_ino, 16, 0);
}
