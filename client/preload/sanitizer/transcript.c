#include "client/preload/sanitizer/transcript.h"

#include "client/preload/sanitizer/caller.h"
#include "client/preload/sanitizer/delivery.h"
#include "client/preload/sanitizer/hooks.h"
#include "client/preload/sanitizer/lines.h"
#include "client/preload/sanitizer/modules.h"
#include "client/shim/phrase.h"
#include "client/shim/process.h"
#include "client/shim/run_link.h"
#include "client/shim/settings.h"
#include "client/shim/system_call.h"
#include "proto/places.h"

enum {
    LEAD_IN_MAX = 4096
};

enum progress {
    OUTSIDE,
    AFTER_REMARK,   /* outside too, but `text` has words that may turn out to start a finding */
    AFTER_PREAMBLE, /* a header comes next */
    OPEN,
    WHOLE, /* nothing is missing, but a note or a dump may follow */
};

/* The line that a report is known to end with. */
enum ending {
    ENDS_UNKNOWN,
    ENDS_AT_ONCE,
    ENDS_WITH_BLANK,
    ENDS_WITH_SUMMARY,
    ENDS_WITH_RULE,
    ENDS_WITH_EXIT, /* or with ASan's callback, if the process goes on */
};

enum printer {
    PRINTER_PROCESS,
    PRINTER_RUN,
    PRINTER_NOBODY, /* under --quiet */
};

static struct transcript {
    long pid;
    enum progress progress;
    struct text text; /* the report so far, without colours */
    size_t line_start;
    struct text held;   /* what the runtime has not written yet */
    size_t held_before; /* how much of that is older than the present piece */
    enum audience audience;
    /* These are of the present report, or else of the last. */
    enum line_kind header; /* LINE_REMARK or LINE_FRAME if it has none */
    enum ending ending;
    enum printer printer;
    long thread;
    bool is_fatal, defers, is_at_pause;
    struct delivery delivery;
} transcripts[RUNTIMES_MAX];

static long fatal_pid;

static struct runtime *runtime_of(const struct transcript *transcript)
{
    return &runtimes[transcript - transcripts];
}

/* A forked child starts afresh. */
static struct transcript *transcript_of(const struct runtime *runtime)
{
    struct transcript *transcript = &transcripts[runtime - runtimes];
    long pid = SYSTEM_CALL(getpid);
    if (transcript->pid != pid) {
        text_drop(&transcript->text, transcript->text.size);
        text_drop(&transcript->held, transcript->held.size);
        *transcript =
            (struct transcript){.pid = pid, .text = transcript->text, .held = transcript->held};
    }
    return transcript;
}

static bool defer_mode_is(const char *mode)
{
    return phrase_equals(settings_get(SETTING_DEFER) ?: "auto", mode);
}

static bool can_hold(const struct transcript *transcript)
{
    return transcript->audience == AUDIENCE_RUN &&
           runtime_of(transcript)->capture == CAPTURE_BEFORE_WRITE;
}

static bool is_quiet(const struct transcript *transcript)
{
    return can_hold(transcript) && settings_get(SETTING_RUN_QUIET);
}

static void release(struct transcript *transcript, size_t size)
{
    output_release(runtime_of(transcript), transcript->audience, &transcript->held, size);
    transcript->held_before = 0;
}

static void discard(struct transcript *transcript, size_t size)
{
    text_drop(&transcript->held, size);
    transcript->held_before = 0;
}

/* Sends the report's first `size` bytes, and then writes or drops the `held` bytes that go with
 * them. In that order, whoever reads the text and kills the process takes nothing from the run. */
static void pass_on(struct transcript *transcript, enum run_part_kind kind, size_t size,
                    size_t held)
{
    bool is_held = kind == RUN_PART_OPEN && can_hold(transcript) && !transcript->is_at_pause;
    bool is_shown =
        transcript->audience == AUDIENCE_RUN && transcript->printer != PRINTER_RUN && !is_held;
    struct delivery *delivery = &transcript->delivery;
    if (kind == RUN_PART_LAST || size > delivery->text_sent)
        delivery_send(delivery, runtime_of(transcript), &transcript->text, size, kind, is_shown);
    /* The first part, which has no frames yet, shows whether the run is still there. */
    if (delivery->parts == 1 && delivery->route > ROUTE_MAILBOX && kind == RUN_PART_OPEN) {
        transcript->printer = PRINTER_PROCESS;
        transcript->defers = false;
    }

    if (transcript->printer == PRINTER_PROCESS && !is_held)
        release(transcript, held);
    else if (transcript->printer != PRINTER_PROCESS)
        discard(transcript, held);
    /* The run has ended meanwhile, so the process prints what it can. */
    if (transcript->printer == PRINTER_RUN && delivery->route == ROUTE_DONE) {
        struct text raw = {0};
        text_add(&raw, transcript->text.data, size);
        text_remove_placeholders(&raw);
        output_release(runtime_of(transcript), transcript->audience, &raw, raw.size);
        SYSTEM_CALL(munmap, raw.data, raw.capacity);
        transcript->printer = PRINTER_PROCESS;
    }
}

