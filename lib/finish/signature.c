#include "lib/finish/signature.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/finish/leaks.h"
#include "lib/finish/signature_v1.h"
#include "lib/report/threads.h"
#include "proto/crash_notes.h"

enum {
    NAME_BITS = 24 /* the last six digits of a signature */
};

static bool is_sanitizers(const struct report *report)
{
    return strstr(report->tool, "Sanitizer");
}

static bool is_kind(const struct report *report, const char *const *kinds)
{
    while (*kinds && strcmp(report->kind, *kinds) != 0)
        kinds++;
    return *kinds;
}

#define IS_KIND(report, ...) is_kind(report, (const char *const[]){__VA_ARGS__, NULL})

/* Whether the report's stack is wherever the program happened to be. */
static bool is_interrupted(const struct report *report)
{
    return IS_KIND(report, "timeout", "hang", "rss-limit-exceeded") ||
           strstr(report->title, SENT_BY_PROCESS);
}

static enum site_role role_of_fault(const struct report *report)
{
    const char *kind = report->kind;
    if (IS_KIND(report, "SEGV", "BUS", "FPE"))
        return SITE_ACCESS;
    if (!is_sanitizers(report) || IS_KIND(report, "ABRT", "ILL", "TRAP"))
        return SITE_FAILURE;
    if (strstr(kind, "mutex") || strstr(kind, "double lock"))
        return SITE_LOCK;
    bool is_bad_call = strstr(kind, "alloc") || IS_KIND(report, "double-free", "bad-free");
    return is_bad_call ? SITE_BAD_CALL : SITE_ACCESS;
}

/* A macro can hold several checks. Their text has the blanks of the source, which do not count.
 * Returns whether the report has one. */
static bool add_failed_check(const struct report *report, struct buffer *out)
{
    size_t start = out->size, kept = start;
    signature_add_assertion(report, out);
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] != ' ')
            out->data[kept++] = out->data[i];
    out->size = kept;
    return kept > start;
}

/* Once the stack has left the first throw, an exception's words are all that is left of where it
 * came from. The function that throws again cannot tell this: a stripped libstdc++ may not name it.
 */
static void add_exception(const struct report *report, struct buffer *out)
{
    const char *type = report_find_note(report, "exception");
    const char *words = report_find_note(report, "what");
    if (!type)
        return;
    buffer_printf(out, "exception %s\n", type);
    if (words && report->top.stack &&
        !site_is_reached_through(report, report->top.stack, "__cxa_throw")) {
        signature_add_masked(words, true, out);
        buffer_add_char(out, '\n');
    }
}

/* Compilers name a function's static variable as "count.0", "parse.count" or "parse()::count", and
 * have no name in common for a literal. */
static void add_global(const char *name, const char *field, struct buffer *out)
{
    char plain[PLAIN_NAME_SIZE];
    const char *bare = strchr("*.<", *name) ? "" : plain_name(name, plain);
    for (const char *at = bare; *at; at++)
        if (*at == '.' || *at == ':')
            bare = at + 1;
    buffer_printf(out, "global %s", bare);
    /* Which element of an array it was is chance. */
    for (const char *at = field ? field + strcspn(field, ".[") : ""; *at; at++)
        if (!is_digit(*at) || !(at[-1] == '[' || at[strspn(at, "0123456789")] == ']'))
            buffer_add_char(out, *at);
    buffer_add_char(out, '\n');
}

/* ASan names the globals on both sides of an access. The layout decides the farther one. */
static void add_nearest_global(const struct report *report, struct buffer *out)
{
    const struct report_location *nearest = NULL;
    uint64_t least = UINT64_MAX;
    struct span log = span_over(report->log);
    for (size_t i = 0; i < report->location_count; i++) {
        const struct report_location *location = &report->locations[i];
        uint64_t distance = 0;
        if (location->kind != LOCATION_GLOBAL)
            continue;
        if (span_skip_past(&log, " is located "))
            span_take_decimal(&log, &distance);
        if (!nearest || distance < least) {
            nearest = location;
            least = distance;
        }
    }
    if (nearest)
        add_global(nearest->name, strstr(report->kind, "race") ? nearest->field : NULL, out);
}

