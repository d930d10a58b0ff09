/* The one reader that finds reports in text: in what one thread's sanitizers are printing, or in
 * the lines that one process has in a log.
 *
 * It knows where a report starts, which lines lead up to it, and which line is surely its last.
 * Many have no such line, so it also knows when one is whole. Every byte that is added comes out
 * exactly once, in order. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/log/dialect/reader.h"
#include "lib/log/trace.h"

enum {
    LOG_STREAM_REPORT_MAX = 64 * 1024 * 1024 /* past it, a report's further lines are other text */
};

/* What is known of the runtime, beside its text. */
struct log_habits {
    bool is_dying; /* so its report goes on until the process ends */
    bool has_summary, undefined_has_summary, undefined_has_stack;
    /* The text is a log: nothing is known of the runtime, the start may be missing, and the
     * program's own output comes between and after a report's lines. */
    bool is_log;
};

/* A report, or text that is none. It has its colours. */
struct log_segment {
    struct span text;
    size_t released; /* so many bytes at its start were given by log_stream_release before */
    bool is_report, is_truncated;
};

enum log_stream_state {
    STREAM_OUTSIDE,
    STREAM_AFTER_REMARK,   /* the lines so far lead up to a report if a stack or a death follows */
    STREAM_AFTER_PREAMBLE, /* they lead up to the header that comes next */
    STREAM_OPEN,           /* in a report, of which more must follow */
    STREAM_WHOLE,          /* nothing is missing, but the runtime may still add to it */
};

/* All zero, but for the callbacks and `context`, is the start of a stream. */
struct log_stream {
    void (*take)(void *context, const struct log_segment *segment);
    /* If set, it gets each line that joins the report at hand, before that report is taken. */
    void (*join)(void *context, const struct log_line *line);
    void *context;
    struct log_habits habits;
    enum log_stream_state state;
    struct buffer text; /* what has not been taken */
    size_t line_start, released;
    struct log_reader reader;
    struct open_report {
        enum log_form form;
        struct log_trace trace;
        size_t certain_size;    /* in a log, the text after this may be the program's own */
        size_t uncertain_lines; /* how many lines that is */
        bool has_remark, has_frames, is_summed_up, expects_summary, expects_dump, is_truncated;
    } report;
};

void log_stream_deinit(struct log_stream *stream);

/* Adds any number of bytes. False if there was no memory for them. */
bool log_stream_add(struct log_stream *stream, struct bytes text);

/* Adds a line that the caller has read, in any dialect. `own` is the line without its prefix and
 * its ending. Unless it `is_kept`, it only moves the reader on, and its report is truncated. */
void log_stream_add_line(struct log_stream *stream, const struct log_line *line, struct span own,
                         bool is_kept);

/* The text that has been neither taken nor released. It stays part of its segment. */
struct span log_stream_release(struct log_stream *stream);

/* Takes all that is left. If the process `has_died`, a runtime's last words are a report. */
void log_stream_end(struct log_stream *stream, bool has_died);

/* Takes the report at hand if it is whole. */
void log_stream_end_whole(struct log_stream *stream);