static void forget(struct transcript *transcript, size_t size)
{
    text_drop(&transcript->text, size);
    transcript->line_start = 0;
    transcript->progress = OUTSIDE;
}

/* The report ends with the text at hand, or with `before_line` ahead of its last line. */
static void end_report(struct transcript *transcript, bool before_line)
{
    size_t size = before_line ? transcript->line_start : transcript->text.size;
    pass_on(transcript, RUN_PART_LAST, size,
            before_line ? transcript->held_before : transcript->held.size);
    forget(transcript, size);
    transcript->defers = false;
}

static enum ending ending_of(struct transcript *transcript)
{
    struct runtime *runtime = runtime_of(transcript);
    const struct runtime_options *options = &runtime->options;
    if (transcript->is_fatal)
        return ENDS_WITH_EXIT;
    switch (transcript->header) {
    case LINE_ADDRESS_ERROR:
        return runtime->error_callback && *runtime->error_callback == hooks_after_address_error
                   ? ENDS_WITH_EXIT
                   : ENDS_UNKNOWN;
    case LINE_UNDEFINED:
        if (!options->no_summary && !runtime_is_gcc(runtime))
            return ENDS_WITH_SUMMARY;
        return options->undefined_prints_stack ? ENDS_WITH_BLANK : ENDS_AT_ONCE;
    case LINE_UNINITIALIZED:
    case LINE_LEAKS:
        return options->no_summary ? ENDS_UNKNOWN : ENDS_WITH_SUMMARY;
    case LINE_THREADS:
        return ENDS_WITH_RULE;
    case LINE_MINIMAL:
        return ENDS_AT_ONCE;
    case LINE_OTHER_ERROR:
        return ENDS_UNKNOWN;
    default:
        return ENDS_WITH_BLANK;
    }
}

static bool is_fatal(enum line_kind header, const struct runtime_options *options)
{
    return header == LINE_DEADLY_SIGNAL ||
           (!options->recovers && (header == LINE_ADDRESS_ERROR ||
                                   (header == LINE_UNINITIALIZED && !options->no_summary)));
}

/* Whether nobody could tell if the runtime's text had placeholders, because only the run sees it.
 */
static bool is_unread(const struct transcript *transcript)
{
    const struct runtime *runtime = runtime_of(transcript);
    return (can_hold(transcript) ||
            (transcript->audience == AUDIENCE_NOBODY && runtime->report_fd)) &&
           run_link_exists();
}

static void begin_report(struct transcript *transcript, enum line_kind header)
{
    struct runtime *runtime = runtime_of(transcript);
    for (struct transcript *other = transcripts; other < transcripts + RUNTIMES_MAX; other++)
        if (other->pid == transcript->pid && other->progress == WHOLE)
            end_report(other, false);
    transcript->progress = OPEN;
    transcript->header = header;
    transcript->thread = SYSTEM_CALL(gettid);
    transcript->is_fatal = is_fatal(header, &runtime->options);
    transcript->ending = ending_of(transcript);
    delivery_begin(&transcript->delivery);

    bool may_defer = is_unread(transcript) && transcript->delivery.route == ROUTE_RUN;
    transcript->defers = may_defer && transcript->is_fatal && !defer_mode_is("never") &&
                         !runtime->options.needs_names &&
                         !runtime_may_have_reader(runtime, hooks_after_address_error);
    bool lacks_names =
        transcript->defers || runtime->options.no_symbolize || defer_mode_is("always");
    transcript->printer = is_quiet(transcript) && may_defer                  ? PRINTER_NOBODY
                          : can_hold(transcript) && may_defer && lacks_names ? PRINTER_RUN
                                                                             : PRINTER_PROCESS;
    if (transcript->is_fatal)
        fatal_pid = transcript->pid;
}

static bool starts_report(enum line_kind kind, const char *line)
{
    return kind >= LINE_FRAME || (kind == LINE_OTHER && phrase_find(line, PLACEHOLDER_CODE));
}

/* Outside, the text has at most a blank line, which LSan prints in one piece with its rule. */
static bool continues_lead_in(enum progress progress, enum line_kind kind)
{
    return progress == OUTSIDE ? kind == LINE_RULE
           : progress == AFTER_PREAMBLE
               ? kind != LINE_REMARK
               : kind == LINE_OTHER || kind == LINE_FRAME || kind == LINE_SUMMARY;
}

