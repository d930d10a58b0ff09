/* The lines of a sanitizer's report that hold addresses, and the one that starts it.
 *
 * Each reader takes a line without colours or line ending. It may have any prefix and suffix. */
#pragma once

#include "lib/base/span.h"

/* Where some code or data is, as far as the log tells. Code addresses are already adjusted. */
struct place {
    bool has_address;
    uint64_t address;   /* at run time */
    struct span module; /* a path or a base name; empty if unknown, and then so is `offset` */
    uint64_t offset;
    struct span build_id; /* in hex; may be empty */
    bool is_short;        /* in a form in which no runtime prints a build-id */
};

enum naming {
    NAMING_RAW, /* symbolize=0 */
    NAMING_PLACEHOLDER,
    NAMING_DONE,
};

/*     #0 0x4011d6 in FUNCTION FILE:LINE                  most runtimes
 *     #0 0x4011d6  (/PATH+0x11d6) (BuildId: HEX)
 *     #0 FUNCTION FILE:LINE (NAME+0x11d6) (BuildId: HEX) ThreadSanitizer */
struct frame_line {
    struct span prefix; /* without the runtime's indentation */
    uint64_t number;
    struct span number_text; /* after the '#' */
    bool thread_layout;
    enum naming naming;
    struct place place;
    /* Unless the naming is done: from the function's place to the end of the build-id. */
    struct span names;
    struct span module_text; /* "(MODULE+0xOFFSET)" */
};

bool line_read_frame(struct span line, struct frame_line *frame);

/* SUMMARY: TOOL: KIND (/PATH+0x11d6) (BuildId: HEX) in FUNCTION */
struct summary_line {
    const char *start;
    struct span tool;
    struct span rest; /* from the kind on */
    enum naming naming;
    struct place place;
    struct span names; /* unless the naming is done: from the module to the end of the function */
};

bool line_read_summary(struct span line, struct summary_line *summary);

enum header_form {
    HEADER_ERROR,     /* ==PID==ERROR: TOOL: MESSAGE, MemorySanitizer's WARNING, a failed CHECK */
    HEADER_THREAD,    /* WARNING: ThreadSanitizer: MESSAGE (pid=PID) */
    HEADER_UNDEFINED, /* LOCATION: runtime error: MESSAGE */
};

struct header_line {
    const char *start;
    enum header_form form;
    uint64_t pid; /* 0 if it is not printed */
    struct span tool, message, location;
};

bool line_read_header(struct span line, struct header_line *header);

/* Any words after a sanitizer's name. Most are no findings, so this is for a report's first line.
 */
bool line_read_remark(struct span line, struct header_line *header);

/* ubsan: add-overflow by 0x4011d6          UBSan's minimal runtime; 0 if it prints no address */
bool line_read_minimal(struct span line, struct span *kind, uint64_t *return_address);

/*   Location is global 'NAME' of size 8 at 0x404090 (MODULE+0x4090)        ThreadSanitizer */
struct thread_global_line {
    enum naming naming;
    struct span name;
    uint64_t size, start;
    struct place place; /* of the byte that was accessed */
    struct span names;  /* from the name's opening quote to the end of the line's last address */
};

bool line_read_thread_global(struct span line, struct thread_global_line *global);

/* 0x404098 is located ... global variable 'NAME' defined in 'FILE' (0x404090) of size 8 */
struct address_global_line {
    struct span name, definition;
    uint64_t start, size;
};

bool line_read_address_global(struct span line, struct address_global_line *global);

/* (MODULE+0x11d6): note: f defined here          UBSan, where it has no source location */
bool line_read_diagnostic(struct span line, struct place *place, struct span *found);

struct placeholder {
    struct span text;
    bool is_data;
    uint64_t address;
};

/* The first placeholder in `text`. */
bool line_find_placeholder(struct span text, struct placeholder *placeholder);

/* Reads "(MODULE+0xOFFSET)" and any build-id from the start of `text`. */
bool line_take_module(struct span *text, struct place *place);

/* The same for the last module in `text`. `found` is what it covers. */
bool line_find_module(struct span text, struct place *place, struct span *found);
