#include "lib/snapshot/process_facts.h"

#include <sys/utsname.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/span.h"
#include "lib/raw/phrase.h"
#include "lib/raw/process.h"
#include "lib/snapshot/task_status.h"
#include "proto/places.h"

enum {
    FILE_SIZE_MAX = 1 << 30,
    VARIABLE_SIZE_MAX = 8192,
};

int process_read_file(int id, const char *name, struct buffer *out)
{
    AUTO_CLOSE int fd = task_open(id, name, O_RDONLY);
    return fd < 0 ? fd : file_read_all(fd, FILE_SIZE_MAX, out);
}

bool process_facts_read(int id, struct process_facts *facts)
{
    AUTO_BUFFER struct buffer text = {0};
    *facts = (struct process_facts){.inner_id = id};
    if (process_read_file(id, "status", &text) < 0)
        return false;
    struct span status = buffer_span(&text);
    unsigned uids[2] = {0}; /* the real one, and the effective one */
    task_status_numbers(status, "\nUid:", uids, COUNT_OF(uids));
    facts->uid = uids[1];
    task_status_numbers(status, "\nTracerPid:", (unsigned *)&facts->tracer, 1);
    facts->is_in_namespace = task_status_inner_id(status, &facts->inner_id) > 1;
    return task_status_numbers(status, "\nTgid:", (unsigned *)&facts->pid, 1);
}

/* The strings of a list, as far as a report can hold them. */
static struct cursor strings_of(int id, const char *name, size_t limit, struct buffer *memory)
{
    process_read_file(id, name, memory);
    memory->size = memory->size < limit ? memory->size : limit - 1;
    if (memory->size && memory->data[memory->size - 1])
        buffer_add_char(memory, '\0');
    return cursor_over(buffer_bytes(memory));
}

void process_take_variable(const char *variable, struct report *report)
{
    const char *release = phrase_after(variable, ENV_RELEASE "=");
    const char *test = phrase_after(variable, ENV_TEST "=");
    if (strlen(variable) >= VARIABLE_SIZE_MAX)
        return;
    if (release)
        report->release = report_copy_text(report, release, strlen(release));
    else if (test)
        report->test = report_copy_text(report, test, strlen(test));
    else if (process_keep_variable(variable))
        report_add_variable(report, variable, strlen(variable));
}

void process_describe(int id, struct report *report)
{
    struct arena *arena = &report->arena;
    report->process.program = file_read_link(arena, arena_printf(arena, "/proc/%d/exe", id));
    report->process.directory = file_read_link(arena, arena_printf(arena, "/proc/%d/cwd", id));
    AUTO_BUFFER struct buffer arguments = {0}, variables = {0};
    for (struct cursor rest = strings_of(id, "cmdline", WIRE_STRING_MAX, &arguments);
         cursor_left(&rest);) {
        const char *argument = cursor_string(&rest);
        report_add_argument(report, argument, strlen(argument));
    }
    for (struct cursor rest = strings_of(id, "environ", FILE_SIZE_MAX, &variables);
         cursor_left(&rest);)
        process_take_variable(cursor_string(&rest), report);
    struct utsname system;
    if (uname(&system) == 0)
        report->host = arena_copy_string(&report->arena, system.nodename);
}

void process_explain_refusal(int pid, int error)
{
    struct process_facts facts;
    process_facts_read(pid, &facts);
    AUTO_ARENA struct arena arena = {0};
    const char *yama_scope;
    file_load_line(&arena, "/proc/sys/kernel/yama/ptrace_scope", &yama_scope);
    if (error == -ENOEXEC)
        log_message(
            "process %d is not a 64-bit x86 or Arm program, as symd's walker needs: use gdb", pid);
    else if (error != -EPERM && error != -EACCES)
        log_error(error, "cannot stop process %d", pid);
    else if (facts.tracer)
        log_message("process %d is traced by process %d already: detach that debugger, or have it "
                    "write a core for `symctl core`",
                    pid, facts.tracer);
    else if (facts.uid != geteuid())
        log_message("process %d belongs to user %u: run symctl as that user, or with sudo", pid,
                    facts.uid);
    else if (yama_scope && *yama_scope != '0')
        log_message("kernel.yama.ptrace_scope does not let you trace process %d: use sudo, or "
                    "start it under `symctl run --hang-after`",
                    pid);
    else
        log_message("process %d may not be traced, as it is not dumpable, is the kernel's, or a "
                    "sandbox forbids it: use sudo, or give the container CAP_SYS_PTRACE",
                    pid);
}
