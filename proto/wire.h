/* The wire format, which is also the format of spool files. docs/formats.md describes it.
 *
 * A message is a header and a run of records. Integers are little-endian; a string is a u32 size
 * and that many bytes. A reader skips records that it does not know, and ignores bytes after the
 * fields that it knows, so both can be added within a version. Nothing here allocates. */
#pragma once

#include "proto/call_site.h"
#include "proto/cursor.h"
#include "proto/identity.h"

enum {
    WIRE_VERSION = 1,
    WIRE_ID_SIZE = 16,
    WIRE_HEADER_SIZE = 28,       /* "SYMD", u16 version, u16 type, u32 size of the records, id */
    WIRE_RECORD_HEADER_SIZE = 6, /* u16 type, u32 size of the fields */
    WIRE_REPLY_SIZE =
        WIRE_HEADER_SIZE + WIRE_RECORD_HEADER_SIZE + 2 + 4, /* with no text or answer */
    WIRE_ANY_MODULE = 0xffff, /* in place of a module's number: find it by address */
};

enum wire_limit {
    WIRE_PACKET_MAX =
        64 * 1024, /* a longer message is cut into packets anywhere after its header */
    WIRE_MESSAGE_MAX = 128 * 1024 * 1024,
    WIRE_DESCRIPTORS_MAX = 253, /* all travel with the first packet */
    WIRE_STRING_MAX = 128 * 1024,
    WIRE_MODULES_MAX = 4096,
    WIRE_STACKS_MAX = 100000,
    WIRE_FRAMES_MAX = 2000000, /* in all of a report's stacks */
    WIRE_LOCATIONS_MAX = 100000,
    WIRE_THREADS_MAX = 100000,
    WIRE_NOTES_MAX = 4096,
    WIRE_QUERIES_MAX = 256,
};

/* Every request gets one reply, with the request's id. A connection carries any number of
 * requests, one at a time. */
enum wire_message_type {
    WIRE_SUBMIT = 1, /* a raw report; its id is the report's. WIRE_OK means that it is journaled */
    WIRE_LOOKUP = 2, /* MODULEs, DESCRIPTORS and QUERYs; the reply has an ANSWER for each QUERY */
    WIRE_STATUS = 3, /* no records; the reply's RESULT text is a JSON object */
    WIRE_WAIT = 4,   /* a SELECTOR; the reply comes once the selected reports are stored */
    WIRE_REPLY = 5,  /* a RESULT, then any ANSWERs */
    /* A raw report and a ROOM. It is not stored, and the reply's RESULT text is the finished one.
     * WIRE_NO_SPACE says that it was cut. */
    WIRE_RENDER = 6,
};

enum wire_record_type {
    WIRE_TITLE = 1,    /* string title, string kind, string tool; the last two may be empty */
    WIRE_PROCESS = 2,  /* u32 pid, u16 e_machine, string program, string working directory,
                          string arguments (each ended by NUL), string run; and then, or not,
                          string test, string variables (each NAME=VALUE and a NUL) */
    WIRE_MODULE = 3,   /* see wire_put_module; modules are numbered from 0 in order */
    WIRE_STACK = 4,    /* u64 thread, u8 truncated, string title */
    WIRE_FRAMES = 5,   /* more frames of the last STACK, each u64 pc, u8 kind, u16 module */
    WIRE_LOCATION = 6, /* u8 kind, u16 module, u64 address, u64 size, u64 thread, u32 descriptor,
                          string name */
    WIRE_THREAD = 7,   /* u64 id, u64 parent, string name; then perhaps string state, u64 address
                          of the mutex that it waits for, u64 thread that holds that */
    WIRE_NOTE = 8,     /* string key, string value */
    WIRE_LOG = 9,      /* more bytes of one report as a sanitizer printed it */
    WIRE_DESCRIPTORS = 10, /* for each descriptor passed, the u16 number of its module */
    WIRE_TRUNCATED = 11,   /* no fields: the producer had to leave something out */
    WIRE_QUERY = 12,       /* u8 kind, u8 flags, u16 module, u32 capacity, u64 link-time address */
    WIRE_SELECTOR = 13,    /* u8 kind, string value */
    WIRE_RESULT = 14,      /* u16 result, string text */
    WIRE_ANSWER = 15,      /* llvm-symbolizer's reply to the query, shorter than its capacity */
    WIRE_PART = 16,        /* only in a message to `symctl run`: see run.h */
    WIRE_INPUT = 17,       /* u64 size, string path: the file that caused the report */
    WIRE_SOURCE =
        20,         /* u32 stack, u32 frame, string function, string file, u32 line, u32 column:
                       the producer's name for a frame that has come. A further one is its caller */
    WIRE_HOST = 21, /* string host's name, string release */
    WIRE_ROOM = 22, /* u32 the most bytes of text that the reply to a RENDER may have */
    /* Empty. The reply to this SUBMIT need not wait until the report is on the disk. */
    WIRE_PROMPT = 23,
    /* u32 a frame of the last STACK that has come, u32 how many were left out before it. */
    WIRE_LEFT_OUT = 24,
};

/* A memfd with this mode is not a module's file, but a copy of what was loaded of it. */
#define WIRE_COPY_MODE 01400

enum wire_module_flag {
    /* The file at the path may not be the one that was loaded: only a build-id can prove it. */
    WIRE_MODULE_UNVERIFIED = 1,
};