/* ASan marks the variable in a list: "[32, 40) 'cells' (line 5) <== Memory access at ...". */
static void add_local(const struct report *report, const struct report_stack *frame,
                      struct facts *facts)
{
    struct span log = span_over(report->log), marked = span_before(log, " <== ");
    const char *start = marked.end == log.end ? NULL : span_find_last(marked, ") '");
    if (!start)
        return;
    marked.at = start + strlen(") '");
    struct span name = span_before(marked, "'");
    buffer_printf(&facts->stem, "variable %.*s\n", (int)span_size(name), name.at);
    uint64_t line;
    if (span_skip_past(&marked, "(line ") && span_take_decimal(&marked, &line))
        site_add_declaration(report, frame, name, (uint32_t)line, facts);
}

/* Appends where the memory of a faulty access came from, and where it went. */
static void add_memory(const struct report *report, struct facts *facts)
{
    static const char *const titles[] = {"freed by ", "allocated by ", "freed here",
                                         "allocated here", "was created by a"};
    add_nearest_global(report, &facts->stem);
    for (size_t i = 1; i < report->stack_count; i++) {
        const struct report_stack *stack = &report->stacks[i];
        if (strstr(stack->title, " is located in stack of "))
            add_local(report, stack, facts);
        for (size_t j = 0; j < COUNT_OF(titles); j++)
            if (strstr(stack->title, titles[j]))
                site_add_stack(report, stack, SITE_MEMORY, facts, NULL);
    }
}

static bool is_racing(const struct report *report, const struct report_stack *stack)
{
    return signature_is_access(stack->title) ||
           (stack < report->stacks + 2 && signature_is_called_race(report));
}

static bool is_in_lock_cycle(const struct report *report, const struct report_stack *stack)
{
    if (report_is_about_deadlock(report))
        return stack->of_thread && stack->of_thread->is_deadlocked;
    return signature_is_lock(stack->title);
}

/* Appends the stacks that are `wanted`, in an order of their own, if there are at least `least`. */
static bool add_peers(const struct report *report,
                      bool (*wanted)(const struct report *, const struct report_stack *),
                      size_t least, enum site_role role, struct facts *facts)
{
    size_t count = 0;
    for (size_t i = 0; i < report->stack_count; i++)
        count += wanted(report, &report->stacks[i]);
    if (count < least)
        return false;
    AUTO_FREE struct facts *members = calloc(count, sizeof *members);
    facts->stem.failed |= !members;
    for (size_t i = 0, added = 0; members && i < report->stack_count; i++)
        if (wanted(report, &report->stacks[i]))
            site_add_stack(report, &report->stacks[i], role, &members[added++], NULL);
    facts_add_set(facts, members, members ? count : 0);
    return true;
}

/* Whether TSan still knows the block in a race with free() depends on which came first. */
static bool races_with_free(const struct report *report)
{
    for (size_t i = 0; i < 2; i++)
        if (site_is_reached_through(report, &report->stacks[i], "free") ||
            site_is_reached_through(report, &report->stacks[i], "operator delete"))
            return true;
    return false;
}

/* ASan's titles are in capitals. Those of a race change with the order of its accesses. */
static void add_fault(const struct report *report, enum site_role role, struct facts *facts)
{
    const struct report_stack *stack = report->top.stack;
    struct span title = span_of(report->stacks->title);
    if (span_starts(title, "READ of ") || span_starts(title, "WRITE of "))
        buffer_add_text(&facts->stem, *title.at == 'R' ? "read\n" : "write\n");
    size_t before = facts->stem.size;
    if (strcmp(signature_stable_kind(report), STACK_OVERFLOW) == 0)
        signature_add_recursion(report, stack, &facts->stem);
    else if (is_interrupted(report))
        signature_add_functions(report, stack, &facts->stem);
    if (facts->stem.size == before)
        site_add_stack(report, stack, role, facts, NULL);
    if (is_sanitizers(report))
        add_memory(report, facts);
}

