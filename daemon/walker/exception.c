/* The layouts are those of the Itanium C++ ABI, as libstdc++ and libc++abi have it on 64 bits. */
#include <libiberty/demangle.h>

#include "daemon/walker/files.h"
#include "daemon/walker/last_words.h"
#include "daemon/walker/symbols.h"
#include "daemon/walker/x86_decode.h"
#include "lib/base/cleanup.h"

enum {
    WORD = 8,
    TYPE_BEFORE_OBJECT = 112,
    UNWIND_HEADER_SIZE = 32,
    WHAT_SLOT = 2, /* after the two destructors */
    BASE_IS_VIRTUAL = 1,
    BASE_OFFSET_SHIFT = 8,
    TYPES_SEARCHED = 256,
    NAME_SIZE = 64, /* of the types that are looked for */
    THREAD_STORAGE_MAX = 4 << 20,
    WHAT_STEPS_MAX = 16,
};

/* The last byte of the mark is 1 in the header of an exception that was thrown again. */
static uint64_t object_of(struct modules modules, uint64_t header)
{
    static const struct {
        uint64_t mark;
        uint8_t mark_offset, original_offset;
    } layouts[] = {{0x474e5543432b2b00 /* GNUCC++ */, 80, 0},
                   {0x434c4e47432b2b00 /* CLNGC++ */, 96, 8}};
    for (size_t i = 0; header && i < COUNT_OF(layouts); i++) {
        uint64_t mark = 0;
        target_read(modules.target, header + layouts[i].mark_offset, &mark, sizeof mark);
        if (mark == layouts[i].mark)
            return header + layouts[i].mark_offset + UNWIND_HEADER_SIZE;
        if (mark == layouts[i].mark + 1)
            return files_read_word(modules, header + layouts[i].original_offset);
    }
    return 0;
}

/* The runtime that matters is the one whose std::terminate is on the stack. */
static struct walked_module *find_runtime(struct modules modules, const struct report_stack *stack)
{
    const struct walked_module *last = NULL;
    for (size_t i = 1; i < stack->frame_count && i < LAST_FRAMES_SEARCHED; i++) {
        struct walked_module *module = modules_at(modules, stack->frames[i].pc - 1);
        if (module && module != last && symbols_address_of(module, "__cxa_get_globals"))
            return module;
        last = module;
    }
    return NULL;
}

static uint64_t thread_storage_size(const struct walked_module *module)
{
    for (size_t i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == PT_TLS)
            return module->segments[i].p_memsz;
    return 0;
}

/* The runtime has the header of the exception in its thread-local storage. The thread's vector of
 * those has at most two words for each module. */
static uint64_t find_object(struct modules modules, const struct walked_module *runtime)
{
    const struct target *target = modules.target;
    uint64_t vector = files_read_word(
        modules, target->thread_pointer + (target->architecture->machine == EM_X86_64 ? WORD : 0));
    uint64_t size = thread_storage_size(runtime), entries = 2, object = 0;
    for (size_t i = 0; i < modules.count; i++)
        entries += thread_storage_size(&modules.items[i]) ? 2 : 0;
    for (uint64_t i = 1; i < entries && size <= THREAD_STORAGE_MAX; i++) {
        uint64_t storage = files_read_word(modules, vector + i * WORD);
        for (uint64_t at = 0; storage && at < size && !object; at += WORD)
            object = object_of(modules, files_read_word(modules, storage + at));
    }
    return object;
}

static bool has_in_name(struct modules modules, uint64_t type, const char *part)
{
    char name[NAME_SIZE];
    return files_read_text(modules, files_read_word(modules, type + WORD), name, sizeof name) &&
           span_ends(span_of(name), part);
}

/* The std::exception inside an object, or 0. */
static uint64_t find_standard_base(struct modules modules, uint64_t type, uint64_t object,
                                   unsigned *searched)
{
    if (++*searched > TYPES_SEARCHED)
        return 0;
    if (has_in_name(modules, type, "St9exception"))
        return object;
    uint64_t sort = files_read_word(modules, files_read_word(modules, type) - WORD), found = 0;
    uint64_t first = files_read_word(modules, type + 2 * (uint64_t)WORD);
    if (has_in_name(modules, sort, "__si_class_type_infoE"))
        return find_standard_base(modules, first, object, searched);
    uint64_t count = has_in_name(modules, sort, "__vmi_class_type_infoE") ? first >> 32 : 0;
    for (uint64_t i = 0; i < count && !found && *searched < TYPES_SEARCHED; i++) {
        uint64_t base = type + (3 + 2 * i) * WORD, flags = files_read_word(modules, base + WORD);
        uint64_t offset = (uint64_t)((int64_t)flags >> BASE_OFFSET_SHIFT);
        if (flags & BASE_IS_VIRTUAL)
            offset = files_read_word(modules, files_read_word(modules, object) + offset);
        found =
            find_standard_base(modules, files_read_word(modules, base), object + offset, searched);
    }
    return found;
}

