#include "daemon/walker/core.h"

#include <elf.h>
#include <inttypes.h>

#include "daemon/walker/arguments.h"
#include "lib/base/cleanup.h"
#include "lib/base/hash.h"
#include "lib/raw/reported_mark.h"

enum {
    SEGMENTS_MAX = 1 << 22,
    NOTE_LISTS_MAX = 16,
    NOTE_SIZE_MAX = 256 << 20,
    /* Where the fields are in the notes of a 64-bit process. */
    STATUS_SIGNAL = 12,
    STATUS_ID = 32,
    STATUS_REGISTERS = 112,
    PROCESS_ID = 24,
    PROCESS_NAME = 40,
    PROCESS_NAME_SIZE = 16,
    SIGNAL_CODE = 8,
    SIGNAL_DETAIL = 16,
    X86_64_THREAD_POINTER_WORD = 21,
};

struct reader {
    struct target *target;
    struct report *report;
    struct fatal_signal *signal;
    bool has_all_notes;
    uint64_t random; /* the address of the bytes that the kernel gave the program */
    struct file_name_entry file_name;
    char name[PROCESS_NAME_SIZE];
};

static struct cursor *field_at(struct cursor *field, struct bytes note, size_t offset)
{
    *field = cursor_over(note);
    cursor_bytes(field, offset);
    return field;
}

static void read_thread(struct reader *reader, struct bytes note)
{
    struct target *target = reader->target;
    struct cursor field;
    uint64_t words[THREAD_KERNEL_WORDS_MAX] = {0};
    field_at(&field, note, STATUS_REGISTERS);
    for (size_t i = 0; i < target->architecture->kernel_word_count; i++)
        words[i] = cursor_u64(&field);
    reader->has_all_notes &= !field.failed;
    reader->report->truncated |= target->thread_count == FREEZE_THREADS_MAX;
    if (field.failed || reader->report->truncated)
        return;
    if (!target->thread_count)
        reader->signal->number = cursor_u16(field_at(&field, note, STATUS_SIGNAL));
    if (!target->thread_count && target->architecture->machine == EM_X86_64)
        target->thread_pointer = words[X86_64_THREAD_POINTER_WORD];
    struct snapshot_thread *thread =
        arena_append(&target->arena, &target->threads, &target->thread_count, sizeof *thread);
    if (!thread)
        return;
    thread->frozen.id = (int)(cursor_u32(field_at(&field, note, STATUS_ID)) & INT_MAX);
    thread->frozen.has_state = true;
    thread_state_from_kernel(target->architecture, words, &thread->frozen.state);
}

static void read_thread_pointer(struct reader *reader, struct bytes note)
{
    struct cursor field = cursor_over(note);
    if (reader->target->thread_count == 1)
        reader->target->thread_pointer = cursor_u64(&field);
}

static void read_process(struct reader *reader, struct bytes note)
{
    struct cursor field;
    reader->report->process.pid = cursor_u32(field_at(&field, note, PROCESS_ID));
    struct bytes name = cursor_bytes(field_at(&field, note, PROCESS_NAME), PROCESS_NAME_SIZE - 1);
    if (name.size)
        memcpy(reader->name, name.data, name.size);
}

static void read_signal(struct reader *reader, struct bytes note)
{
    struct cursor field;
    if (reader->target->has_signal_details)
        return;
    reader->target->has_signal_details = true;
    reader->signal->code = (int)cursor_u32(field_at(&field, note, SIGNAL_CODE));
    reader->signal->address = cursor_u64(field_at(&field, note, SIGNAL_DETAIL));
    reader->signal->sender = (int)cursor_u32(field_at(&field, note, SIGNAL_DETAIL));
}

static void read_auxiliary_vector(struct reader *reader, struct bytes note)
{
    for (struct cursor rest = cursor_over(note); cursor_left(&rest);) {
        uint64_t type = cursor_u64(&rest), value = cursor_u64(&rest);
        if (type == AT_SYSINFO_EHDR)
            reader->target->vdso = value;
        else if (type == AT_ENTRY)
            reader->target->entry = value;
        else if (type == AT_RANDOM)
            reader->random = value;
        else if (type == AT_EXECFN)
            reader->file_name =
                (struct file_name_entry){value, (uint64_t)(rest.at - note.data) - 2 * sizeof value};
    }
}

static void read_files(struct reader *reader, struct bytes note)
{
    struct cursor paths = cursor_over(note);
    uint64_t count = cursor_u64(&paths), unit = cursor_u64(&paths);
    struct cursor ranges = cursor_over(
        cursor_bytes(&paths, count > note.size ? UINT64_MAX : 3 * sizeof count * count));
    while (cursor_left(&ranges) && !paths.failed) {
        struct mapping mapping = {.start = cursor_u64(&ranges)};
        mapping.end = cursor_u64(&ranges);
        mapping.offset = cursor_u64(&ranges) * unit;
        const char *path = cursor_string(&paths);
        mappings_add(&reader->target->mappings, mapping,
                     span_between(path, path + strnlen(path, PATH_MAX)));
    }
    reader->has_all_notes &= !paths.failed;
}

