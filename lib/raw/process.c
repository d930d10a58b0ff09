#include "lib/raw/process.h"

#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "lib/raw/module.h"
#include "lib/raw/phrase.h"
#include "lib/raw/secret_records.h"
#include "lib/raw/settings.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"
#include "proto/places.h"

enum {
    SMALLEST_PAGE = 4096,
    VARIABLES_MAX = 8192,
};

/* The variables that name a test, or that it needs to fail again. Others may hold secrets. */
static const char kept_variables[] =
    "PYTEST_CURRENT_TEST=\0NEXTEST_TEST_NAME=\0TEST_TARGET=\0GTEST_FILTER=\0GTEST_SHARD_INDEX=\0"
    "GTEST_TOTAL_SHARDS=\0ASAN_OPTIONS=\0HWASAN_OPTIONS=\0LSAN_OPTIONS=\0MSAN_OPTIONS=\0"
    "TSAN_OPTIONS=\0UBSAN_OPTIONS=\0";

/* Puts at most `room` bytes in `memory`, and returns how many. */
typedef size_t string_reader(char *memory, size_t room);

bool process_is_private(void)
{
    static bool is_undumpable; /* when the kernel last answered */
    long dumpable = SYSTEM_CALL(prctl, PR_GET_DUMPABLE);
    if (dumpable >= 0)
        is_undumpable = dumpable != 1;
    return startup_value(STARTUP_SECURE) || is_undumpable;
}

static size_t read_program(char *memory, size_t room)
{
    long size = SYSTEM_CALL(readlinkat, AT_FDCWD, "/proc/self/exe", memory, room);
    if (size >= 0 || !room)
        return size < 0 ? 0 : phrase_without_deleted(memory, (size_t)size);
    struct phrase started_as = phrase_over(memory, room);
    phrase_add(&started_as, module_program_path());
    return started_as.size;
}

static size_t read_directory(char *memory, size_t room)
{
    long size = SYSTEM_CALL(getcwd, memory, room);
    return size > 0 ? (size_t)size - 1 : 0;
}

static size_t read_arguments(char *memory, size_t room)
{
    int fd = system_open(AT_FDCWD, "/proc/self/cmdline", O_RDONLY);
    size_t size = 0;
    long more;
    while (fd >= 0 && (more = SYSTEM_CALL(read, fd, memory + size, room - size)) > 0)
        size += (size_t)more;
    system_close(fd);
    if (size)
        memory[size - 1] = '\0';
    return size;
}

/* `*page` is the last that was found to be readable. */
static bool is_readable(const void *address, uintptr_t *page)
{
    uintptr_t own = (uintptr_t)address / SMALLEST_PAGE + 1;
    if (own != *page && !system_is_readable((uintptr_t)address))
        return false;
    *page = own;
    return true;
}

/* Copies the variables that `choose` wants, from where it says on, each with its NUL. Test runners
 * change them from test to test, so they are read now, when the bug may have overwritten them. */
static size_t read_environment(char *memory, size_t room, const char *(*choose)(const char *))
{
    uintptr_t list_page = 0, text_page = 0;
    char *const *list = environ;
    size_t size = 0;
    for (size_t i = 0; i < VARIABLES_MAX && (uintptr_t)list % sizeof *list == 0 &&
                       is_readable(list + i, &list_page) && list[i];
         i++) {
        const char *start = list[i], *end = start;
        while (is_readable(end, &text_page) && *end)
            end++;
        const char *text = is_readable(end, &text_page) ? choose(start) : NULL;
        if (text && (size_t)(end - text) < room - size)
            while (text <= end)
                memory[size++] = *text++;
    }
    return size;
}

static const char *choose_test(const char *variable)
{
    return phrase_after(variable, ENV_TEST "=");
}

const char *process_keep_variable(const char *variable)
{
    /* A sanitized extension of an interpreter has its runtime preloaded. */
    if (phrase_after(variable, "LD_PRELOAD="))
        return phrase_find(variable, "san.") || phrase_find(variable, "san-") ? variable : NULL;
    for (const char *name = kept_variables; *name; name = phrase_find(name, "=") + 1)
        if (phrase_after(variable, name))
            return variable;
    return NULL;
}

static size_t read_test(char *memory, size_t room)
{
    size_t size = read_environment(memory, room, choose_test);
    return size ? size - 1 : 0;
}

static size_t read_variables(char *memory, size_t room)
{
    return read_environment(memory, room, process_keep_variable);
}

/* Reads a string straight into its place, taking its bytes from `*spare`. */
static void put_string_from(struct wire_writer *writer, string_reader *reader, size_t *spare)
{
    size_t size = reader((char *)writer->data + writer->size + 4,
                         *spare < WIRE_STRING_MAX ? *spare : WIRE_STRING_MAX);
    wire_put_integer(writer, size, 4);
    writer->size += size;
    *spare -= size;
}

static void put_input(struct wire_writer *writer)
{
    const char *path = settings_get(SETTING_INPUT);
    if (!path)
        return;
    struct stat status;
    struct wire_writer trial = *writer;
    bool is_there = system_stat(AT_FDCWD, path, &status) == 0;
    wire_put_input(&trial, path, is_there ? (uint64_t)status.st_size : WIRE_NO_SIZE);
    if (trial.size <= trial.capacity)
        *writer = trial;
}

/* It is left out if that would leave too little for the program's path. */
static void put_host(struct wire_writer *writer)
{
    const size_t kept_for_process = 384;
    struct utsname system = {0};
    SYSTEM_CALL(uname, &system);
    struct wire_writer trial = *writer;
    wire_put_pair(&trial, WIRE_HOST, system.nodename, settings_get(SETTING_RELEASE));
    if (trial.size + kept_for_process <= trial.capacity)
        *writer = trial;
}

void process_put_record(struct wire_writer *writer, uint32_t pid)
{
    put_host(writer);
    const char *run = settings_get(SETTING_RUN);
    struct wire_writer needed = {.size = writer->size + WIRE_RECORD_HEADER_SIZE + 4 + 2 + 5 * 4};
    wire_put_text(&needed, run);
    if (needed.size > writer->capacity)
        return;
    size_t spare = writer->capacity - needed.size;
    size_t start = writer->size, mark = wire_begin_record(writer, WIRE_PROCESS);
    wire_put_integer(writer, pid, 4);
    wire_put_integer(writer, native_machine(), 2);
    put_string_from(writer, read_program, &spare);
    put_string_from(writer, read_directory, &spare);
    put_string_from(writer, read_arguments, &spare);
    wire_put_text(writer, run);
    put_string_from(writer, read_test, &spare);
    put_string_from(writer, read_variables, &spare);
    wire_end_record(writer, mark);
    /* The record may end up in a file, and stores are uploaded as artifacts. */
    secrets_overwrite_records(writer->data + start, writer->size - start, NULL);
    put_input(writer);
}
