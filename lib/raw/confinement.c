#include "lib/raw/confinement.h"

#include "lib/raw/phrase.h"
#include "lib/raw/settings.h"
#include "lib/raw/system_call.h"

enum {
    WHOLE_FILE_SIZE = 2048,
    SMALL_CHUNK_SIZE = 256, /* for a stack that may be small */
};

static unsigned trusted;
static int last_pid;

/* Linux 5.9 added the count, after the mode. Before that, any filters count as one. */
static unsigned count_filters(const char *path, size_t chunk_size)
{
    int fd = (int)SYSTEM_CALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    char chunk[chunk_size], line[32];
    size_t length = 0;
    unsigned count = 0;
    bool is_done = fd < 0;
    for (long size; !is_done && (size = SYSTEM_CALL(read, fd, chunk, chunk_size)) > 0;) {
        for (long i = 0; i < size && !is_done; i++) {
            if (length + 1 < sizeof line)
                line[length++] = chunk[i];
            if (chunk[i] != '\n')
                continue;
            line[length] = '\0';
            length = 0;
            const char *value;
            if ((value = phrase_after(line, "Tgid:\t")))
                last_pid = (int)phrase_to_number(value);
            if ((value = phrase_after(line, "Seccomp:\t")))
                count = *value != '0';
            if ((is_done = (value = phrase_after(line, "Seccomp_filters:\t"))))
                count = phrase_to_number(value);
        }
    }
    system_close(fd);
    return count;
}

unsigned confinement_count_filters(void)
{
    return count_filters("/proc/self/status", WHOLE_FILE_SIZE);
}

bool confinement_start(void)
{
    unsigned count = confinement_count_filters();
    const char *given = settings_get(SETTING_FILTERS);
    trusted = given ? phrase_to_number(given) : count;
    return system_calls_are_barred |= count > trusted;
}

bool confinement_look(void)
{
    if (count_filters("/proc/thread-self/status", SMALL_CHUNK_SIZE) > trusted)
        system_calls_are_barred = true;
    return system_calls_are_barred;
}

unsigned confinement_trusted_filters(void)
{
    return trusted;
}

int confinement_pid(void)
{
    int pid = (int)SYSTEM_CALL(getpid);
    if (pid > 0)
        last_pid = pid;
    return pid > 0 ? pid : last_pid;
}
