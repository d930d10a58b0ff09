/* What report_read_log keeps for report_render_log, in the report's arena. */
#pragma once

#include "lib/log/dialect/line.h"
#include "lib/report/resolve.h"

enum {
    KEPT_LINES_MAX = 1000 * 1000 /* in those past it, only placeholders are filled */
};

/* A line that is more than text, and what it stands for in the model. */
struct kept_line {
    struct log_line line;
    struct kept_line *next;
    int module; /* of its place */
    bool has_frame;
    uint32_t stack, frame;
};

struct log_reading {
    struct span text; /* the log without colours, in lines that all end with a newline alone */
    struct kept_line *lines;
    size_t line_count;
    struct address_map modules;
};
