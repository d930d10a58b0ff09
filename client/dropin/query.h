/* One line of llvm-symbolizer's input: [CODE|DATA|FRAME] [[FILE:|BUILDID:]MODULE] ADDRESS,
 * where SYMBOL[+OFFSET] can stand for the address. */
#pragma once

#include "proto/identity.h"

enum query_kind {
    QUERY_CODE,
    QUERY_DATA,
    QUERY_FRAME,
};

struct query {
    enum query_kind kind;
    const char *module; /* a path, or the digits of a build-id; "" if there is none */
    bool by_build_id;
    bool has_address;
    uint64_t address;
    const char *symbol; /* what stands in place of an address, or NULL */
    uint64_t offset;    /* from that symbol */
};

/* `query` comes in with the module of the command line, if any. Its strings then point into
 * `line`, which is changed. Returns NULL, or what is wrong with the line. */
const char *query_parse(char *line, struct query *query);

/* Reads a number as llvm-symbolizer does: in decimal, unless it starts with 0x, 0b, 0o or 0. */
bool query_parse_number(const char *text, uint64_t *number);
