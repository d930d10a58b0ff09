/* Every kind of look-up, for the fuzzers of the index and the indexer. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/index/parts.h"

enum {
    QUERIED_END = 0x1000, /* the seeds end below it */
    QUERIED_STRIDE = 23,
    QUERIED_ITEMS_MAX = 32,
};

/* Reading a string to its end is what lets ASan judge it. */
static inline void read_text(const char *text)
{
    static volatile size_t length;
    length += text ? strlen(text) : 0;
}

static inline bool query_address(struct index *index, uint64_t address)
{
    struct source_frame frames[4];
    int depth = index_find_code(index, address, frames, COUNT_OF(frames));
    if (depth > INDEX_INLINE_DEPTH_MAX)
        abort();
    for (int i = 0; i < depth && i < (int)COUNT_OF(frames); i++) {
        read_text(frames[i].function);
        read_text(frames[i].bare_name);
        read_text(frames[i].file);
        read_text(frames[i].symbol_file);
    }
    read_text(index_find_listed_name(index, address));
    read_text(index_problem_at(index, address));
    index_covers(index, address);
    uint64_t start;
    if (index_find_start(index, address, &start) > 0 && start > address)
        abort();
    struct source_start starts[COUNT_OF(frames)];
    if (index_find_starts(index, address, starts, COUNT_OF(starts)) == 0)
        for (size_t i = 0; i < COUNT_OF(starts); i++)
            read_text(starts[i].file);
    index_section_offset(index, address);
    struct source_variable variable;
    if (index_find_data(index, address, &variable) > 0) {
        read_text(variable.name);
        read_text(variable.file);
    }
    struct source_local local;
    int found = 1;
    for (size_t i = 0; i < QUERIED_ITEMS_MAX && found > 0; i++) {
        if ((found = index_find_local(index, address, i, &local)) > 0) {
            read_text(local.function);
            read_text(local.name);
            read_text(local.file);
        }
    }
    return found >= 0;
}

/* False if the index is, or turns out to be, damaged. */
static inline bool query_index(struct bytes bytes)
{
    struct index *index;
    struct cursor rest = cursor_over(bytes);
    if (index_open(&rest, &index) < 0)
        return false;
    read_text(index_info(index)->problem);
    struct index_search search;
    for (size_t i = 0; i < QUERIED_ITEMS_MAX && index_get_search(index, i, &search) > 0; i++) {
        read_text(search.what);
        read_text(search.path);
        read_text(search.detail);
    }
    struct index_symbol symbol;
    for (size_t i = 0; i < QUERIED_ITEMS_MAX && index_get_symbol(index, i, &symbol) > 0; i++)
        index_find_symbol(index, symbol.name, i % 2, &symbol);
    bool sound = query_address(index, UINT64_MAX);
    for (uint64_t address = 0; sound && address < QUERIED_END; address += QUERIED_STRIDE)
        sound = query_address(index, address);
    index_close(index);
    return sound;
}

/* Whatever the indexer was given, what it wrote to `fd` must be a sound index. */
static inline void query_written_index(int fd, struct parts *parts)
{
    if (parts_load(parts, fd, (uint64_t)lseek(fd, 0, SEEK_CUR), false) < 0 ||
        !query_index(parts_file(parts)))
        abort();
}
