/* A path through the code is followed with made-up values in the two pointers. They lie so far
 * apart that any later value tells which of them it was derived from. Calls are stepped over, and
 * both sides of a branch are tried. */
#include "daemon/walker/x86_frames.h"

#include "daemon/walker/files.h"
#include "daemon/walker/x86_decode.h"

#define FIRST_SP (INT64_C(1) << 40)
#define FIRST_BP (INT64_C(1) << 50)

enum {
    UNKNOWN = 0,
    STEPS_MAX = 2048,
    BRANCHES_MAX = 128,
    FRAME_SIZE_MAX = 1 << 30,
    WORD = 8,
    CALL_ALIGNMENT = 16,
};

struct path {
    uint64_t pc;
    int64_t sp, bp;
    int64_t pushed_at;   /* where this path has saved FIRST_BP */
    int64_t loaded_from; /* where it has loaded bp from, if it had not saved that itself */
    bool has_called;
};

struct search {
    struct modules modules;
    struct path paths[BRANCHES_MAX]; /* the first, and one for the target of each branch */
    size_t path_count, next_path, steps;
};

enum outcome {
    GOES_ON,
    RETURNS,
    ENDS,
};

static bool is_near(int64_t value, int64_t first)
{
    return value > first - FRAME_SIZE_MAX && value < first + FRAME_SIZE_MAX;
}

static enum outcome add_path(struct search *search, struct path path, uint64_t pc,
                             enum outcome outcome)
{
    path.pc = pc;
    for (size_t i = 0; i < search->path_count; i++)
        if (search->paths[i].pc == pc && search->paths[i].sp == path.sp)
            return outcome;
    if (search->path_count < BRANCHES_MAX)
        search->paths[search->path_count++] = path;
    return outcome;
}

static int64_t value_of(const struct path *path, unsigned number)
{
    if (number == X86_SP)
        return path->sp;
    return number == X86_BP ? path->bp : UNKNOWN;
}

static void set(struct path *path, unsigned number, int64_t value)
{
    if (number == X86_SP)
        path->sp = value;
    if (number == X86_BP) {
        path->bp = value;
        path->loaded_from = UNKNOWN;
    }
}

static void load(struct path *path, unsigned number, int64_t address)
{
    bool is_own = path->pushed_at && address == path->pushed_at;
    set(path, number, number == X86_BP && is_own ? FIRST_BP : UNKNOWN);
    if (number == X86_BP && !is_own)
        path->loaded_from = address;
}

static void store(struct path *path, unsigned number, int64_t address)
{
    if (value_of(path, number) == FIRST_BP && !path->pushed_at && is_near(address, FIRST_SP))
        path->pushed_at = address;
}

static void pop(struct path *path, unsigned number)
{
    path->sp += WORD;
    load(path, number, path->sp - WORD);
}

/* Any other instruction that writes bp makes it an ordinary register, which nothing counts from. */
static void change_pointers(struct path *path, const struct x86_instruction *next)
{
    unsigned opcode = next->opcode, action = next->other & 7;
    int64_t operand = value_of(path, next->base) + next->displacement;
    bool is_with_constant = (opcode == 0x81 || opcode == 0x83) && !next->is_in_memory;
    if ((opcode & ~7U) == 0x50) {
        path->sp -= WORD;
        store(path, next->base, path->sp);
    } else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
               (opcode == 0xff && action == 6)) {
        path->sp -= WORD;
    } else if ((opcode & ~7U) == 0x58) {
        pop(path, next->base);
    } else if (opcode == 0x8f || opcode == 0x9d) {
        path->sp += WORD;
    } else if (opcode == 0xc9) { /* leave */
        path->sp = path->bp;
        pop(path, X86_BP);
    } else if (is_with_constant && (action == 0 || action == 5)) { /* add, sub */
        set(path, next->base, operand + (action ? -next->immediate : next->immediate));
    } else if (opcode == 0x89 && next->is_in_memory) {
        store(path, next->other, operand);
    } else if (opcode == 0x89) {
        set(path, next->base, value_of(path, next->other));
    } else if (opcode == 0x8b && next->is_in_memory) {
        load(path, next->other, operand);
    } else if (opcode == 0x8b || opcode == 0x8d) { /* mov, lea */
        set(path, next->other, operand);
    } else if ((is_with_constant && action != 7) ||
               (opcode < 0x38 && (opcode & 7) == 1 && !next->is_in_memory)) { /* other arithmetic */
        set(path, next->base, UNKNOWN);
    }
}