static const struct {
    uint32_t type, name_size;
    void (*read)(struct reader *reader, struct bytes note);
} note_types[] = {
    {NT_PRSTATUS, sizeof "CORE", read_thread}, {NT_PRPSINFO, sizeof "CORE", read_process},
    {NT_SIGINFO, sizeof "CORE", read_signal},  {NT_AUXV, sizeof "CORE", read_auxiliary_vector},
    {NT_FILE, sizeof "CORE", read_files},      {NT_ARM_TLS, sizeof "LINUX", read_thread_pointer},
};

static void add_to_identity(struct reader *reader, uint64_t hash)
{
    uint8_t *id = reader->report->id, input[WIRE_ID_SIZE + sizeof hash];
    memcpy(mempcpy(input, id, WIRE_ID_SIZE), &hash, sizeof hash);
    hash_bytes_wide(input, sizeof input, id);
}

static uint64_t padded(uint32_t size)
{
    return ((uint64_t)size + 3) & ~UINT64_C(3);
}

/* False if they end in damage. */
static bool read_notes(struct reader *reader, const Elf64_Phdr *segment)
{
    AUTO_BUFFER struct buffer note = {0};
    for (uint64_t at = 0; at < segment->p_filesz;) {
        Elf64_Nhdr header;
        if (!target_read_core(reader->target, segment->p_offset + at, &header, sizeof header) ||
            !header.n_namesz || header.n_descsz > NOTE_SIZE_MAX)
            return false;
        uint64_t start = at + sizeof header + padded(header.n_namesz);
        at = start + padded(header.n_descsz);
        for (size_t i = 0; i < COUNT_OF(note_types); i++) {
            if (note_types[i].type != header.n_type || note_types[i].name_size != header.n_namesz)
                continue;
            if (!buffer_reserve(&note, header.n_descsz) ||
                !target_read_core(reader->target, segment->p_offset + start, note.data,
                                  header.n_descsz))
                return false;
            add_to_identity(reader, hash_bytes(note.data, header.n_descsz));
            note_types[i].read(reader, (struct bytes){(const uint8_t *)note.data, header.n_descsz});
        }
    }
    return true;
}

static int read_header(struct target *target, Elf64_Ehdr *header, struct report *report)
{
    bool is_whole = target_read_core(target, 0, header, sizeof *header);
    if (memcmp(header, ELFMAG, SELFMAG) != 0)
        return report_fail(report, -EINVAL, "it is not a core file: it does not start as ELF does");
    if (!is_whole)
        return report_fail(report, -EINVAL, "it is truncated in its first header");
    if (header->e_type != ET_CORE && header->e_ident[EI_DATA] == ELFDATA2LSB)
        return report_fail(report, -EINVAL, "it is a program or a library, and not a core file");
    target->architecture = architecture_of(header->e_machine);
    report->process.machine = header->e_machine;
    if (!target->architecture || header->e_ident[EI_CLASS] != ELFCLASS64)
        return report_fail(
            report, -ENOEXEC,
            "it is not the core of a 64-bit x86 or Arm program, as symd's walker needs: use gdb");
    return 0;
}

/* A larger count is in a section header at the end, which a truncated core has lost. The kernel
 * puts the notes right after the list. */
static uint64_t count_segments(struct target *target, const Elf64_Ehdr *header)
{
    Elf64_Shdr section;
    Elf64_Phdr first;
    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    if (target_read_core(target, header->e_shoff, &section, sizeof section))
        return section.sh_info;
    return target_read_core(target, header->e_phoff, &first, sizeof first)
               ? (first.p_offset - header->e_phoff) / sizeof first
               : 0;
}

static void add_segment(struct target *target, const Elf64_Phdr *header)
{
    struct mapping segment = {header->p_vaddr, header->p_vaddr + header->p_memsz, header->p_offset,
                              .is_code = header->p_flags & PF_X, .stored_size = header->p_filesz};
    mappings_add(&target->segments, segment, span_of(""));
}

/* Returns the size that the file should have. */
static uint64_t read_segments(struct reader *reader, const Elf64_Ehdr *header)
{
    uint64_t count = count_segments(reader->target, header);
    count = count < SEGMENTS_MAX ? count : SEGMENTS_MAX;
    uint64_t size = header->e_phoff + count * sizeof(Elf64_Phdr);
    Elf64_Phdr segment;
    size_t note_lists = 0;
    for (uint64_t i = 0;
         i < count && target_read_core(reader->target, header->e_phoff + i * sizeof segment,
                                       &segment, sizeof segment);
         i++) {
        if (segment.p_type == PT_LOAD)
            add_segment(reader->target, &segment);
        else if (segment.p_type == PT_NOTE && note_lists++ < NOTE_LISTS_MAX)
            reader->has_all_notes &= read_notes(reader, &segment);
        if (segment.p_filesz && segment.p_offset + segment.p_filesz > size)
            size = segment.p_offset + segment.p_filesz;
    }
    return size;
}