/* One deadlock is one bug, whether it was seen live, in a core, or by a watchdog's signal. */
static void add_facts(struct report *report, struct facts *facts)
{
    if (report_is_about_deadlock(report)) {
        buffer_add_text(&facts->stem, "kind deadlock\n");
        add_peers(report, is_in_lock_cycle, 1, SITE_LOCK, facts);
        return;
    }
    signature_add_kind(report, &facts->stem);
    bool has_check = add_failed_check(report, &facts->stem);
    add_exception(report, &facts->stem);
    if (report_is_of_leaks(report)) {
        leaks_add_facts(report, facts);
    } else if (!report->top.frame && report->top.source) {
        site_add_named_position(report, facts);
    } else if (!report->top.frame) {
        buffer_printf(&facts->stem, "program %s\n", file_base_name(report->process.program));
    } else if (add_peers(report, is_racing, 2, SITE_ACCESS, facts)) {
        if (!races_with_free(report))
            add_memory(report, facts);
    } else if (!add_peers(report, is_in_lock_cycle, 2, SITE_LOCK, facts)) {
        add_fault(report, has_check ? SITE_CHECK : role_of_fault(report), facts);
    }
}

/* The start of a report's signature says by which version's rules its frames are judged. A part
 * matches a baseline as its whole report did. */
static int sign_v1(struct report *report)
{
    const char *of_whole = report_find_note(report, WHOLE_SIGNATURE_NOTE);
    AUTO_BUFFER struct buffer facts = {0};
    strcpy(report->signature, SIGNATURE_V1);
    report_find_top(report);
    signature_add_facts_v1(report, &facts);
    if (of_whole)
        snprintf(report->signature_v1, sizeof report->signature_v1, "%s", of_whole);
    else
        snprintf(report->signature_v1, sizeof report->signature_v1, SIGNATURE_V1 "%016" PRIx64,
                 hash_bytes(facts.data, facts.size));
    return facts.failed ? -ENOMEM : 0;
}

static int sign_v2(struct report *report, char signature[REPORT_SIGNATURE_SIZE])
{
    AUTO_FACTS struct facts facts = {0};
    add_facts(report, &facts);
    uint64_t stem = hash_bytes(facts.stem.data, facts.stem.size);
    uint64_t names = facts.names.size ? hash_bytes(facts.names.data, facts.names.size) : 0;
    snprintf(signature, REPORT_SIGNATURE_SIZE, SIGNATURE_VERSION "%016" PRIx64,
             stem ^ (names >> (64 - NAME_BITS)));
    report->is_known_by_stem = facts.names.size && !facts.needs_names;
    return facts.stem.failed || facts.names.failed ? -ENOMEM : 0;
}

static bool is_at_head_of_function(const struct report_frame *frame)
{
    for (size_t i = 0; i < frame->source_count; i++)
        if (frame->source[i].line && frame->source[i].line == frame->source[i].function_line)
            return true;
    return false;
}

/* A quick test that spares most reports a second signing. */
static bool earlier_rules_may_differ(const struct report *report)
{
    for (size_t i = 0; i < report->stack_count; i++) {
        const struct report_stack *stack = &report->stacks[i];
        for (size_t j = 0; j < stack->frame_count; j++)
            if (is_at_head_of_function(&stack->frames[j]))
                return true;
    }
    return leaks_are_indirect(report);
}

int report_sign(struct report *report)
{
    int error = sign_v1(report);
    if (error < 0)
        return error;
    strcpy(report->signature, SIGNATURE_VERSION);
    report_find_top(report);
    *report->earlier_signature = '\0';
    report->uses_earlier_rules = earlier_rules_may_differ(report);
    if (report->uses_earlier_rules)
        error = sign_v2(report, report->earlier_signature);
    report->uses_earlier_rules = false;
    if (error == 0)
        error = sign_v2(report, report->signature);
    if (strcmp(report->earlier_signature, report->signature) == 0)
        *report->earlier_signature = '\0';
    return error;
}
