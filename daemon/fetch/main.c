/* symd-fetch: one download through libdebuginfod, which loads too many libraries to be linked into
 * the indexer. The indexer program runs it, and limits its time. */
#include <elfutils/debuginfod.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/file.h"
#include "lib/base/span.h"
#include "proto/places.h"

/* How long a server may take to send its first 100 KB, unless DEBUGINFOD_TIMEOUT says otherwise. */
#define FIRST_BYTES_SECONDS "30"

enum {
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    LOG_SIZE_MAX = 1024 * 1024,
};

struct fetch {
    const char *build_id, *destination, *scratch, *size_limit;
    bool wants_program;
};

static const char help[] =
    "Download a debug file from the servers in DEBUGINFOD_URLS. symd runs this by "
    "itself, and reads its exit status as an errno.\vExample:\n  symd-fetch --scratch "
    "work 4f1c09be app.debug";

static int refuse_size(debuginfod_client *client, long received, long expected)
{
    (void)expected;
    if (received > strtoll(debuginfod_get_user_data(client), NULL, 10))
        _exit(EFBIG);
    return 0;
}

/* The library refuses a size that the server declares; the kernel, one that it does not. The
 * library takes that failed write for a missing file, so its last note of progress has to tell. */
static void limit_size(debuginfod_client *client, const char *bytes)
{
    setenv(DEBUGINFOD_MAXSIZE_ENV_VAR, bytes, false);
    rlim_t too_large = strtoull(bytes, NULL, 10) + 1;
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){too_large, too_large});
    debuginfod_set_user_data(client, (void *)bytes);
    debuginfod_set_progressfn(client, refuse_size);
}

/* The library gives ENOENT for any status of HTTP, and for a server that is down beside one that
 * lacks the file. Only its log, which has curl's words, tells those from an answer. */
static int find_failure(int log)
{
    AUTO_BUFFER struct buffer text = {0};
    lseek(log, 0, SEEK_SET);
    file_read_all(log, LOG_SIZE_MAX, &text);
    struct span rest = buffer_span(&text);
    if (span_find(rest, "Failed to connect") || span_find(rest, "Could not resolve host"))
        return -ECONNREFUSED;
    for (uint64_t status;
         span_skip_past(&rest, "returned error: ") && span_take_decimal(&rest, &status);) {
        if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
            return -EACCES;
        if (status != HTTP_NOT_FOUND)
            return -EREMOTEIO;
    }
    return -ENOENT;
}

static int download(const struct fetch *fetch)
{
    debuginfod_client *client = debuginfod_begin();
    if (!client)
        return -ENOMEM;
    if (fetch->size_limit)
        limit_size(client, fetch->size_limit);
    AUTO_CLOSE int log = memfd_create("debuginfod", MFD_CLOEXEC);
    if (!getenv(DEBUGINFOD_VERBOSE_ENV_VAR))
        debuginfod_set_verbose_fd(client, log);
    AUTO_FREE char *path = NULL;
    const unsigned char *id = (const unsigned char *)fetch->build_id;
    AUTO_CLOSE int fd = fetch->wants_program ? debuginfod_find_executable(client, id, 0, &path)
                                             : debuginfod_find_debuginfo(client, id, 0, &path);
    debuginfod_end(client);
    if (fd == -ENOENT)
        return find_failure(log);
    return fd < 0 ? fd : rename(path, fetch->destination) < 0 ? negative_errno() : 0;
}

int main(int argc, char **argv)
{
    argp_program_version = "symd-fetch (symd) " SYMD_VERSION;
    struct fetch fetch = {0};
    const struct option_row rows[] = {
        {"scratch", 's', "FOLDER", "Work in this folder, on the destination's file system",
         .text = &fetch.scratch},
        {"size-limit", 'l', "BYTES", "Refuse a larger file", .text = &fetch.size_limit},
        {"program", 'p', NULL, "Download the program or library itself",
         .given = &fetch.wants_program},
        {0}};
    struct command_line line = {"BUILD-ID DESTINATION", help, rows,
                                .operands = {&fetch.build_id, &fetch.destination}};
    command_line_parse(&line, argc, argv);
    if (!fetch.destination || !fetch.scratch)
        command_line_fail("a build-id, a destination and --scratch are needed");
    setenv(DEBUGINFOD_CACHE_PATH_ENV_VAR, fetch.scratch, true);
    setenv(DEBUGINFOD_TIMEOUT_ENV_VAR, FIRST_BYTES_SECONDS, false);
    /* libdebuginfod 0.188 leaks a buffer, and a leak checker would change the status. */
    _exit(-download(&fetch));
}
