/* From low addresses to high, the kernel puts there: the number of arguments; pointers to them and
 * to the variables; the auxiliary vector; the strings themselves; and the file's name. */
#include "daemon/walker/arguments.h"

#include <elf.h>

#include "lib/base/cleanup.h"
#include "lib/snapshot/process_facts.h"

enum {
    TOP_SIZE_MAX = 8 << 20, /* execve takes at most 6 MiB */
    WORD = sizeof(uint64_t),
};

struct top {
    struct target *target;
    uint64_t end, at; /* `at` is the address of `word` */
    uint64_t word;
};

static bool step_down(struct top *top)
{
    top->at -= WORD;
    return top->end - top->at < TOP_SIZE_MAX && target_read(top->target, top->at, &top->word, WORD);
}

/* Returns the number of arguments, and where the first string is; or 0. */
static uint64_t find_strings(struct target *target, struct file_name_entry entry, uint64_t *start)
{
    struct top top = {target, entry.address, entry.address & -(uint64_t)WORD, 0};
    for (uint64_t above = 0; above != entry.address || top.word != AT_EXECFN;) {
        above = top.word;
        if (!step_down(&top))
            return 0;
    }
    top.at -= entry.offset;
    *start = entry.address;
    uint64_t vector = top.at;
    /* The program can have changed the pointers and their order. */
    while (step_down(&top)) {
        if (top.word && top.word < TOP_SIZE_MAX)
            return top.word;
        if (top.word > vector && top.word < *start)
            *start = top.word;
    }
    return 0;
}

void arguments_read(struct target *target, struct file_name_entry entry, struct report *report)
{
    uint64_t start = 0, count = find_strings(target, entry, &start);
    size_t size = count ? (size_t)(entry.address - start) : 0;
    AUTO_FREE uint8_t *strings = size ? malloc(size) : NULL;
    if (!strings || !target_read(target, start, strings, size))
        return;
    size_t kept = 0;
    for (struct cursor rest = cursor_over((struct bytes){strings, size}); cursor_left(&rest);
         count -= count > 0) {
        const char *text = cursor_string(&rest);
        if (!count)
            process_take_variable(text, report);
        else if ((kept += strlen(text) + 1) < WIRE_STRING_MAX)
            report_add_argument(report, text, strlen(text));
    }
}
