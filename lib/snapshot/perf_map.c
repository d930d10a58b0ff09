#include "lib/snapshot/perf_map.h"

#include <time.h>

#include "lib/raw/phrase.h"
#include "lib/raw/system_call.h"

enum {
    CHUNK_SIZE = 32 * 1024, /* a longer line is passed over */
    MAP_SIZE_MAX = 1 << 30,
    CLOCK_SLACK_MS = 1000,
};

static size_t count_below(const struct perf_names *names, uint64_t address)
{
    size_t low = 0, high = names->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (names->addresses[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void perf_names_want(struct perf_names *names, uint64_t address)
{
    size_t place = count_below(names, address);
    if (names->count == PERF_ADDRESSES_MAX ||
        (place < names->count && names->addresses[place] == address))
        return;
    for (size_t i = names->count++; i > place; i--)
        names->addresses[i] = names->addresses[i - 1];
    names->addresses[place] = address;
}

const char *perf_names_get(const struct perf_names *names, uint64_t address)
{
    size_t place = count_below(names, address);
    return place < names->count && names->addresses[place] == address && *names->names[place]
               ? names->names[place]
               : NULL;
}

/* A number in hex, with or without "0x", and the blanks after it. */
static uint64_t take_number(struct cursor *line)
{
    uint64_t number = 0;
    if (cursor_left(line) > 2 && line->at[0] == '0' && line->at[1] == 'x')
        line->at += 2;
    for (uint8_t digit; (digit = cursor_u8(line)) != ' ' && digit != '\t' && !line->failed;) {
        bool is_letter = (digit | ' ') >= 'a' && (digit | ' ') <= 'f';
        if (!is_letter && (digit < '0' || digit > '9'))
            cursor_fail(line);
        number = number << 4 | ((digit & 15U) + (is_letter ? 9 : 0));
    }
    while (cursor_left(line) && *line->at == ' ')
        line->at++;
    return number;
}

static void take_line(struct perf_names *names, struct cursor line)
{
    line.end -= cursor_left(&line) && line.end[-1] == '\r';
    uint64_t start = take_number(&line), size = take_number(&line);
    size_t length = cursor_left(&line) < PERF_NAME_SIZE ? cursor_left(&line) : PERF_NAME_SIZE - 1;
    for (size_t i = count_below(names, start);
         length && i < names->count && names->addresses[i] - start < size; i++) {
        __builtin_memcpy(names->names[i], line.at, length);
        names->names[i][length] = '\0';
    }
}

size_t perf_names_take(struct perf_names *names, struct bytes text)
{
    size_t start = 0;
    for (size_t end = 0; end < text.size; end++) {
        if (text.data[end] == '\n') {
            take_line(names, cursor_over((struct bytes){text.data + start, end - start}));
            start = end + 1;
        }
    }
    return start;
}

static int64_t clock_ms(clockid_t clock)
{
    struct kernel_time now = {0};
    SYSTEM_CALL(clock_gettime, clock, &now);
    return (int64_t)now.seconds * 1000 + now.fraction / 1000000;
}

static bool is_owned(int fd, const struct perf_owner *owner)
{
    struct stat status;
    if (system_stat(fd, "", &status) < 0 || !S_ISREG(status.st_mode) ||
        (status.st_uid != owner->uid && status.st_uid != 0))
        return false;
    int64_t boot = clock_ms(CLOCK_REALTIME) - clock_ms(CLOCK_BOOTTIME);
    int64_t written = (int64_t)status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000;
    return !owner->start_ms || written + CLOCK_SLACK_MS >= boot + (int64_t)owner->start_ms;
}

void perf_names_load(struct perf_names *names, const struct perf_owner *owner)
{
    char memory[32];
    struct phrase path = phrase_over(memory, sizeof memory);
    phrase_add(&path, owner->root == AT_FDCWD ? "/tmp/perf-" : "tmp/perf-");
    phrase_add_number(&path, (uint32_t)owner->pid, 10, 0);
    phrase_add(&path, ".map");
    int fd = names->count ? system_open(owner->root, path.text, O_RDONLY | O_NOFOLLOW) : -1;
    uint8_t chunk[CHUNK_SIZE + 1];
    bool reads_on = fd >= 0 && is_owned(fd, owner);
    for (long offset = 0; reads_on && offset < MAP_SIZE_MAX;) {
        long size = SYSTEM_CALL(pread64, fd, chunk, CHUNK_SIZE, offset);
        if (size <= 0)
            break;
        reads_on = size == CHUNK_SIZE;
        chunk[size] = '\n'; /* the last line may lack its end */
        offset +=
            (long)perf_names_take(names, (struct bytes){chunk, (size_t)size + !reads_on}) ?: size;
    }
    system_close(fd);
}