/* The kernel can write the segments, and the list of files, in order of size. That list lacks the
 * anonymous memory, and what the mappings permit. */
static void complete_mappings(struct target *target)
{
    struct mappings *mappings = &target->mappings;
    mappings_sort(&target->segments);
    mappings_sort(mappings);
    for (size_t i = 0, file = 0, file_count = mappings->count; i < target->segments.count; i++) {
        const struct mapping *segment = &target->segments.items[i];
        while (file < file_count && mappings->items[file].end <= segment->start)
            file++;
        struct mapping anonymous = {segment->start, segment->end, .is_code = segment->is_code};
        if (file < file_count && mappings->items[file].start < anonymous.end)
            mappings->items[file].is_code |= segment->is_code;
        else
            mappings_add(mappings, anonymous, span_of(""));
    }
    mappings_sort(mappings);
}

/* Two runs in containers without address randomization can have the same notes. The program's
 * stack protector is made of these bytes, so the id gets too few bits to give them away. If the
 * crash handler has put the start of its report's id there, this one starts the same. */
static void add_random_bytes(struct reader *reader)
{
    struct reported_mark mark;
    if (!target_read(reader->target, reader->random, &mark, sizeof mark))
        return;
    add_to_identity(reader, (uint32_t)hash_bytes(&mark, sizeof mark));
    bool is_reported = mark.outcome == REPORTED_MARK_SENT || mark.outcome == REPORTED_MARK_SPOOLED;
    if (is_reported && memcmp(mark.id, (uint8_t[sizeof mark.id]){0}, sizeof mark.id) != 0)
        memcpy(reader->report->id, mark.id, sizeof mark.id);
}

static int compare_ids(const void *left, const void *right)
{
    return ((const struct snapshot_thread *)left)->frozen.id -
           ((const struct snapshot_thread *)right)->frozen.id;
}

/* A core has no states, and only the first thread's name. */
static void complete_threads(struct reader *reader)
{
    struct target *target = reader->target;
    const struct architecture *architecture = target->architecture;
    size_t signalled = reader->signal->number != 0;
    qsort(target->threads + signalled, target->thread_count - signalled, sizeof *target->threads,
          compare_ids);
    for (size_t i = 0; i < target->thread_count; i++) {
        struct snapshot_thread *thread = &target->threads[i];
        struct frozen_thread *frozen = &thread->frozen;
        thread->mutex = thread_state_find_mutex(architecture, &frozen->state, target_read, target,
                                                &thread->holder);
        frozen->status.state = frozen->state.is_in_call || thread->mutex ? 'S' : 'R';
        if ((uint32_t)frozen->id == reader->report->process.pid)
            memcpy(frozen->status.name, reader->name, sizeof reader->name);
    }
}

int core_read(struct target *target, struct report *report)
{
    struct reader reader = {target, report, &target->signal, .has_all_notes = true};
    Elf64_Ehdr header = {0};
    struct stat status = {0};
    fstat(target->core, &status);
    target->written_ns = file_stamp_of(&status).modified_ns;
    if (read_header(target, &header, report) < 0)
        return report_check(report);
    uint64_t size = (uint64_t)status.st_size, whole_size = read_segments(&reader, &header);
    const char *damage = "it is damaged";
    bool is_truncated = size < whole_size && target->memory < 0;
    if (is_truncated)
        damage = arena_printf(&report->arena, "it is truncated to %" PRIu64 " of %" PRIu64 " bytes",
                              size, whole_size);
    if (!target->thread_count)
        return report_fail(
            report, -EINVAL,
            "%s, and its list of threads is missing: check `ulimit -c` and the room on the disk",
            damage);
    if (!signal_name(target->signal.number))
        target->signal.number = 0;
    target->signal.receiver = (int)report->process.pid;
    complete_mappings(target);
    add_random_bytes(&reader);
    if (!reader.has_all_notes)
        note_missing(report, "%s, and may have had more than these %zu threads", damage,
                     target->thread_count);
    else if (is_truncated)
        note_missing(report, "%s, so some of its memory is missing", damage);
    report->process.program = arena_copy_string(&report->arena, reader.name);
    arguments_read(target, reader.file_name, report);
    complete_threads(&reader);
    report->arena.failed |=
        target->arena.failed || target->mappings.arena.failed || target->segments.arena.failed;
    return report_check(report);
}
