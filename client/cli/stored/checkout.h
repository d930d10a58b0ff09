/* The user's checkout, and which of a report's source files are in it.
 *
 * A report has the paths of the machine that built its program. A shard may have been built in
 * another folder than the one that exports its reports, so a file is also known by the end of its
 * path. */
#pragma once

#include "lib/base/table.h"
#include "lib/report/report.h"

struct checkout {
    const char *root; /* absolute and real, with no slash at its end */
    /* Where the report that was last located had its checkout, or NULL if that was `root`. */
    const char *built_in;
    bool is_built_in_given; /* the user has named it, for all reports */
    const char *directory;  /* of that report's process */
    struct table files;     /* what is known of each path that has been tried */
    struct arena arena;
};

#define AUTO_CHECKOUT __attribute__((cleanup(checkout_deinit)))

/* With NULL for `root`, it is the Git work tree around the current folder, or else that folder. An
 * absolute `root` that does not exist is where the programs were built, and the current folder is
 * taken for a copy of it. Logs its errors, which only a `root` can cause. */
int checkout_init(struct checkout *checkout, const char *root);
void checkout_deinit(struct checkout *checkout);

/* The top frame of the user's own code that is in the checkout, or else the report's `top`. Until
 * the next call, the functions below answer for this report. */
struct report_place checkout_locate(struct checkout *checkout, const struct report *report);

/* Whether an absolute path, as it is, names one of the user's own files. It needs no report. */
bool checkout_holds(struct checkout *checkout, const char *path);

/* A source file's path from the root, whether or not it exists here, or NULL if it is outside. */
const char *checkout_relative(struct checkout *checkout, const char *file);

/* The real path of that file if its lines may be published, or NULL. They may not if a link leads
 * out of the checkout, if the file or a folder above it is hidden, as .git/config is, or if the
 * root is "/". */
const char *checkout_readable(struct checkout *checkout, const char *file);

/* Appends an absolute path with no "." or ".." in it. */
void checkout_add_clean_path(struct buffer *out, const char *path);

/* What follows the folder in the path, or NULL. */
const char *checkout_below(const char *folder, const char *path);
