#include "lib/finish/signature_v1.h"

#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/span.h"
#include "lib/finish/signature.h"
#include "lib/report/threads.h"

enum {
    SIGNED_FRAMES = 3,
    /* Frames above those that many bugs share: of libraries, and of helpers that give up. */
    SHARED_FRAMES_MAX = 4,
    UNREAD_FRAMES_MAX = 12, /* more that are signed in a trace whose files are missing */
    CYCLE_FRAMES_MAX = 256,
};

/* Texts whose order and repeats must not matter. */
struct text_set {
    struct arena arena;
    const char **texts;
    size_t count;
};

static void set_add(struct text_set *set, struct buffer *text)
{
    arena_append_text(&set->arena, &set->texts, &set->count,
                      arena_copy_text(&set->arena, text->data, text->size));
    set->arena.failed |= text->failed;
    buffer_clear(text);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Appends, in order, each text that was added `least` times or more. Ends the set. */
static void set_finish(struct text_set *set, size_t least, struct buffer *out)
{
    if (set->count)
        qsort(set->texts, set->count, sizeof *set->texts, compare_texts);
    for (size_t i = 0, repeats = 0; i < set->count; i++) {
        repeats = i && strcmp(set->texts[i], set->texts[i - 1]) == 0 ? repeats + 1 : 1;
        if (repeats == least)
            buffer_add_text(out, set->texts[i]);
    }
    out->failed |= set->arena.failed;
    arena_deinit(&set->arena);
}

static const char *find_note(const struct report *report, const char *key)
{
    return report_find_note(report, key) ?: "";
}

static bool has_any(const char *name, const char *const *words)
{
    while (*words && !strcasestr(name, *words))
        words++;
    return *words;
}

/* What compilers make to construct and destroy variables. Each has names of its own for them. */
bool signature_is_initializer(const char *name)
{
    static const char *const words[] = {
        "_GLOBAL__sub_", "__static_initialization_", "__tcf_", "__tls_init", "__cxx_global_", NULL};
    return *name == '_' && has_any(name, words);
}

/* Catch2 and doctest name a test by a count, which changes when another is put before it. */
bool signature_is_numbered_test(const char *name)
{
    static const char *const words[] = {"C_A_T_C_H_", "CATCH2_INTERNAL_", "DOCTEST_ANON_", NULL};
    return has_any(name, words);
}

static bool gives_up(const char *name)
{
    static const char *const words[] = {"abort", "assert", "die", "fail", "fatal", "panic", NULL};
    return has_any(strrchr(name, ':') ?: name, words);
}

static const char *module_name(const struct stack_walk *walk)
{
    return file_base_name(walk->report->modules[walk->place.frame->module].file.path);
}

/* Code without a name has only its offset, which lasts until the module is built again. */
static void add_frame(const struct stack_walk *walk, struct buffer *out)
{
    const struct report_frame *frame = walk->place.frame;
    buffer_add_text(out, "frame ");
    if (*walk->name) {
        buffer_add_text(out, signature_is_initializer(walk->name) ? "(initializer)" : walk->name);
    } else {
        buffer_printf(out, "%s+", module_name(walk));
        buffer_add_hex(out, frame->lookup_pc - walk->report->modules[frame->module].bias);
    }
    buffer_add_char(out, '\n');
}

/* Many files have a `parse`, and every program has a `main`. */
static void add_file(const struct stack_walk *walk, struct buffer *out)
{
    const struct source_frame *source = walk->place.source;
    if (source && source->file)
        buffer_printf(out, "file %s\n", file_base_name(source->file));
    else if (strcmp(walk->name, "main") == 0 && !walk->place.frame->is_named)
        buffer_printf(out, "file %s\n", module_name(walk));
}

/* Appends the frame unless it is among the lines from `start` on, as in a recursion. */
static bool add_new_frame(const struct stack_walk *walk, size_t start, struct buffer *out)
{
    size_t mark = out->size;
    add_frame(walk, out);
    if (out->failed || !memmem(out->data + start, mark - start, out->data + mark, out->size - mark))
        return true;
    out->size = mark;
    return false;
}

/* `main` and an initializer say nothing as callers, and a tail call can take them off the stack.
 * Below an address in no module, a frame-pointer unwinder gives only stale values. */
static bool ends_callers(const struct stack_walk *walk)
{
    return walk->origin == ORIGIN_UNKNOWN || strcmp(walk->name, "main") == 0 ||
           signature_is_initializer(walk->name);
}

/* Without the file, nothing tells a trace's own frames from those of the code that printed it. */
static bool lacks_file(const struct stack_walk *walk)
{
    const struct report *report = walk->report;
    const struct symbols *symbols =
        *walk->name ? NULL : report->modules[walk->place.frame->module].symbols;
    return !*walk->name && report->log.size && !strstr(report->tool, "Sanitizer") &&
           strcmp(report->tool, "libFuzzer") != 0 &&
           (walk->place.frame->is_named || !symbols || !symbols_index(symbols));
}

/* Appends the top frames of the stack's best origin. False if they were all a logging library's. */
static bool add_frames(const struct report *report, const struct report_stack *stack,
                       bool with_logging, struct buffer *out)
{
    struct report_place top;
    enum origin best = stack_top_place(report, stack, &top);
    size_t start = out->size, counted = 0, shared = 0, unread = 0;
    bool reached_top = false, has_other = false;
    buffer_add_text(out, "stack\n");
    struct stack_walk walk = stack_walk_start(report, stack);
    while (best != ORIGIN_UNKNOWN && counted < SIGNED_FRAMES && stack_walk_next(&walk)) {
        if (walk.is_logging && !with_logging)
            continue;
        if ((reached_top && ends_callers(&walk)) ||
            (counted && signature_is_numbered_test(walk.name)))
            break;
        if (walk.origin != best) {
            if (walk.origin == ORIGIN_LIBRARY && !reached_top && shared < SHARED_FRAMES_MAX)
                shared += add_new_frame(&walk, start, out);
        } else if (add_new_frame(&walk, start, out)) {
            if (!reached_top)
                add_file(&walk, out);
            reached_top = true;
            has_other |= !walk.is_logging;
            bool is_shared = !counted && shared < SHARED_FRAMES_MAX && gives_up(walk.name);
            if (!lacks_file(&walk) || ++unread > UNREAD_FRAMES_MAX)
                ++*(is_shared ? &shared : &counted);
        }
    }
    return has_other;
}

/* Frames of a logging library are left out only where they would be all that is signed, since any
 * other signature may be in a baseline. */
void signature_add_functions(const struct report *report, const struct report_stack *stack,
                             struct buffer *out)
{
    size_t start = out->size;
    AUTO_BUFFER struct buffer callers = {0};
    if (!add_frames(report, stack, true, out) && add_frames(report, stack, false, &callers)) {
        out->size = start;
        buffer_add(out, callers.data, callers.size);
    }
    out->failed |= callers.failed;
}

/* Where the stack ran out is chance, so the functions that recur in its outer half are taken. */
void signature_add_recursion(const struct report *report, const struct report_stack *stack,
                             struct buffer *out)
{
    struct report_stack outer = *stack;
    size_t count = stack->frame_count < CYCLE_FRAMES_MAX ? stack->frame_count : CYCLE_FRAMES_MAX;
    outer.frames += count / 2;
    outer.frame_count = count - count / 2;
    struct text_set set = {0};
    AUTO_BUFFER struct buffer text = {0};
    for (struct stack_walk walk = stack_walk_start(report, &outer); stack_walk_next(&walk);) {
        if (walk.origin < ORIGIN_RUNTIME) {
            add_frame(&walk, &text);
            add_file(&walk, &text);
            set_add(&set, &text);
        }
    }
    set_finish(&set, 2, out);
}

bool signature_is_access(const char *title)
{
    return strcasestr(title, "read of ") || strcasestr(title, "write of ");
}

bool signature_is_lock(const char *title)
{
    return strstr(title, " acquired here while holding ");
}

static bool is_direct_leak(const char *title)
{
    return strstr(title, "Direct leak of ");
}

static bool is_indirect_leak(const char *title)
{
    return strstr(title, "Indirect leak of ");
}

static bool is_any(const char *title)
{
    return title;
}

/* Appends the first `most` stacks whose titles are `wanted`, in an order of their own, if there
 * are at least `least`. */
static bool add_peers(const struct report *report, bool (*wanted)(const char *), size_t least,
                      size_t most, struct buffer *out)
{
    size_t count = 0;
    for (size_t i = 0; i < report->stack_count; i++)
        count += wanted(report->stacks[i].title);
    if (count < least)
        return false;
    struct text_set set = {0};
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < report->stack_count && set.count < most; i++) {
        if (wanted(report->stacks[i].title)) {
            signature_add_functions(report, &report->stacks[i], &text);
            set_add(&set, &text);
        }
    }
    set_finish(&set, 1, out);
    return true;
}

