#include "daemon/walker/last_words.h"

#include "daemon/walker/files.h"
#include "daemon/walker/symbols.h"
#include "daemon/walker/x86_decode.h"
#include "lib/base/file.h"

#define FAILED_ASSERTION "_ZSt21__glibcxx_assert_failPKciS0_S0_"

enum {
    ARGUMENTS_SIZE_MAX = 64, /* of the code that passes four constants */
    PANIC_SIZE_MAX = 512,
    PANIC_DISTANCE_MAX = 16 * 1024,
    RCX = 1,
    RDX = 2,
    RSI = 6,
    RDI = 7,
};

/* glibc keeps it for debuggers: a pointer to a size and then the text. */
static void add_abort_message(struct modules modules, struct report *report)
{
    struct walked_module *libc = modules_at(modules, modules.target->entry);
    for (size_t i = 0; i < modules.count; i++) {
        struct span name = span_of(file_base_name(modules.items[i].file->path));
        if (span_starts(name, "libc.so.") || span_starts(name, "libc-2."))
            libc = &modules.items[i];
    }
    uint64_t variable = libc ? symbols_address_of(libc, "__abort_msg") : 0, message;
    char text[LAST_WORDS_SIZE];
    if (!variable || !target_read(modules.target, variable, &message, sizeof message) || !message ||
        !files_read_text(modules, message + sizeof(unsigned), text, sizeof text))
        return;
    for (size_t size = strlen(text); size && text[size - 1] == '\n';)
        text[--size] = '\0';
    note_add(report, "message", text);
}

/* Follows code from `pc` that does nothing but load constants and make the call that ends at `end`.
 */
static bool find_arguments(struct modules modules, uint64_t pc, uint64_t end, uint64_t *registers)
{
    uint8_t code[X86_SIZE_MAX];
    struct x86_instruction next;
    while (pc < end && files_read(modules, pc, code, sizeof code) && x86_decode(code, &next)) {
        pc += next.size;
        if (next.opcode == 0x8d && next.base == X86_RIP)
            registers[next.other] = pc + (uint64_t)next.displacement;
        else if ((next.opcode & ~7U) == 0xb8)
            registers[next.base] = (uint64_t)next.immediate;
        else if (next.opcode == 0x89 && !next.is_in_memory)
            registers[next.base] = registers[next.other];
        else
            return pc == end && registers[RDI] && registers[RSI] && registers[RDX] &&
                   registers[RCX];
    }
    return false;
}

/* libstdc++ keeps nothing of a failed assertion, but its caller's code has the arguments. */
static void add_assertion(struct modules modules, struct report *report)
{
    const struct report_stack *stack = report->stacks;
    uint64_t caller = 0;
    for (size_t i = 1; i + 1 < stack->frame_count && i < LAST_FRAMES_SEARCHED; i++) {
        uint64_t pc = stack->frames[i].pc - 1;
        struct walked_module *module = modules_at(modules, pc);
        if (module && strcmp(symbols_function_at(module, pc).name, FAILED_ASSERTION) == 0)
            caller = stack->frames[i + 1].pc;
    }
    for (uint64_t size = 1; caller && size <= ARGUMENTS_SIZE_MAX; size++) {
        uint64_t registers[X86_RIP] = {0};
        char file[LAST_WORDS_SIZE], condition[LAST_WORDS_SIZE];
        if (find_arguments(modules, caller - size, caller, registers) &&
            files_read_text(modules, registers[RDI], file, sizeof file) &&
            files_read_text(modules, registers[RCX], condition, sizeof condition)) {
            note_add(report, "assertion",
                     arena_printf(&report->arena, "%s:%u: '%s' failed", file,
                                  (unsigned)registers[RSI], condition));
            return;
        }
    }
}

static bool is_whole_panic(struct span text)
{
    for (const char *at = text.at; at < text.end; at++)
        if ((unsigned char)*at < ' ' && *at != '\n' && *at != '\t')
            return false;
    return span_skip_past(&text, " panicked at ") && span_skip_past(&text, ":\n") &&
           span_ends(text, "\n");
}

/* Recent releases of Rust put a panic's message together on the stack, deeper than abort then
 * reaches. If there are several, nothing tells which is the last. */
static void add_panic(struct modules modules, struct report *report)
{
    struct target *target = modules.target;
    uint64_t pointer = target->threads->frozen.state.registers[target->architecture->stack_pointer];
    char text[PANIC_SIZE_MAX], start[sizeof "\nthread '" - 1];
    const char *found = NULL;
    for (uint64_t at = pointer - PANIC_DISTANCE_MAX; at < pointer + PANIC_DISTANCE_MAX; at++) {
        if (!target_read(target, at, start, sizeof start) ||
            memcmp(start, "\nthread '", sizeof start) != 0 ||
            !files_read_text(modules, at + 1, text, sizeof text) || !is_whole_panic(span_of(text)))
            continue;
        if (found)
            return;
        found = report_copy_text(report, text, strlen(text) - 1);
    }
    if (found)
        report_add_note(report, "panic", found);
}

void last_words_add(struct modules modules, struct report *report)
{
    if (modules.target->architecture->machine == EM_X86_64)
        add_assertion(modules, report);
    add_panic(modules, report);
    add_abort_message(modules, report);
    if (signal_is_raised(&modules.target->signal))
        exception_add(modules, report);
}