static enum outcome execute(struct search *search, struct path *path)
{
    uint8_t code[X86_SIZE_MAX];
    struct x86_instruction next;
    if (search->steps++ >= STEPS_MAX || !files_read(search->modules, path->pc, code, sizeof code) ||
        !x86_decode(code, &next))
        return ENDS;
    path->pc += next.size;
    unsigned opcode = next.opcode, action = next.other & 7;
    uint64_t target = path->pc + (uint64_t)next.immediate;
    if (opcode == 0xc3)
        return RETURNS;
    if (opcode == 0xe9 || opcode == 0xeb)
        return add_path(search, *path, target, ENDS);
    if ((opcode & ~15U) == 0x70 || (opcode & ~15U) == X86_ESCAPED + 0x80)
        return add_path(search, *path, target, GOES_ON);
    if (opcode == 0xff && action == 4 && next.base == X86_RIP) /* as in the PLT */
        return add_path(search, *path,
                        files_read_word(search->modules, path->pc + (uint64_t)next.displacement),
                        ENDS);
    if (opcode == 0xff && action == 4)
        return ENDS;
    path->has_called |= opcode == 0xe8 || (opcode == 0xff && action == 2);
    change_pointers(path, &next);
    return GOES_ON;
}

static void start_search(struct search *search, struct modules modules, uint64_t pc)
{
    search->modules = modules;
    search->paths[0] = (struct path){pc, FIRST_SP, .bp = FIRST_BP};
    search->path_count = 1;
    search->next_path = search->steps = 0;
}

static struct frame_layout layout_at_return(const struct path *path)
{
    int64_t first = is_near(path->sp, FIRST_BP) ? FIRST_BP : FIRST_SP;
    bool is_loaded = is_near(path->loaded_from, first);
    return (struct frame_layout){
        is_near(path->sp, first) && path->sp >= first && (is_loaded || path->bp == FIRST_BP),
        first == FIRST_BP, is_loaded, path->sp - first, path->loaded_from - first};
}

/* After a call that never returns, the path runs into the next function and comes to the return of
 * that. It is then a word off, since a caller's stack is aligned and a return address is not. */
struct frame_layout x86_frame_to_return(struct modules modules, uint64_t pc, bool is_after_call,
                                        uint64_t stack_pointer)
{
    struct search search;
    for (start_search(&search, modules, pc); search.next_path < search.path_count;) {
        struct path path = search.paths[search.next_path++];
        enum outcome outcome;
        while ((outcome = execute(&search, &path)) == GOES_ON)
            continue;
        struct frame_layout layout = layout_at_return(&path);
        bool is_aligned = (stack_pointer + (uint64_t)layout.return_offset) % CALL_ALIGNMENT == WORD;
        if (outcome == RETURNS && layout.is_known &&
            (layout.is_from_frame_pointer || is_aligned || !(is_after_call || path.has_called)))
            return layout;
    }
    return (struct frame_layout){0};
}

struct frame_layout x86_frame_from_start(struct modules modules, uint64_t start, uint64_t pc)
{
    struct search search;
    for (start_search(&search, modules, start); search.next_path < search.path_count;) {
        struct path path = search.paths[search.next_path++];
        while (path.pc != pc && execute(&search, &path) == GOES_ON)
            continue;
        bool has_frame_pointer = path.pushed_at && path.bp == path.pushed_at;
        int64_t base = has_frame_pointer ? path.bp : path.sp;
        if (path.pc == pc && is_near(base, FIRST_SP) && base <= FIRST_SP)
            return (struct frame_layout){true, has_frame_pointer, path.pushed_at >= base,
                                         FIRST_SP - base, path.pushed_at - base};
    }
    return (struct frame_layout){0};
}

uint64_t x86_called_before(struct modules modules, uint64_t return_address)
{
    struct __attribute__((packed)) {
        uint8_t before, opcode;
        int32_t distance;
    } call;
    if (!files_read(modules, return_address - sizeof call, &call, sizeof call))
        return 0;
    uint64_t target = return_address + (uint64_t)(int64_t)call.distance;
    if (call.before == 0xff && call.opcode == 0x15)
        return files_read_word(modules, target);
    return call.opcode == 0xe8 ? target : 0;
}