/* what() cannot be called. These two give its result if it returns a member or a literal. */
static uint64_t result_of_x86_what(struct modules modules, uint64_t pc, uint64_t object)
{
    enum {
        RDI = 7
    };
    uint64_t result = 0;
    uint8_t code[X86_SIZE_MAX];
    struct x86_instruction next;
    for (int i = 0; i < WHAT_STEPS_MAX && files_read(modules, pc, code, sizeof code) &&
                    x86_decode(code, &next);
         i++) {
        pc += next.size;
        unsigned opcode = next.opcode;
        if (opcode == 0xc3)
            return result;
        if (opcode == 0x8b && next.is_in_memory && next.other == 0 && next.base == RDI)
            result = files_read_word(modules, object + (uint64_t)next.displacement);
        else if (opcode == 0x8d && next.other == 0 && next.base == X86_RIP)
            result = pc + (uint64_t)next.displacement;
        else if (opcode == 0xb8 && next.base == 0)
            result = (uint64_t)next.immediate;
        else if (opcode == 0xe9 || opcode == 0xeb)
            pc += (uint64_t)next.immediate;
        /* Only endbr64 and the upkeep of an unoptimized frame may come between. */
        else if (opcode != X86_ESCAPED + 0x1e && (next.base != X86_BP || opcode > 0x89))
            break;
    }
    return 0;
}

static uint64_t result_of_aarch64_what(struct modules modules, uint64_t pc, uint64_t object)
{
    uint64_t result = object;
    uint32_t code;
    for (int i = 0; i < WHAT_STEPS_MAX && files_read(modules, pc, &code, sizeof code);
         i++, pc += 4) {
        uint64_t immediate = code >> 10 & 0xfff;
        int32_t pages = (int32_t)((code << 8 & 0xffffe000) | (code >> 18 & 0x1800)) >> 11;
        if (code == 0xd65f03c0) /* ret */
            return result;
        if ((code & 0xffc003ff) == 0xf9400000) /* ldr x0, [x0, #N] */
            result = files_read_word(modules, result + immediate * WORD);
        else if ((code & 0x9f00001f) == 0x90000000) /* adrp x0 */
            result = (pc & ~UINT64_C(0xfff)) + ((uint64_t)pages << 12);
        else if ((code & 0xffc003ff) == 0x91000000) /* add x0, x0, #N */
            result += immediate;
        else if ((code & 0xfffff01f) != 0xd503201f) /* a hint, such as bti */
            break;
    }
    return 0;
}

void exception_add(struct modules modules, struct report *report)
{
    const struct walked_module *runtime = find_runtime(modules, report->stacks);
    uint64_t object = runtime ? find_object(modules, runtime) : 0;
    uint64_t type = object ? files_read_word(modules, object - TYPE_BEFORE_OBJECT) : 0;
    char text[LAST_WORDS_SIZE];
    if (!type ||
        !files_read_text(modules, files_read_word(modules, type + WORD), text, sizeof text))
        return;
    const char *mangled = text + (*text == '*');
    AUTO_FREE char *name = cplus_demangle_v3(mangled, DMGL_PARAMS | DMGL_TYPES);
    note_add(report, "exception", name ?: mangled);
    unsigned searched = 0;
    uint64_t base = find_standard_base(modules, type, object, &searched);
    if (!base)
        return;
    uint64_t what =
        files_read_word(modules, files_read_word(modules, base) + (uint64_t)WHAT_SLOT * WORD);
    uint64_t result = modules.target->architecture->machine == EM_X86_64
                          ? result_of_x86_what(modules, what, base)
                          : result_of_aarch64_what(modules, what, base);
    if (result && files_read_text(modules, result, text, sizeof text))
        note_add(report, "what", text);
}