/* "trace" is no race. */
bool signature_is_called_race(const struct report *report)
{
    const char *word = report->log.size ? NULL : strcasestr(report->kind, "race");
    return word && (word == report->kind || strchr(" -_:", word[-1]));
}

static void add_stacks(const struct report *report, const char *kind, struct buffer *out)
{
    if (add_peers(report, signature_is_access, 2, 2, out) ||
        (signature_is_called_race(report) && add_peers(report, is_any, 2, 2, out)) ||
        add_peers(report, signature_is_lock, 2, SIZE_MAX, out) ||
        add_peers(report, is_direct_leak, 1, SIZE_MAX, out) ||
        add_peers(report, is_indirect_leak, 1, SIZE_MAX, out))
        return;
    size_t before = out->size;
    if (strcmp(kind, STACK_OVERFLOW) == 0)
        signature_add_recursion(report, report->top.stack, out);
    if (out->size == before)
        signature_add_functions(report, report->top.stack, out);
}

const char *signature_stable_kind(const struct report *report)
{
    static const char *const overflows[LOCATION_KIND_COUNT] = {
        [LOCATION_HEAP] = "heap-buffer-overflow",
        [LOCATION_STACK] = "stack-buffer-overflow",
        [LOCATION_GLOBAL] = "global-buffer-overflow",
    };
    const char *kind = report->kind;
    if (strcmp(kind, "unknown-crash") == 0 && report->location_count &&
        overflows[report->locations->kind])
        return overflows[report->locations->kind];
    if (strcmp(kind, "stack-buffer-underflow") == 0 ||
        strcmp(kind, "dynamic-stack-buffer-overflow") == 0)
        return overflows[LOCATION_STACK];
    /* A race with free() is called a use after free if free() comes first. */
    if (strcmp(report->tool, "ThreadSanitizer") == 0 &&
        (strcmp(kind, "heap-use-after-free") == 0 || strcmp(kind, "data race on vptr") == 0))
        return "data race";
    return strstr(find_note(report, "cause"), "stack overflow") ? STACK_OVERFLOW : kind;
}

