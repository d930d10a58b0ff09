#include "lib/snapshot/perf_map.h"

#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/span.h"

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
static bool take_number(struct span *line, uint64_t *number)
{
    span_skip(line, "0x");
    if (!span_take_hex_digits(line, number) || !(span_skip(line, " ") || span_skip(line, "\t")))
        return false;
    *line = span_trim(*line);
    return !span_is_empty(*line);
}

size_t perf_names_take(struct perf_names *names, struct bytes text)
{
    size_t taken = 0;
    for (struct span rest = span_over(text), line;
         span_take_line(&rest, &line) && span_ends(line, "\n");) {
        taken += span_size(line);
        uint64_t start, size;
        if (!take_number(&line, &start) || !take_number(&line, &size))
            continue;
        for (size_t i = count_below(names, start);
             i < names->count && names->addresses[i] - start < size; i++)
            snprintf(names->names[i], PERF_NAME_SIZE, "%.*s", (int)span_size(line), line.at);
    }
    return taken;
}

static bool is_owned(int fd, const struct perf_owner *owner)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || (status.st_uid != owner->uid && status.st_uid != 0))
        return false;
    int64_t boot = (int64_t)(clock_real() - clock_microseconds(CLOCK_BOOTTIME)) / 1000;
    int64_t written = (int64_t)status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000;
    return !owner->start_ms || written + CLOCK_SLACK_MS >= boot + (int64_t)owner->start_ms;
}

void perf_names_load(struct perf_names *names, const struct perf_owner *owner)
{
    char path[32];
    snprintf(path, sizeof path, "%stmp/perf-%d.map", owner->root == AT_FDCWD ? "/" : "",
             owner->pid);
    AUTO_CLOSE int fd = file_open_regular(owner->root, path, O_NOFOLLOW);
    uint8_t chunk[CHUNK_SIZE + 1];
    bool reads_on = fd >= 0 && is_owned(fd, owner);
    for (long offset = 0; reads_on && offset < MAP_SIZE_MAX;) {
        long size = pread(fd, chunk, CHUNK_SIZE, offset);
        if (size <= 0)
            break;
        reads_on = size == CHUNK_SIZE;
        chunk[size] = '\n'; /* the last line may lack its end */
        offset +=
            (long)perf_names_take(names, (struct bytes){chunk, (size_t)size + !reads_on}) ?: size;
    }
}
