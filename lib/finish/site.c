#include "lib/finish/site.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/finish/signature.h"
#include "lib/finish/signature_v1.h"

enum {
    HELPERS_MAX = 8,      /* whose callers count, in one stack */
    BLIND_CALLERS_MAX = 2 /* of a leak whose source does not say who owns the memory */
};

void facts_deinit(struct facts *facts)
{
    buffer_deinit(&facts->stem);
    buffer_deinit(&facts->names);
}

static int compare_facts(const void *left, const void *right)
{
    const struct facts *a = left, *b = right;
    int order = strcmp(a->stem.data, b->stem.data);
    return order ? order : strcmp(a->names.data, b->names.data);
}

void facts_add_set(struct facts *facts, struct facts *members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_add_char(&members[i].stem, '\0');
        buffer_add_char(&members[i].names, '\0');
        facts->stem.failed |= members[i].stem.failed || members[i].names.failed;
    }
    if (count && !facts->stem.failed)
        qsort(members, count, sizeof *members, compare_facts);
    for (size_t i = 0; i < count && !facts->stem.failed; i++) {
        if (i && compare_facts(&members[i - 1], &members[i]) == 0)
            continue;
        buffer_add_text(&facts->stem, members[i].stem.data);
        buffer_add_text(&facts->names, members[i].names.data);
        facts->needs_names |= members[i].needs_names;
    }
    for (size_t i = 0; i < count; i++)
        facts_deinit(&members[i]);
}

static bool has_line(const struct stack_walk *walk)
{
    const struct source_frame *source = walk->place.source;
    return source && source->file && source->line;
}

static void read_statement(struct site *site, int module, uint32_t variable)
{
    site->statement = (struct statement){0};
    site->source =
        sources_find(site->walk.report, module, &site->position, variable, &site->statement);
}

static void stand_at(struct site *site, const struct stack_walk *walk)
{
    site->walk = *walk;
    site->position = *walk->place.source;
    read_statement(site, walk->place.frame->module, 0);
}

bool site_find_top(const struct report *report, const struct report_stack *stack, struct site *site)
{
    struct stack_walk top;
    if (stack_top_walk(report, stack, &top) == ORIGIN_UNKNOWN || !has_line(&top))
        return false;
    stand_at(site, &top);
    return true;
}

bool site_is_reached_through(const struct report *report, const struct report_stack *stack,
                             const char *word)
{
    struct stack_walk walk = stack_walk_start(report, stack);
    while (stack_walk_next(&walk) && walk.origin != ORIGIN_OWN)
        if (strstr(walk.name, word))
            return true;
    return false;
}

/* gcc can split a function in two, and then has the function's head call the rest. */
static bool is_split_from(const struct site *caller, const struct site *site)
{
    const char *function = site->position.function, *outer = caller->position.function;
    return caller->statement.is_head && function && outer && strcmp(function, outer) == 0 &&
           !site->walk.report->uses_earlier_rules;
}

bool site_move_to_caller(struct site *site)
{
    struct stack_walk walk = site->walk;
    while (stack_walk_next(&walk) && walk.origin != ORIGIN_UNKNOWN) {
        if (walk.origin != site->walk.origin || walk.is_logging || !has_line(&walk))
            continue;
        struct site caller;
        stand_at(&caller, &walk);
        if (!is_split_from(&caller, site)) {
            *site = caller;
            return true;
        }
    }
    return false;
}

/* The source names a function where the compiler has only a number for it, and where UBSan may
 * print no stack. */
static void add_function(const struct site *site, struct buffer *out)
{
    const char *name = site->walk.name;
    bool is_nameless = !*name || signature_is_numbered_test(name) ||
                       report_find_note(site->walk.report, "location");
    if (is_nameless && site->source == SOURCE_FOUND)
        buffer_printf(out, "function %016" PRIx64 "\n", site->statement.function);
    else
        buffer_printf(out, "function %s\n",
                      signature_is_initializer(name) ? "(initializer)" : name);
}