void signature_add_masked(const char *text, bool all_numbers, struct buffer *out)
{
    while (*text) {
        size_t length = text[0] == '0' && text[1] == 'x'
                            ? 2 + strspn(text + 2, "0123456789abcdefABCDEF")
                        : all_numbers ? strspn(text, "0123456789")
                                      : 0;
        buffer_add(out, length ? "#" : text, 1);
        text += length ? length : 1;
    }
}

static bool is_operator(const char *word)
{
    size_t size = strspn(word, "!%&*+-/<=>?^|");
    return size && word[size] == ' ';
}

/* Nothing parts a CHECK's condition from the values and the message after it, so it is taken to be
 * the words that operators and commas join. */
static struct span find_condition(const char *text)
{
    const char *word = text, *end;
    while (*(end = strchrnul(word, ' ')) &&
           (is_operator(word) || is_operator(end + 1) || (end != word && end[-1] == ',')))
        word = end + 1;
    return span_between(text, end);
}

/* Two assertions in one function are two bugs. A sanitizer's own finding can come after one that
 * the process has survived. */
void signature_add_assertion(const struct report *report, struct buffer *out)
{
    struct span message = span_of(find_note(report, "message"));
    bool has_aborted = !report->log.size || strcmp(report->kind, "ABRT") == 0 ||
                       strcmp(report->kind, "deadly signal") == 0;
    struct span title = span_of(report->log.size ? report->title : "");
    if (span_skip_past(&title, "Check failed: "))
        message = find_condition(title.at);
    else if (span_skip(&title, "FAILED "))
        message = title;
    else if (!has_aborted || !span_skip_past(&message, ": Assertion "))
        return;
    buffer_add_text(out, "assertion ");
    buffer_add_span(out, message);
    buffer_add_char(out, '\n');
}

/* For a report with no frame to go by: the line that UBSan names, or else the program. */
static void add_whereabouts(const struct report *report, struct buffer *out)
{
    const struct source_frame *named = report->top.source;
    const char *hash = find_note(report, LINE_HASH_NOTE);
    if (!named)
        buffer_printf(out, "program %s\n", file_base_name(report->process.program));
    else if (*hash)
        buffer_printf(out, "location %s %s\n", file_base_name(named->file), hash);
    else
        buffer_printf(out, "location %s:%" PRIu32 "\n", file_base_name(named->file), named->line);
}

/* One deadlock is one bug, whether it was seen live, in a core, or by a watchdog's signal. */
static void add_deadlock(const struct report *report, struct buffer *out)
{
    struct text_set set = {0};
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < report->stack_count; i++) {
        const struct report_stack *stack = &report->stacks[i];
        if (stack->of_thread && stack->of_thread->is_deadlocked) {
            signature_add_functions(report, stack, &text);
            set_add(&set, &text);
        }
    }
    buffer_add_text(out, "kind deadlock\n");
    set_finish(&set, 1, out);
}

/* A report with no kind has its title in that place. */
void signature_add_kind(const struct report *report, struct buffer *out)
{
    const char *kind = signature_stable_kind(report);
    buffer_add_text(out, "kind ");
    if (strcmp(kind, report->title) == 0)
        signature_add_masked(kind, report->top.frame, out);
    else
        buffer_add_text(out, kind);
    buffer_add_char(out, '\n');
}

void signature_add_facts_v1(const struct report *report, struct buffer *out)
{
    if (report_is_about_deadlock(report)) {
        add_deadlock(report, out);
        return;
    }
    signature_add_kind(report, out);
    signature_add_assertion(report, out);
    if (report->top.frame)
        add_stacks(report, signature_stable_kind(report), out);
    else
        add_whereabouts(report, out);
}
