#include "lib/raw/run_link.h"

#include <limits.h>
#include <sys/file.h>
#include <sys/prctl.h>

#include "lib/raw/phrase.h"
#include "lib/raw/settings.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"

enum {
    PROGRAM_NAME_MAX = 512
};

static struct run_mailbox *mailbox;
static long first_confinement;

bool run_link_exists(void)
{
    const char *key = settings_get(SETTING_RUN_KEY);
    return settings_get(SETTING_RUN_FOLDER) && key &&
           __builtin_strlen(key) > RUN_NAME_LENGTH + RUN_SECRET_LENGTH;
}

static const char *path_in_folder(const char *name, char memory[PATH_MAX])
{
    struct phrase path = phrase_over(memory, PATH_MAX);
    phrase_add(&path, settings_get(SETTING_RUN_FOLDER));
    phrase_add(&path, name);
    return memory;
}

/* In a container there is a filter from the start. A further one then shows by no_new_privs, which
 * an unprivileged process must set first. */
static long confinement(void)
{
    long mode = SYSTEM_CALL(prctl, PR_GET_SECCOMP);
    return mode > 0 ? mode + SYSTEM_CALL(prctl, PR_GET_NO_NEW_PRIVS) : 0;
}

bool run_link_is_confined(void)
{
    return mailbox && confinement() != first_confinement;
}

void run_link_map_mailbox(void)
{
    if (!run_link_exists())
        return;
    char path[PATH_MAX];
    struct stat status;
    int fd = system_open(AT_FDCWD, path_in_folder("/" RUN_MAILBOX_NAME, path), O_RDWR);
    if (fd >= 0 && system_stat(fd, "", &status) == 0 && status.st_size == sizeof *mailbox) {
        SYSTEM_CALL(flock, fd, LOCK_SH | LOCK_NB);
        mailbox = system_map_file(fd, sizeof *mailbox, PROT_READ | PROT_WRITE, MAP_SHARED);
        first_confinement = confinement();
    }
    system_close(fd);
}

/* Anyone can take an abstract address once the run has ended, so its owner is checked. In a user
 * namespace the run's uid appears as the process's own. */
static int connect_by_name(uint64_t deadline)
{
    const char *key = settings_get(SETTING_RUN_KEY);
    char memory[sizeof RUN_ADDRESS_PREFIX + RUN_NAME_LENGTH];
    struct phrase name = phrase_over(memory, sizeof memory);
    phrase_add(&name, RUN_ADDRESS_PREFIX);
    phrase_add(&name, key);
    uid_t owner = 0;
    for (const char *digit = key + RUN_NAME_LENGTH + RUN_SECRET_LENGTH; *digit; digit++)
        owner = owner * 10 + (uid_t)(*digit - '0');
    return transport_connect_abstract(name.text, owner, deadline);
}

/* -ESHUTDOWN if the run was killed. */
static int connect_to_run(void)
{
    char path[PATH_MAX];
    uint64_t deadline = transport_deadline(settings_deadline_ms());
    int fd = transport_connect(path_in_folder("/" RUN_SOCKET_NAME, path), deadline);
    return fd == -ECONNREFUSED ? -ESHUTDOWN : fd < 0 ? connect_by_name(deadline) : fd;
}

bool run_link_is_in_reach(void)
{
    char path[PATH_MAX];
    if (SYSTEM_CALL(faccessat, AT_FDCWD, path_in_folder("/" RUN_SOCKET_NAME, path), W_OK) == 0)
        return true;
    int fd = connect_by_name(transport_deadline(0));
    system_close(fd);
    return fd >= 0 || fd == -ETIMEDOUT;
}

