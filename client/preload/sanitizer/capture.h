/* Under `symctl run`: sends a runtime's text to a log in the run's folder, and leaves beside it
 * what the collector needs to symbolize it. The caller holds the hooks' lock. */
#pragma once

#include "client/preload/sanitizer/lines.h"
#include "client/preload/sanitizer/modules.h"
#include "client/preload/sanitizer/options.h"

/* One copy of the sanitizers' common code, with an output of its own. A process has two if it has
 * gcc's libubsan beside another sanitizer. */
struct runtime {
    uint64_t start, end;
    bool is_gcc;
    void (*set_report_path)(const char *prefix);
    const char *(*get_report_path)(void);
    struct runtime_options options;

    /* The rest is the capture's. */
    unsigned log_number; /* 0 while the text is not captured */
    uint32_t description_mark;
    long described_pid;
    struct {
        uint64_t inode;
        struct landmark last;
    } landmark;
};

void capture_read_environment(void);

/* Whether this limit on a resource may keep a runtime from opening or writing a log. */
bool capture_is_hindered_by(int resource, uint64_t limit);

/* Whether the runtime's log needs a descriptor, and the process has nearly used them up. */
bool capture_lacks_descriptors(const struct runtime *runtime);

/* Learns a log_path that is compiled in where options_read cannot see it. */
void capture_probe_log_path(struct runtime *runtime);

/* Joins the run, if there is one that still collects. */
bool capture_join(const struct runtime_options *options);
bool capture_is_collected(void);
enum audience capture_audience(void);
/* Whether text that is not captured goes to the run's own stderr. */
bool capture_is_shown(const struct runtime *runtime);

/* Starts a new log. With a log_path of the user's, the text stays there and the run gets a link. */
void capture_start(struct runtime *runtime);
/* Gives the text back to stderr. */
void capture_stop(struct runtime *runtime);
/* The same if the process can no longer open files in the folder, whatever it did to itself. */
void capture_stop_if_cut_off(struct runtime *runtime);
void capture_after_fork(struct runtime *runtime);

/* Whether the runtime writes to our log; the program can have sent it elsewhere. This creates the
 * log, so it is for when text is being printed. */
bool capture_is_in_use(struct runtime *runtime);

/* Whether `fd` is the runtime's descriptor of a log in the run's folder. */
bool capture_owns(const struct runtime *runtime, int fd);
/* Whether the runtime may have such a descriptor. */
bool capture_has_text(const struct runtime *runtime);

/* Opens the log, and tells the collector that a pause in it is not its end. Negative if there is no
 * log yet. `landmark` gets the kind of its last one. */
int capture_hold_log(struct runtime *runtime, enum line_kind *landmark);
void capture_release_log(int log);

/* Leaves a description of the process and of `module` beside the log, once. */
bool capture_describe(struct runtime *runtime, struct known_module *module);

/* Gives the collector a described module's file, once, since it may be deleted or rebuilt before
 * the report is taken. This never waits. */
void capture_pass_file(const struct runtime *runtime, struct known_module *module);

/* Copies new text to stderr, unless the run will show it there. `flags` are those of run_echo. */
void capture_echo(struct runtime *runtime, unsigned flags);
