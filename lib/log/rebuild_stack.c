#include "lib/log/rebuild_stack.h"

#include "lib/base/escape.h"
#include "lib/log/placeholders.h"

enum {
    FIRST_CLANG_TO_STRIP_INTERCEPTORS = 17,
    FIRST_CLANG_TO_SKIP_LIBRARY = 18,
};

/* Parts of the file names that each rule skips. */
static const char *const skipped_files[SUMMARY_RULE_COUNT][4] = {
    [SUMMARY_PAST_INTERCEPTORS] = {"tsan_interceptors_posix.cpp", "tsan_interface_",
                                   "sanitizer_common_interceptors.inc"},
    [SUMMARY_PAST_LIBRARY] = {"/compiler-rt/lib/", "/include/c++/", "/include/g++"},
};

/* ThreadSanitizer drops the last frame of a stack if it is one of these, or main's caller. */
static const char *const start_functions[] = {"__tsan_thread_start_func", "__do_global_ctors_aux",
                                              "__libc_csu_init", "__libc_start_main", NULL};

static const struct source_frame unknown_frame;

static const struct source_frame *frame_of(const struct code *code, size_t depth)
{
    return depth < code->count ? &code->frames[depth] : &unknown_frame;
}

static size_t line_count(const struct code *code)
{
    return code->count ? code->count : 1;
}

static bool is_skipped(enum summary_rule rule, const struct place *place,
                       const struct source_frame *frame)
{
    return text_has_any(frame->file ?: "", skipped_files[rule]) ||
           (rule == SUMMARY_PAST_LIBRARY && span_find(place->module, "libclang_rt."));
}

/* The first of the code's frames that the rule does not skip; line_count() if there is none. */
static size_t first_not_skipped(enum summary_rule rule, const struct place *place,
                                const struct code *code)
{
    size_t depth = 0;
    while (depth < line_count(code) && is_skipped(rule, place, frame_of(code, depth)))
        depth++;
    return depth;
}

/* The release of clang whose rules the runtime has. 0 stands for an older gcc's, or for one that
 * this module does not show. */
static unsigned rules_of(const struct code *code)
{
    return code->maker == MAKER_CLANG       ? code->clang_version
           : code->maker == MAKER_NEWER_GCC ? FIRST_CLANG_TO_SKIP_LIBRARY
                                            : 0;
}

/* The runtimes that have interceptors with three underscores leave out the prefix of any. Before
 * those, only ThreadSanitizer's frames did. */
static void add_function(const struct code *code, const char *function, bool in_thread_frame,
                         struct buffer *out)
{
    bool strips = in_thread_frame || rules_of(code) >= FIRST_CLANG_TO_STRIP_INTERCEPTORS ||
                  strncmp(function, "___", strlen("___")) == 0;
    escape_text(out, ESCAPE_LINE, strips ? names_without_interceptor(function) : function);
}

/* "LOCATION in FUNCTION" */
static void add_summary(const struct names *names, const struct place *place,
                        const struct code *code, size_t depth, struct buffer *out)
{
    const struct source_frame *frame = frame_of(code, depth);
    if (frame->file)
        names_add_location(names, frame, out);
    else
        names_add_module(place, out);
    buffer_add_char(out, ' ');
    if (frame->function) {
        buffer_add_text(out, "in ");
        add_function(code, frame->function, false, out);
    }
}

static void choose_summary(struct names *names, struct open_stack *stack,
                           const struct log_line *line, const struct code *code)
{
    if (rules_of(code) > stack->clang_version)
        stack->clang_version = rules_of(code);
    for (enum summary_rule rule = 0; rule < SUMMARY_RULE_COUNT; rule++) {
        struct summary_choice *choice = &stack->choices[rule];
        size_t depth = choice->made ? 0 : first_not_skipped(rule, &line->place, code);
        if (choice->made || depth == line_count(code))
            continue;
        choice->made = true;
        if (!line->frame.number || line->naming == NAMING_DONE)
            continue;
        /* ThreadSanitizer's frames have a base name where its SUMMARY has the path. */
        struct place place = line->place;
        AUTO_BUFFER struct buffer path = {0};
        if (line->frame.has_thread_layout && code->module.path) {
            names_add_path(names, code->module.path, &path);
            place.module = buffer_span(&path);
        }
        add_summary(names, &place, code, depth, &choice->text);
    }
}

