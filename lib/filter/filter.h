/* Symbolizes a log as it streams by: stack traces in any dialect, and symbolizer markup. */
#pragma once

#include "lib/filter/finder.h"
#include "lib/input/input.h"

struct filter;
struct report;

struct filter_options {
    struct finder *finder;
    const char *strip_path_prefix; /* NULL for none */
    /* For the frames that name no module, or one with this base name. Both are NULL if there is
     * none. */
    const char *program, *program_name;
    uint64_t load_address; /* of that program; 0 if it is not given */
    /* As llvm-symbolizer --filter-markup: only markup is replaced, and always in its layout. */
    bool markup_only;
    /* Is given each report, raw, and logs its errors. NULL for none. */
    int (*store)(void *context, struct report *report);
    void *store_context;
};

/* What `options` points to must outlive the filter. NULL if memory ran out. */
struct filter *filter_create(const struct filter_options *options);
void filter_destroy(struct filter *filter);

/* Takes whole lines, of which only the log's last may lack its ending. It stops early once `out`
 * is large, and, unless it is `hurried`, at a report whose end it needs and does not have.
 * Returns how many bytes it took. A lack of memory sets `out->failed`. */
size_t filter_feed(struct filter *filter, struct span lines, bool hurried, struct buffer *out);

/* After such a stop: for how many milliseconds that end is worth waiting for. */
unsigned filter_patience(const struct filter *filter);

/* Notes that the caller is about to append text that the filter has not seen. */
void filter_skip(struct filter *filter, struct buffer *out);

/* Ends the log. Returns 0, or a negative errno, logged, if a report could not be filed. */
int filter_finish(struct filter *filter, struct buffer *out);

/* Filters the text of one log to its end. Logs its errors. */
int filter_input(const struct filter_options *options, struct input *input, int output_fd);

/* The same with `markup_only`, for text alone. */
int filter_markup_stream(struct cache *cache, int input_fd, int output_fd);