static int post(const struct outgoing *message)
{
    if (!mailbox || __atomic_load_n(&mailbox->is_closed, __ATOMIC_SEQ_CST))
        return -ENOTCONN;
    const uint32_t room = sizeof mailbox->entries;
    uint64_t size = 0;
    for (size_t i = 0; i < message->piece_count; i++)
        size += message->pieces[i].size;
    uint32_t needed = size > room ? room + 1 : (uint32_t)(4 + size + -size % 4);
    uint32_t start = __atomic_load_n(&mailbox->used, __ATOMIC_RELAXED);
    if (start <= room)
        start = __atomic_fetch_add(&mailbox->used, needed, __ATOMIC_SEQ_CST);
    if (start > room || needed > room - start)
        return -ENOSPC;
    struct wire_writer entry = {mailbox->entries + start, needed, 0};
    wire_put_integer(&entry, size, 4);
    entry.size++;
    wire_put_bytes(&entry, message->pieces->data + 1, message->pieces->size - 1);
    for (size_t i = 1; i < message->piece_count; i++)
        wire_put_bytes(&entry, message->pieces[i].data, message->pieces[i].size);
    __atomic_store_n(&entry.data[4], *message->pieces->data, __ATOMIC_SEQ_CST);
    return RUN_LINK_POSTED;
}

int run_link_send(const struct outgoing *message, bool by_mailbox)
{
    if (by_mailbox || run_link_is_confined())
        return post(message);
    int connection = connect_to_run();
    int error = connection < 0 ? connection
                               : transport_send(connection, message,
                                                transport_deadline(settings_deadline_ms()));
    system_close(connection);
    return error == 0 || error == -ESHUTDOWN ? error : post(message);
}

static void put_part(struct wire_writer *writer, struct run_part part)
{
    const char *key = settings_get(SETTING_RUN_KEY);
    part.key = (struct bytes){(const uint8_t *)key, __builtin_strlen(key)};
    part.pid = (uint32_t)SYSTEM_CALL(getpid);
    run_put_part(writer, &part);
}

void run_link_put_part(struct wire_writer *writer, enum run_part_kind kind, unsigned flags)
{
    put_part(writer, (struct run_part){.kind = kind, .detail = (uint8_t)flags});
}

void run_link_tell_uncaptured(enum run_uncaptured_reason reason, const char *program, int file)
{
    if (!run_link_exists())
        return;
    char name_memory[PROGRAM_NAME_MAX];
    struct phrase name = phrase_over(name_memory, sizeof name_memory);
    phrase_add_absolute(&name, program ?: (const char *)startup_value(STARTUP_FILE_NAME));
    uint8_t memory[PROGRAM_NAME_MAX + RUN_KEY_SIZE + 128];
    struct wire_writer writer = {memory, sizeof memory, 0};
    wire_put_header(&writer, WIRE_SUBMIT, (uint8_t[WIRE_ID_SIZE]){0});
    put_part(&writer, (struct run_part){.kind = RUN_PART_UNCAPTURED,
                                        .detail = (uint8_t)reason,
                                        .program = {(uint8_t *)name.text, name.size}});
    wire_end_message(&writer);
    struct bytes message = {memory, writer.size};
    if (writer.size <= writer.capacity)
        run_link_send(&(struct outgoing){&message, 1, &file, file >= 0}, false);
}

void run_link_name_stream(const struct stat *status, char name[RUN_STREAM_NAME_SIZE])
{
    struct phrase phrase = phrase_over(name, RUN_STREAM_NAME_SIZE);
    phrase_add_number(&phrase, status->st_dev, 16, 0);
    phrase_add(&phrase, ":");
    phrase_add_number(&phrase, status->st_ino, 16, 0);
}

int run_link_take_turn(const char *folder, int stream)
{
    struct stat status;
    if (system_stat(stream, "", &status) < 0 || S_ISREG(status.st_mode) ||
        S_ISCHR(status.st_mode) || run_link_is_confined())
        return -1;
    int turn = system_open(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
    while (turn >= 0 && SYSTEM_CALL(flock, turn, LOCK_EX) == -EINTR)
        continue;
    return turn;
}

void run_link_end_turn(int turn)
{
    if (turn >= 0)
        SYSTEM_CALL(flock, turn, LOCK_UN); /* a fork in the meantime would keep it past a close */
    system_close(turn);
}