static void take_line_outside(struct transcript *transcript, enum line_kind kind)
{
    bool is_preamble = kind == LINE_RULE || kind == LINE_PREAMBLE;
    if (!continues_lead_in(transcript->progress, kind) || transcript->line_start > LEAD_IN_MAX)
        forget(transcript, transcript->line_start);
    bool follows_remark = transcript->progress == AFTER_REMARK;
    if (kind > LINE_FRAME)
        begin_report(transcript, kind);
    else if (starts_report(kind, transcript->text.data + transcript->line_start) ||
             (follows_remark && kind == LINE_SUMMARY))
        begin_report(transcript, follows_remark ? LINE_REMARK : LINE_FRAME);
    else if (is_preamble || kind == LINE_REMARK)
        transcript->progress = is_preamble ? AFTER_PREAMBLE : AFTER_REMARK;
    else if (!follows_remark && kind != LINE_BLANK)
        forget(transcript, transcript->text.size);
}

/* Whether the line belongs to something after the report at hand. */
static bool is_past_report(const struct transcript *transcript, enum line_kind kind)
{
    if (kind > LINE_FRAME) /* the bug can have damaged what the runtime needs to describe it */
        return kind != LINE_FAILED_CHECK || !transcript_is_reporting(runtime_of(transcript));
    if (kind == LINE_RULE || kind == LINE_PREAMBLE)
        return transcript->ending != ENDS_WITH_RULE;
    if (transcript->progress != WHOLE)
        return false;
    return kind == LINE_REMARK || (kind == LINE_FRAME && caller_find() == CALLER_PRINTS_STACK);
}

static void take_line_inside(struct transcript *transcript, enum line_kind kind)
{
    enum ending ending = transcript->ending;
    bool ends_stack = kind == LINE_BLANK && ending == ENDS_WITH_BLANK;
    if (kind == LINE_EXIT || transcript->header == LINE_MINIMAL ||
        (kind == LINE_RULE && ending == ENDS_WITH_RULE) ||
        (ends_stack && transcript->header == LINE_FRAME) ||
        (kind == LINE_SUMMARY && ending != ENDS_UNKNOWN && ending <= ENDS_WITH_SUMMARY))
        end_report(transcript, false);
    else if (ends_stack || ending == ENDS_AT_ONCE ||
             (kind == LINE_SUMMARY && ending == ENDS_UNKNOWN))
        transcript->progress = WHOLE;
    else if (kind == LINE_SUMMARY)
        transcript->defers = false; /* no name is printed after it */
    transcript->is_at_pause = kind == LINE_BLANK && ending == ENDS_UNKNOWN;
}

/* The minimal runtime asks for no names, and prints only the address that its handler returns to.
 */
static void note_modules(const struct runtime *runtime, enum line_kind kind, const char *line)
{
    const char *digits = kind == LINE_MINIMAL ? phrase_find(line, " by 0x") : NULL;
    uintptr_t address = 0;
    for (; digits && *digits > ' '; digits++)
        address = address << 4 | (uintptr_t)((*digits & 15) + (*digits > '9' ? 9 : 0));
    if (address)
        modules_at(address);
    else if (kind == LINE_FRAME && !runtime->has_asked)
        modules_find_all();
}

static void take_line(struct transcript *transcript)
{
    struct text *text = &transcript->text;
    text->data[text->size - 1] = '\0';
    enum line_kind kind = lines_classify(text->data + transcript->line_start);
    note_modules(runtime_of(transcript), kind, text->data + transcript->line_start);
    text->data[text->size - 1] = '\n';
    if (transcript->progress >= OPEN && is_past_report(transcript, kind))
        end_report(transcript, true);
    if (transcript->progress < OPEN)
        take_line_outside(transcript, kind);
    if (transcript->progress >= OPEN)
        take_line_inside(transcript, kind);
    transcript->line_start = text->size;
}

/* Past the limit on a report's size, its lines are left out. */
static void take_text(struct transcript *transcript, const char *text, size_t size)
{
    for (size_t start = 0, end = 0; start < size; start = end) {
        do
            end++;
        while (end < size && text[end - 1] != '\n');
        if (!text_add(&transcript->text, text + start, end - start)) {
            if (!transcript->text.data)
                run_link_tell_uncaptured(RUN_UNCAPTURED_NO_MEMORY, NULL, -1);
            transcript->delivery.is_truncated = true;
            transcript->is_at_pause = true;
        } else if (text[end - 1] == '\n') {
            take_line(transcript);
        }
    }
}

