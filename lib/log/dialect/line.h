/* What one line of a log says, in any dialect. Each line is read once, into this. Its spans point
 * into the line's text. */
#pragma once

#include "lib/base/span.h"
#include "proto/wire.h"

enum {
    PAGE_SIZE_MIN = 4096 /* a module's bias is a multiple of it */
};

/* What a place's `offset` counts from. */
enum offset_base {
    BASE_LINK,         /* nothing: it is a link-time address */
    BASE_NONE,         /* there is no offset */
    BASE_SYMBOL,       /* the start of `function` */
    BASE_FIRST_PAGE,   /* of the module, in memory */
    BASE_FILE,         /* the start of the module's file */
    BASE_CODE_MAPPING, /* the first page of its code, of which `mapping_size` bytes are mapped */
};

/* Where some code or data is, as far as the log tells. */
struct place {
    bool has_address;
    bool is_in_program; /* which the log does not name */
    bool is_return;     /* a return address, which its producer has not moved back */
    bool is_exact;      /* a faulting or interrupted instruction */
    bool is_short;      /* in a form in which no sanitizer prints a build-id */
    bool is_guessed;    /* its `module` was not found, and is taken for the program's title */
    enum offset_base base;
    uint64_t address; /* at run time */
    uint64_t offset, mapping_size;
    struct span module;   /* a path or a base name; empty if unknown */
    struct span build_id; /* in hex; may be empty */
    struct span function; /* as the producer named it, mangled or not; may be empty */
    /* Where nothing marks the ends of `module`: the text that it may have, up to its end. */
    struct span label;
};

enum line_kind {
    LINE_TEXT,        /* nothing that a dialect knows */
    LINE_HEADER,      /* starts a report */
    LINE_REMARK,      /* stands in for the header of a report that has none */
    LINE_FRAME,       /* of a stack */
    LINE_THREAD,      /* describes a thread */
    LINE_MODULE,      /* gives the build-id of a module, in `place` */
    LINE_LOCATION,    /* tells what lies at an address */
    LINE_ACCESS,      /* gives the address of a racing access, in `place` */
    LINE_NOTE,        /* UBSan's, at a `place` that has no source location */
    LINE_SUMMARY,     /* a sanitizer's */
    LINE_DEDUP_TOKEN, /* a sanitizer's, with placeholders in `names` */
    LINE_PLACEHOLDER, /* any other that has one, such as a frame in the user's own format */
};

/* What the line has where the names of its place belong. */
enum naming {
    NAMING_DONE, /* the names, or else it needs none */
    NAMING_RAW,
    NAMING_PLACEHOLDER,
};

/* The shape of a report, which tells where it ends. */
enum log_form {
    FORM_NONE,
    FORM_ERROR,     /* ends with "ABORTING" or "Exiting", unless its process recovers */
    FORM_SHORT,     /* a leak or libFuzzer's finding: ends with its SUMMARY */
    FORM_UNDEFINED, /* UBSan's: the same, but often it has neither stack nor SUMMARY */
    FORM_THREAD,    /* ThreadSanitizer's: ends with a line of equals signs */
    FORM_STACK,     /* a sanitizer's stack with no header: ends where the next one starts */
    FORM_TRACE,     /* any number of headers, of which the later say more, and then frames */
    FORM_ONE_LINE,  /* the header is all, and its `place` is the only frame */
};

struct header_line {
    enum log_form form;
    uint32_t pid;               /* 0 if it is not printed */
    bool has_vague_kind;        /* the SUMMARY may have a better one */
    struct span tool;           /* the reader fills in the dialect's, if this is left empty */
    struct span title, kind;    /* each may be empty; the kind is the same in every run */
    struct span location;       /* in the source, for UBSan */
    struct span frames_in_line; /* frames that follow on this line, separated by spaces */
    bool is_of_signal;          /* a sanitizer's: its stack starts at a faulting instruction */
    bool precedes_fault; /* the PC is printed after it, so an earlier one is another crash's */
};

struct frame_line {
    bool is_numbered; /* from 0 in each stack */
    bool has_thread_layout;
    bool is_fault;         /* printed ahead of its trace, in which it may come again */
    bool is_signal_return; /* the next frame was interrupted */
    bool may_be_text;      /* it is a frame only if the program proves to fit it */
    uint8_t frames_to_end; /* 1 for a thread's outermost frame, 2 for the one before; else 0 */
    uint64_t number;
    struct span number_text;
    struct span module_text; /* a sanitizer's "(MODULE+0xOFFSET)" */
};

struct thread_line {
    uint64_t id, parent;
    bool owns_next_stack;
    struct span name;
};

struct location_line {
    enum location_kind kind;
    int descriptor;
    bool is_raced;    /* ThreadSanitizer's: the address, if it is 0, is that of the last access */
    uint64_t address; /* of the access, or of a heap block */
    uint64_t thread;
    uint64_t start, size; /* `start` is a global's */
    struct span name;
    bool is_beside; /* the access was before the global, and `address` is its start */
};

struct log_line {
    struct span text; /* without colours and without its ending */
    enum line_kind kind;
    const struct dialect *dialect; /* NULL for LINE_TEXT, for which the rest is not set */
    const char *start;             /* of the dialect's own text, after any prefix */
    struct place place;
    enum naming naming;
    struct span names;            /* what the names replace; where they are added, an empty span */
    struct span program_build_id; /* in hex; it holds for the whole trace that has this line */
    /* For the dialect's rules: whether its header came lately, and how many frames since. */
    bool follows_header, knows_fault;
    unsigned frames_before;
    union {
        struct header_line header; /* also for a remark */
        struct frame_line frame;
        struct thread_line thread;
        struct location_line location;
        struct span summary_kind;
    };
};

enum {
    RULE_MARKS_MAX = 4
};

/* One sort of line. It is tried on the lines that hold one of its `marks`, which have three bytes
 * or more. With no marks, it is tried on the lines that follow a header of its dialect. `read` gets
 * a line that has only its text, and may leave anything in it if it returns false. */
struct line_rule {
    enum line_kind kind;
    bool (*read)(struct log_line *line);
    const char *marks[RULE_MARKS_MAX];
};

struct dialect {
    const char *tool;
    const struct line_rule *rules; /* the first that fits counts; one with no `read` ends them */
};

/* For a frame to which names are added at `position`. It has them already if " in " follows `rest`.
 */
static inline void line_add_names_at(struct log_line *line, const char *rest, const char *position)
{
    line->naming = span_find(span_between(rest, line->text.end), " in ") ? NAMING_DONE : NAMING_RAW;
    line->names = span_between(position, position);
}

/* Sets the start to the first `mark`, and gives what follows that. */
static inline bool line_start_at(struct log_line *line, const char *mark, struct span *rest)
{
    line->start = span_find(line->text, mark);
    *rest = span_between(line->start ? line->start + strlen(mark) : line->text.end, line->text.end);
    return line->start;
}
