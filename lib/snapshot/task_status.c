#include "lib/snapshot/task_status.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/raw/phrase.h"
#include "lib/raw/system_call.h"

enum {
    /* Counted from the state, which follows the name. */
    FIELD_PARENT = 1,
    FIELD_CHILD_FAULTS = 8,
    FIELD_START = 19,
    FIELD_MAPPED = 20,
    MILLISECONDS_PER_TICK = 10,
    NAMESPACE_LEVELS_MAX = 33,
};

int task_open(int id, const char *name, int flags)
{
    char memory[64];
    struct phrase path = phrase_over(memory, sizeof memory);
    phrase_add(&path, "/proc/");
    phrase_add_number(&path, (uint64_t)id, 10, 0);
    phrase_add(&path, "/");
    phrase_add(&path, name);
    return system_open(AT_FDCWD, path.text, flags);
}

bool task_status_read(int id, struct task_status *status)
{
    /* The file that is directly under /proc/ID adds up the times of all threads. */
    char memory[32], text[512];
    struct phrase name = phrase_over(memory, sizeof memory);
    phrase_add(&name, "task/");
    phrase_add_number(&name, (uint64_t)id, 10, 0);
    phrase_add(&name, "/stat");
    int fd = task_open(id, name.text, O_RDONLY);
    long size = fd < 0 ? fd : SYSTEM_CALL(read, fd, text, sizeof text - 1);
    system_close(fd);
    if (size <= 0)
        return false;
    text[size] = '\0';
    /* The name is in parentheses, and can have some of its own. */
    char *end = text + size;
    while (end > text && *end != ')')
        end--;
    *end = '\0';
    const char *start = phrase_find(text, "(");
    if (!start || end + 2 >= text + size)
        return false;
    *status = (struct task_status){.state = end[2]};
    name = phrase_over(status->name, sizeof status->name);
    phrase_add(&name, start);
    unsigned field = 0;
    for (const char *at = end + 2; *at; at++) {
        if (*at == ' ')
            field++;
        else if (field == FIELD_PARENT)
            status->parent = status->parent * 10 + (*at - '0');
        else if (field == FIELD_CHILD_FAULTS)
            status->child_faults = status->child_faults * 10 + (uint64_t)(*at - '0');
        else if (field == FIELD_MAPPED)
            status->mapped_bytes = status->mapped_bytes * 10 + (uint64_t)(*at - '0');
        else if (field == FIELD_START)
            status->start_ms =
                status->start_ms * 10 + (uint64_t)(*at - '0') * MILLISECONDS_PER_TICK;
    }
    return true;
}

size_t task_status_numbers(struct span status, const char *key, unsigned *numbers, size_t room)
{
    size_t count = 0;
    uint64_t number;
    if (span_skip_past(&status, key))
        while (count < room && (span_skip(&status, "\t") || span_skip(&status, " ")) &&
               span_take_decimal(&status, &number))
            numbers[count++] = (unsigned)number;
    return count;
}

size_t task_status_inner_id(struct span status, int *id)
{
    unsigned ids[NAMESPACE_LEVELS_MAX];
    size_t count = task_status_numbers(status, "\nNSpid:", ids, COUNT_OF(ids));
    *id = count ? (int)ids[count - 1] : *id;
    return count;
}

int task_next_id(DIR *folder)
{
    int id = 0;
    for (struct dirent *entry; folder && !id && (entry = readdir(folder));)
        id = (int)phrase_to_number(entry->d_name);
    return id;
}

int task_find_live_thread(int pid)
{
    AUTO_CLOSE int process = task_open(pid, "", O_PATH);
    AUTO_DIRECTORY DIR *threads = NULL;
    file_list_directory(process, "task", &threads);
    struct task_status status;
    for (int id; (id = task_next_id(threads));)
        if (task_status_read(id, &status) && status.state != 'Z')
            return id;
    return 0;
}

const char *task_state_name(char state)
{
    return state == 'R'                   ? "running"
           : state == 'D'                 ? "uninterruptible"
           : state == 'T' || state == 't' ? "stopped"
           : state == 'Z' || state == 'X' ? "ended"
                                          : "sleeping";
}