/* Counted from the start of its function, a line stays when code is added above that. The
 * parameters then tell overloads and lambdas apart, but not the instances of one template. */
static void add_line(const struct site *site, struct buffer *out)
{
    const char *parameters =
        site->position.function ? strpbrk(site->position.function, "<(") : NULL;
    const char *end = parameters && *parameters == '(' ? strrchr(parameters, ')') : NULL;
    if (end)
        buffer_printf(out, "of %.*s)\n", (int)(end - parameters), parameters);
    buffer_printf(out, "line %" PRId64 "\n",
                  (int64_t)site->position.line - site->position.function_line);
}

/* With the count of equal statements, a new one cannot take the place of a known one. */
static void add_exactly(const struct site *site, struct buffer *out)
{
    const struct statement *statement = &site->statement;
    add_function(site, out);
    if (site->source == SOURCE_FOUND)
        buffer_printf(out, "statement %016" PRIx64 ", %" PRIu32 " of %" PRIu32 "\n",
                      statement->text, statement->rank, statement->copies);
    else
        add_line(site, out);
}

/* A site that `may_be_caller` of the faulty function has only its shape in the stem, if the
 * source gives one. */
static void add_site(const struct site *site, bool may_be_caller, struct facts *facts)
{
    const char *file = file_base_name(site->position.file);
    uint64_t shapes[] = {facts->shapes, hash_bytes(file, strlen(file)), site->statement.shape};
    facts->shapes = hash_bytes(shapes, sizeof shapes);
    buffer_printf(&facts->stem, "file %s\n", file);
    if (may_be_caller && site->source == SOURCE_FOUND) {
        buffer_printf(&facts->stem, "shape %016" PRIx64 "\n", site->statement.shape);
        add_exactly(site, &facts->names);
        facts->needs_names |= !site->statement.is_unique;
    } else {
        add_exactly(site, &facts->stem);
    }
}

/* Whether the function's name, without its scopes, has one of the words, or ends with it if that
 * ends with a $. */
static bool is_called(const struct site *site, const char *const *words)
{
    const char *scope_end = strrchr(site->walk.name, ':');
    char name[PLAIN_NAME_SIZE + 1];
    snprintf(name, sizeof name, "%s$", scope_end ? scope_end : site->walk.name);
    while (*words && !strcasestr(name, *words))
        words++;
    return *words;
}

#define IS_CALLED(site, ...) is_called(site, (const char *const[]){__VA_ARGS__, NULL})

static bool is_allocator(const struct site *site)
{
    const struct statement *statement = &site->statement;
    bool allocates = IS_CALLED(site, "alloc", "dup$"), frees = IS_CALLED(site, "free", "dealloc");
    if (site->source != SOURCE_FOUND)
        return allocates || frees;
    return (statement->is_returned && (allocates || statement->returns_untyped)) ||
           (frees && statement->is_short && statement->names_parameter);
}

static bool is_named_for_failing(const struct site *site)
{
    return IS_CALLED(site, "abort", "assert", "die$", "fail", "fatal", "panic", "error$", "throw",
                     "raise", "report", "complain", "trace$", "unreachable", "check$", "ensure$",
                     "expect$", "require$", "verify$");
}

/* A short function that takes arguments and has no branch fails whenever it is called, unless the
 * branch is in a macro. */
static bool always_fails(const struct statement *statement)
{
    return statement->has_parameters && statement->is_short && !statement->has_branches &&
           !statement->is_macro;
}

/* Whether the caller of a leak's site is left to free the memory. If a function has put it into the
 * caller's object, and the caller destroys that, then the fault is in the destructor. */
static bool hands_over(const struct site *site, bool is_first)
{
    const struct statement *statement = &site->statement;
    bool sets_up = statement->names_parameter && !statement->is_assignment &&
                   IS_CALLED(site, "init", "alloc", "create", "setup");
    if (statement->is_returned)
        return true;
    struct site caller = *site;
    return is_first && (statement->fills_parameter || sets_up) && site_move_to_caller(&caller) &&
           !caller.statement.is_released;
}