void rebuild_summary(struct names *names, struct stacks *stacks, const struct log_line *line,
                     struct editor *editor)
{
    struct prefix_key key;
    prefix_key_of_line(&key, line);
    struct open_stack *stack = stacks_take_summarized(stacks, &key, line);
    if (line->naming == NAMING_DONE)
        return;

    struct code code;
    names_find_code(names, &line->place, AS_RUNTIME, &code);
    unsigned version = stack ? stack->clang_version : rules_of(&code);
    /* UBSan names the check's own location. */
    bool skips_library =
        version >= FIRST_CLANG_TO_SKIP_LIBRARY && !(stack && stack->form == FORM_UNDEFINED);
    bool skips = skips_library || (stack && stack->form == FORM_THREAD);
    enum summary_rule rule = skips_library ? SUMMARY_PAST_LIBRARY : SUMMARY_PAST_INTERCEPTORS;
    size_t depth = skips ? first_not_skipped(rule, &line->place, &code) : 0;
    bool all_skipped = depth == line_count(&code);
    if (all_skipped && stack && stack->choices[rule].text.size) {
        editor_cut(editor, line->names);
        buffer_add_span(editor->out, buffer_span(&stack->choices[rule].text));
    } else if (code.count || line->naming == NAMING_PLACEHOLDER) {
        editor_cut(editor, line->names);
        add_summary(names, &line->place, &code, all_skipped ? 0 : depth, editor->out);
    }
}

static void add_names(const struct names *names, const struct log_line *line,
                      const struct code *code, size_t depth, struct buffer *out)
{
    const struct source_frame *frame = frame_of(code, depth);
    bool threads = line->frame.has_thread_layout;
    if (frame->function) {
        buffer_add_text(out, threads ? "" : "in ");
        add_function(code, frame->function, threads, out);
    } else if (threads) {
        buffer_add_text(out, "<null>");
    }
    buffer_add_char(out, ' ');
    if (frame->file)
        names_add_location(names, frame, out);
    if (threads)
        buffer_add_text(out, frame->file ? " " : "<null> ");
    if (threads || !frame->file) {
        buffer_add_span(out, line->frame.module_text);
        if (!depth)
            names_add_build_id(&line->place, out);
    }
}

static bool may_be_dropped(const struct open_stack *stack, const char *function)
{
    return stack->after_main ||
           (function && stack->next_written && span_is_any(span_of(function), start_functions));
}

static void renumber(struct open_stack *stack, const struct log_line *line, struct editor *editor)
{
    if (stack->next_written != line->frame.number) {
        editor_cut(editor, line->frame.number_text);
        buffer_add_decimal(editor->out, stack->next_written);
    }
    stack->next_written++;
}

static void add_frames(struct names *names, struct open_stack *stack, const struct log_line *line,
                       const struct code *code, const struct editor *start)
{
    for (size_t depth = 0; depth < line_count(code); depth++) {
        const char *function = frame_of(code, depth)->function;
        bool last = depth + 1 == line_count(code);
        struct editor editor = *start;
        if (last && line->frame.has_thread_layout && may_be_dropped(stack, function))
            editor.out = &stack->held;
        stack->after_main = function && strcmp(function, "main") == 0;
        renumber(stack, line, &editor);
        if (code->count || line->naming == NAMING_PLACEHOLDER) {
            editor_cut(&editor, line->names);
            add_names(names, line, code, depth, editor.out);
        }
        placeholders_fill(names, &editor);
        (last ? editor_finish : editor_finish_line)(&editor);
    }
}

void rebuild_frame(struct names *names, struct stacks *stacks, const struct log_line *line,
                   const struct editor *start)
{
    struct editor editor = *start;
    struct prefix_key key;
    prefix_key_of_line(&key, line);
    struct open_stack *stack = stacks_continue(stacks, &key, line);
    editor.out->failed |= !stack || stack->held.failed;
    if (!stack)
        return;
    buffer_add_span(editor.out, buffer_span(&stack->held));
    buffer_clear(&stack->held);

    struct code code = {0};
    if (line->naming != NAMING_DONE) {
        /* The lines of another process, with another runtime, may have come in between. */
        if (stack->maker)
            names->seen_maker = stack->maker;
        names_find_code(names, &line->place, AS_RUNTIME, &code);
        stack->maker = names->seen_maker;
    }
    if (stack->awaits_summary)
        choose_summary(names, stack, line, &code);
    if (line->naming != NAMING_DONE) {
        add_frames(names, stack, line, &code, start);
        return;
    }
    stack->after_main = false;
    renumber(stack, line, &editor);
    placeholders_fill(names, &editor);
    editor_finish(&editor);
}