/* The values are those on the wire and in the C API. */
enum location_kind {
    LOCATION_PENDING = 0, /* a placeholder: becomes GLOBAL or UNRESOLVED */
    LOCATION_HEAP = 1,
    LOCATION_STACK = 2,
    LOCATION_TLS = 3,
    LOCATION_FD = 4,
    LOCATION_GLOBAL = 5,
    LOCATION_UNRESOLVED = 6,
    LOCATION_KIND_COUNT,
};

/* In place of a thread's id. Sanitizers number their main thread 0. */
#define WIRE_NO_THREAD UINT64_MAX

/* In place of the size of an input that could not be looked at. */
#define WIRE_NO_SIZE UINT64_MAX

enum wire_query_kind {
    WIRE_QUERY_CODE = 0,
    WIRE_QUERY_DATA = 1,
    WIRE_QUERY_FRAME = 2, /* the local variables of the function at an address */
};

enum wire_query_flag {
    WIRE_QUERY_NO_WAIT = 1, /* start the index if there is none, but reply WIRE_NOT_READY now */
    WIRE_QUERY_NO_INLINES = 2,
    WIRE_QUERY_NO_DEMANGLE = 4,
    /* Names and paths as the symbolizer of that compiler's sanitizers spells them. With both,
     * it is the compiler of the module. */
    WIRE_QUERY_AS_GCC = 8,
    WIRE_QUERY_AS_CLANG = 16,
};

enum wire_selector_kind {
    WIRE_SELECT_ID = 0,     /* reports whose id in hex starts with the value */
    WIRE_SELECT_RUN = 1,    /* reports of the run that the value names, and of those inside it */
    WIRE_SELECT_LATEST = 2, /* the report received last */
    /* Any report after those that the value counts. The reply's text is the next such value. */
    WIRE_SELECT_NEXT = 3,
};

enum wire_result {
    WIRE_OK = 0,
    WIRE_MALFORMED = 1, /* final, as is the next */
    WIRE_TOO_LARGE = 2,
    WIRE_UNSUPPORTED = 3, /* from here on a report is worth spooling */
    WIRE_BUSY = 4,
    WIRE_NO_SPACE = 5,
    WIRE_DENIED = 6,
    WIRE_NOT_READY = 7,
};

struct wire_header {
    uint16_t version;
    uint16_t type;
    uint32_t size; /* of the records after the header */
    uint8_t id[WIRE_ID_SIZE];
};

struct wire_module {
    uint64_t bias;       /* run-time address minus link-time address */
    uint64_t start, end; /* run-time addresses */
    uint32_t flags;
    struct file_stamp stamp;
    struct build_id build_id;
    struct bytes path;
};

struct wire_thread {
    uint64_t id, parent;
    const char *name, *state;
    uint64_t mutex, holder;
};

struct wire_source {
    uint32_t stack, frame;
    const char *function, *file;
    uint32_t line, column;
};

/* Calls to these then need no table, which keeps the shim small. */
#pragma GCC visibility push(hidden)

/* Reading. */

/* False if `message` is shorter than a header or lacks the magic. The version is not checked. */
bool wire_get_header(struct bytes message, struct wire_header *header);
/* False at the end of `records`, and at a record that overruns them, which sets `failed`. */
bool wire_next_record(struct cursor *records, uint16_t *type, struct cursor *fields);
/* The same, passing over the records of other types. */
bool wire_next_of_type(struct cursor *records, uint16_t wanted, struct cursor *fields);
struct bytes wire_get_string(struct cursor *fields);
void wire_get_module(struct cursor *fields, struct wire_module *module);

/* Writing, into the caller's memory. What does not fit is counted but not written, so a writer
 * with no memory measures a message, and `size > capacity` tells that it overflowed. */

struct wire_writer {
    uint8_t *data;
    size_t capacity;
    size_t size;
};

void wire_put_header(struct wire_writer *writer, enum wire_message_type type,
                     const uint8_t id[WIRE_ID_SIZE]);
/* Sets the size in the header, at the start of the writer, to cover all that was written. */
void wire_end_message(struct wire_writer *writer);
/* Returns the mark to give to wire_end_record. */
size_t wire_begin_record(struct wire_writer *writer, enum wire_record_type type);
void wire_end_record(struct wire_writer *writer, size_t mark);
void wire_put_integer(struct wire_writer *writer, uint64_t value, size_t width);
void wire_put_bytes(struct wire_writer *writer, const void *data, size_t size);
void wire_put_string(struct wire_writer *writer, const void *data, size_t size);
/* A string from NUL-terminated `text`, cut at WIRE_STRING_MAX. NULL is the empty string. */
void wire_put_text(struct wire_writer *writer, const char *text);
/* Each writes a whole record. */
void wire_put_module(struct wire_writer *writer, const struct wire_module *module);
void wire_put_thread(struct wire_writer *writer, const struct wire_thread *thread);
void wire_put_source(struct wire_writer *writer, const struct wire_source *source);
void wire_put_input(struct wire_writer *writer, const char *path, uint64_t size);
/* A NOTE or a HOST. */
void wire_put_pair(struct wire_writer *writer, enum wire_record_type type, const char *first,
                   const char *second);

/* Whole messages, but for the `more` bytes of records that the caller sends after a reply's RESULT.
 */
void wire_put_reply(struct wire_writer *writer, const uint8_t id[WIRE_ID_SIZE],
                    enum wire_result result, const char *text, size_t more);
void wire_put_wait(struct wire_writer *writer, enum wire_selector_kind kind, const char *value);

#pragma GCC visibility pop
