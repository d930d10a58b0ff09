#include "client/cli/catch/surroundings.h"

#include <sys/utsname.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/span.h"
#include "lib/snapshot/task_status.h"

enum {
    PROC_FILE_SIZE_MAX = 1 << 20,
    CONTAINER_ID_SIZE = 64,
};

/* A core has the id that a thread has in its own pid namespace. */
static void name_thread(int tasks, const char *id, struct report *report)
{
    AUTO_BUFFER struct buffer status = {0}, name = {0};
    file_load(tasks, arena_printf(&report->arena, "%s/status", id), PROC_FILE_SIZE_MAX, &status);
    int inner_id = 0;
    if (!task_status_inner_id(buffer_span(&status), &inner_id))
        return;
    file_load(tasks, arena_printf(&report->arena, "%s/comm", id), PROC_FILE_SIZE_MAX, &name);
    for (size_t i = 0; i < report->thread_count; i++)
        if (report->threads[i].id == (uint64_t)inner_id)
            report->threads[i].name =
                arena_copy_span(&report->arena, span_without_line_ending(buffer_span(&name)));
}

static void name_threads(const struct caught *caught, struct report *report)
{
    AUTO_DIRECTORY DIR *tasks = NULL;
    file_list_directory(caught->process, "task", &tasks);
    for (struct dirent *task; tasks && (task = readdir(tasks));)
        if (is_digit(*task->d_name))
            name_thread(dirfd(tasks), task->d_name, report);
}

/* Docker, Podman and Kubernetes put a container's id in the name of its control group. LXC and
 * systemd-machined put its name there. */
static struct span find_container(struct span group)
{
    if (span_skip(&group, "lxc.payload.") ||
        (span_ends(group, ".scope") && span_skip(&group, "machine-")))
        return span_before(group, ".scope");
    group = span_before(group, ".scope");
    const char *dash = span_find_last(group, "-");
    struct span id = dash ? span_between(dash + 1, group.end) : group;
    bool is_id = span_size(id) == CONTAINER_ID_SIZE &&
                 strspn(id.at, "0123456789abcdef") == CONTAINER_ID_SIZE;
    return is_id ? id : span_of("");
}

/* The unit is the innermost that lies outside any container. */
static void add_unit_and_container(const struct caught *caught, struct report *report)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_char(&text, '\n');
    file_load(caught->process, "cgroup", PROC_FILE_SIZE_MAX, &text);
    struct span path = span_of(buffer_text(&text)), unit = span_of(""), container = span_of("");
    if (span_skip_past(&path, ":name=systemd:") || span_skip_past(&path, "\n0::"))
        path = span_before(path, "\n");
    while (span_is_empty(container) && span_skip(&path, "/")) {
        struct span group = span_before(path, "/");
        path.at = group.end;
        if (span_ends(group, ".service") || span_ends(group, ".scope"))
            unit = group;
        container = find_container(group);
    }
    if (span_is_empty(container) && caught_is_contained(caught))
        container = span_of(caught->host);
    if (!span_is_empty(unit))
        report_add_note(report, "unit", arena_copy_span(&report->arena, unit));
    if (!span_is_empty(container))
        report_add_note(report, "container", arena_copy_span(&report->arena, container));
    if (caught_is_contained(caught))
        report_add_note(report, "host_pid", arena_printf(&report->arena, "%d", caught->pid));
}

void surroundings_add(const struct caught *caught, struct report *report)
{
    struct utsname system;
    if (uname(&system) == 0)
        report->host = arena_copy_string(&report->arena, system.nodename);
    const char *link = arena_printf(&report->arena, "/proc/self/fd/%d", caught->directory);
    if (caught->directory >= 0)
        report->process.directory = file_read_link(&report->arena, link);
    name_threads(caught, report);
    add_unit_and_container(caught, report);
}