/* Text that is no report keeps its place behind a report that the run prints. */
static void write_other_text(struct transcript *transcript)
{
    const struct text *held = &transcript->held;
    bool is_blank = !held->size || phrase_equals(held->data, "\n");
    if ((is_blank && is_quiet(transcript)) ||
        (transcript->printer == PRINTER_RUN && can_hold(transcript) && held->size &&
         delivery_send_text(&transcript->delivery, held)))
        discard(transcript, held->size);
    else
        release(transcript, held->size);
}

static void settle(struct transcript *transcript)
{
    if (transcript->progress >= OPEN)
        pass_on(transcript, transcript->progress == OPEN ? RUN_PART_OPEN : RUN_PART_WHOLE,
                transcript->line_start, transcript->held.size);
    else if (transcript->progress != AFTER_PREAMBLE || !can_hold(transcript))
        write_other_text(transcript);
    if (transcript->progress == OUTSIDE)
        forget(transcript, transcript->line_start);
}

/* One runtime can print the SUMMARY of another's report, through a function that both export. */
static struct transcript *find_open_report(const struct runtime *runtime, enum audience audience)
{
    for (struct transcript *each = transcripts; each < transcripts + RUNTIMES_MAX; each++)
        if (each->progress == OPEN && each->audience == audience && audience != AUDIENCE_READER &&
            runtime_of(each)->capture == runtime->capture && each->thread == SYSTEM_CALL(gettid))
            return each;
    return NULL;
}

static struct transcript *begin_piece(struct runtime *runtime, const char *text)
{
    struct transcript *transcript = transcript_of(runtime);
    if (transcript->progress != OPEN) {
        enum audience audience = output_audience(runtime);
        if (transcript->progress == WHOLE && audience != transcript->audience)
            end_report(transcript, false);
        transcript->audience = audience;
        if (phrase_after(text, "SUMMARY: "))
            transcript = find_open_report(runtime, audience) ?: transcript;
    }
    transcript->held_before = transcript->held.size;
    return transcript;
}

void transcript_write(struct runtime *runtime, char *text)
{
    struct transcript *transcript = begin_piece(runtime, text);
    if (!text_add(&transcript->held, text, __builtin_strlen(text))) {
        release(transcript, transcript->held.size);
        runtime->write(text);
    }
    runtime->remove_colours(text);
    take_text(transcript, text, __builtin_strlen(text));
    settle(transcript);
}

void transcript_copy(struct runtime *runtime, const char *text, size_t size)
{
    struct transcript *transcript = begin_piece(runtime, text);
    take_text(transcript, text, size);
    settle(transcript);
}

void transcript_end_address_error(void)
{
    long pid = SYSTEM_CALL(getpid);
    for (struct transcript *each = transcripts; each < transcripts + RUNTIMES_MAX; each++)
        if (each->pid == pid && each->progress == OPEN && each->header == LINE_ADDRESS_ERROR &&
            !each->is_fatal)
            end_report(each, false);
}

void transcript_flush(bool is_dying)
{
    long pid = SYSTEM_CALL(getpid);
    for (struct transcript *each = transcripts; each < transcripts + RUNTIMES_MAX; each++) {
        if (each->pid != pid)
            continue;
        if (is_dying && each->progress == AFTER_REMARK) {
            begin_report(each, LINE_REMARK);
            each->printer = PRINTER_PROCESS; /* its words are written already */
        }
        /* Another thread may be in the middle of a report as this one exits. */
        if (each->progress == WHOLE ||
            (each->progress == OPEN && (is_dying || each->ending == ENDS_UNKNOWN)))
            end_report(each, false);
        if (is_dying && each->delivery.serial)
            fatal_pid = pid;
    }
}

bool transcript_was_fatal(void)
{
    return fatal_pid == SYSTEM_CALL(getpid);
}

bool transcript_is_reporting(const struct runtime *runtime)
{
    const struct transcript *transcript = transcript_of(runtime);
    return transcript->progress == OPEN && transcript->thread == SYSTEM_CALL(gettid);
}

enum naming transcript_choose_naming(struct runtime *runtime)
{
    struct transcript *transcript = transcript_of(runtime);
    if (transcript->defers && transcript_is_reporting(runtime))
        return NAMING_PLACEHOLDER;
    if (!defer_mode_is("always") || !run_link_exists() || caller_find() == CALLER_WANTS_NAMES)
        return NAMING_REAL;
    bool stays_with_run = is_unread(begin_piece(runtime, "")) && !process_is_private();
    return stays_with_run ? NAMING_PLACEHOLDER : NAMING_NONE;
}
