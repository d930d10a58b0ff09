/* Takes what is new from one sanitizer log in a run's folder. */
#pragma once

#include <limits.h>

#include "client/cli/run/held_files.h"
#include "client/preload/sanitizer/run_folder.h"
#include "daemon/base/buffer.h"
#include "daemon/report/report.h"

/* Where the logs' contents go. */
struct log_sink {
    void (*take_report)(void *context, struct report *report);
    /* Text that is no report, such as a runtime's statistics, and that no stderr has had. */
    void (*take_text)(void *context, struct bytes text);
    void *context;
};

struct log_folder {
    char path[RUN_PATH_SIZE];
    int fd;
    char run_stream[RUN_STREAM_NAME_SIZE]; /* "" once the run has ended */
    struct held_files held;
    struct log_sink sink;
};

struct log_file {
    char name[NAME_MAX + 1];
    uint8_t image[WIRE_ID_SIZE];
    uint32_t pid;
    uint64_t modified_ns, size;
    bool is_users; /* a link to the file that the user's log_path names */
    bool has_ended;
    bool is_overtaken; /* its process has since written to another log */
};

/* Hands over the reports that are whole, or with `all` everything, and removes a log that nobody
 * writes to any more. Errors are logged. */
void log_reader_collect(struct log_folder *folder, const struct log_file *log, bool all);