/* A function that misuses the memory that it has just allocated needs no caller to be at fault. */
static bool is_beside_fault(const struct site *site)
{
    const struct source_frame *fault = site->walk.report->top.source;
    return fault && fault->function && site->position.function &&
           strcmp(fault->function, site->position.function) == 0 &&
           fault->line != site->position.line;
}

/* Whether different bugs come through this site, so that only its caller tells them apart. */
static bool acts_for_caller(const struct site *site, enum site_role role, size_t depth,
                            bool is_first)
{
    switch (role) {
    case SITE_FAILURE:
        return is_named_for_failing(site) || is_allocator(site) ||
               (!depth && always_fails(&site->statement));
    case SITE_CHECK:
        return is_named_for_failing(site);
    case SITE_LOCK:
        return IS_CALLED(site, "lock$", "locker$", "guard$", "acquire$");
    case SITE_BAD_CALL:
        return is_allocator(site);
    case SITE_MEMORY:
        return is_allocator(site) && !is_beside_fault(site);
    case SITE_LEAK:
        return site->source == SOURCE_FOUND ? hands_over(site, is_first)
                                            : depth < BLIND_CALLERS_MAX;
    case SITE_ACCESS:
        break;
    }
    return false;
}

/* Whether a helper's own site is not signed. An optimizer makes a jump of `return malloc(size)`,
 * and of a last call of free(), which takes the frame off the stack. Between a leak's first site
 * and its last, functions only pass the memory on. */
static bool is_left_out(const struct site *site, enum site_role role, bool is_first)
{
    if (site->source != SOURCE_FOUND)
        return false;
    if (role == SITE_LEAK)
        return !is_first || site->statement.is_return;
    return role == SITE_MEMORY || role == SITE_BAD_CALL;
}

void site_add_stack(const struct report *report, const struct report_stack *stack,
                    enum site_role role, struct facts *facts, struct site *last)
{
    struct site site = {0};
    bool goes_on = site_find_top(report, stack, &site), is_first = true;
    if (!goes_on)
        signature_add_functions(report, stack, &facts->stem);
    for (size_t depth = 0; goes_on; depth++) {
        struct site caller = site;
        goes_on = depth < HELPERS_MAX && acts_for_caller(&site, role, depth, is_first) &&
                  site_move_to_caller(&caller);
        if (!goes_on || !is_left_out(&site, role, is_first)) {
            add_site(&site, !is_first || role == SITE_MEMORY, facts);
            is_first = false;
        }
        site = caller;
    }
    if (last)
        *last = site;
}

void site_add_declaration(const struct report *report, const struct report_stack *stack,
                          struct span name, uint32_t line, struct facts *facts)
{
    struct site site;
    if (!site_find_top(report, stack, &site))
        return;
    site.position.line = line;
    site.position.column = 0;
    read_statement(&site, site.walk.place.frame->module, outline_variable(name));
    /* The variable may be of a function that was inlined into the frame's. */
    if (site.source == SOURCE_FOUND)
        *site.walk.name = '\0';
    add_site(&site, true, facts);
}

void site_add_named_position(const struct report *report, struct facts *facts)
{
    struct site site = {.walk.report = report, .position = *report->top.source};
    const char *location = report_find_note(report, "location");
    const char *hash = report_find_note(report, LINE_HASH_NOTE);
    struct span after_line = span_of(location + strlen(site.position.file) + 1);
    uint64_t column = 0;
    if (span_skip_past(&after_line, ":"))
        span_take_decimal(&after_line, &column);
    site.position.column = (uint32_t)column;
    read_statement(&site, REPORT_NO_MODULE, 0);
    if (site.source == SOURCE_MISSING && hash)
        buffer_printf(&facts->stem, "file %s\ntext %s\n", file_base_name(site.position.file), hash);
    else
        add_site(&site, false, facts);
}
