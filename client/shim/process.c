#include "client/shim/process.h"

#include <sys/prctl.h>

#include "client/shim/phrase.h"
#include "client/shim/settings.h"
#include "client/shim/startup.h"
#include "client/shim/system_call.h"

/* Puts at most `room` bytes in `memory`, and returns how many. */
typedef size_t string_reader(char *memory, size_t room);

bool process_is_private(void)
{
    long dumpable = SYSTEM_CALL(prctl, PR_GET_DUMPABLE);
    return startup_value(STARTUP_SECURE) || (dumpable >= 0 && dumpable != 1);
}

static size_t read_program(char *memory, size_t room)
{
    long size = SYSTEM_CALL(readlinkat, AT_FDCWD, "/proc/self/exe", memory, room);
    return size < 0 ? 0 : phrase_without_deleted(memory, (size_t)size);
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

/* Reads a string straight into its place, taking its bytes from `*spare`. */
static void put_string_from(struct wire_writer *writer, string_reader *reader, size_t *spare)
{
    size_t size = reader((char *)writer->data + writer->size + 4,
                         *spare < WIRE_STRING_MAX ? *spare : WIRE_STRING_MAX);
    wire_put_integer(writer, size, 4);
    writer->size += size;
    *spare -= size;
}

void process_put_record(struct wire_writer *writer, uint32_t pid)
{
    const char *run = settings_get(SETTING_RUN);
    struct wire_writer needed = {.size = writer->size + WIRE_RECORD_HEADER_SIZE + 4 + 2 + 3 * 4};
    wire_put_text(&needed, run);
    if (needed.size > writer->capacity)
        return;
    size_t spare = writer->capacity - needed.size;
    size_t mark = wire_begin_record(writer, WIRE_PROCESS);
    wire_put_integer(writer, pid, 4);
    wire_put_integer(writer, native_machine(), 2);
    put_string_from(writer, read_program, &spare);
    put_string_from(writer, read_directory, &spare);
    put_string_from(writer, read_arguments, &spare);
    wire_put_text(writer, run);
    wire_end_record(writer, mark);
}
