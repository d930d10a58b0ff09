/* The layouts are those of the Itanium C++ ABI, as libstdc++ and libc++abi have it on 64 bits. */
#include "client/preload/crash/exception.h"

#include <libiberty/demangle.h>

#include "client/preload/common/dynamic.h"
#include "client/preload/sanitizer/symbol_table.h"
#include "client/shim/unwind.h"
#include "lib/raw/module.h"
#include "lib/raw/phrase.h"

#define GET_GLOBALS "__cxa_get_globals"

enum {
    FRAMES_SEARCHED = 16,
    WORDS_SIZE = 2048,
    TYPE_BEFORE_OBJECT = 112, /* bytes */
    UNWIND_HEADER_SIZE = 32,
    WHAT_SLOT = 2, /* after the two destructors */
    BASE_IS_VIRTUAL = 1,
    BASE_OFFSET_SHIFT = 8,
};

struct type_info {
    const struct type_info *const *table; /* the word before it is the type of this object */
    const char *name;
    union {
        const struct type_info *only_base;
        struct {
            unsigned flags, base_count;
        };
    };
    struct {
        const struct type_info *type;
        long offset_and_flags;
    } bases[];
};

/* Where each runtime has the parts of the header that precedes a thrown object. The last byte of
 * the mark is 1 in the header of one that was thrown again through an exception_ptr. */
static const struct layout {
    uint64_t mark;
    uint8_t mark_offset, original_offset;
} layouts[] = {
    {0x474e5543432b2b00 /* GNUCC++ */, 80, 0},
    {0x434c4e47432b2b00 /* CLNGC++ */, 96, 8},
};

/* The runtime that matters is the one whose std::terminate is on the stack. */
static uintptr_t find_runtime(const ucontext_t *context)
{
    struct unwinder unwinder = {0};
    unwind_start_at(&unwinder, context);
    struct loaded_module module, program = {0};
    enum frame_kind kind;
    for (int i = 0; i < FRAMES_SEARCHED && unwind_step(&unwinder, &kind) == UNWIND_MOVED; i++) {
        if (!module_find(unwinder.registers[REGISTER_PC] - 1, &module))
            continue;
        struct dynamic dynamic;
        dynamic_init(&dynamic, module.link_map);
        uintptr_t address = dynamic_address(&dynamic, GET_GLOBALS);
        if (address)
            return address;
        if (module.is_executable)
            program = module;
    }
    if (!program.is_executable)
        return 0;
    /* A runtime that was linked into the program is only in its symbol table. */
    uintptr_t offset = symbol_table_look_up(program, STT_FUNC, GET_GLOBALS).st_value;
    return offset ? (uintptr_t)program.wire.bias + offset : 0;
}

static const char *object_of(const char *header)
{
    for (size_t i = 0; header && i < sizeof layouts / sizeof *layouts; i++) {
        uint64_t mark = *(const uint64_t *)(header + layouts[i].mark_offset);
        if (mark == layouts[i].mark)
            return header + layouts[i].mark_offset + UNWIND_HEADER_SIZE;
        if (mark == layouts[i].mark + 1)
            return *(const char *const *)(header + layouts[i].original_offset);
    }
    return NULL;
}

/* The std::exception inside an object, or NULL. */
static const char *find_standard_base(const struct type_info *type, const char *object)
{
    if (phrase_equals(type->name, "St9exception"))
        return object;
    const char *sort = type->table[-1]->name, *found = NULL;
    if (phrase_find(sort, "__si_class_type_info"))
        return find_standard_base(type->only_base, object);
    unsigned count = phrase_find(sort, "__vmi_class_type_info") ? type->base_count : 0;
    for (unsigned i = 0; i < count && !found; i++) {
        long offset = type->bases[i].offset_and_flags >> BASE_OFFSET_SHIFT;
        if (type->bases[i].offset_and_flags & BASE_IS_VIRTUAL)
            offset = *(const long *)(*(const char *const *)object + offset);
        found = find_standard_base(type->bases[i].type, object + offset);
    }
    return found;
}

static void add_piece(const char *piece, size_t size, void *words)
{
    (void)size;
    phrase_add(words, piece);
}

void exception_add(struct symd_report *report, const ucontext_t *context)
{
    const char *const *(*get_globals)(void) = (__typeof__(get_globals))find_runtime(context);
    const char *object = get_globals ? object_of(*get_globals()) : NULL;
    if (!object)
        return;
    const struct type_info *type = *(const struct type_info *const *)(object - TYPE_BEFORE_OBJECT);
    const char *name = type->name + (*type->name == '*');
    char memory[WORDS_SIZE];
    struct phrase words = phrase_over(memory, sizeof memory);
    if (!cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_TYPES, add_piece, &words))
        phrase_add(&words, name);
    draft_add_note(report, "exception", words.text);
    const char *base = find_standard_base(type, object);
    if (base) {
        const char *(*const *methods)(const void *) = *(const __typeof__(methods) *)base;
        words = phrase_over(memory, sizeof memory);
        phrase_add(&words, methods[WHAT_SLOT](base) ?: "");
        draft_add_note(report, "what", words.text);
    }
}
