#include "client/preload/sanitizer/transcript.h"

#include "client/preload/sanitizer/caller.h"
#include "client/preload/sanitizer/delivery.h"
#include "client/preload/sanitizer/framing.h"
#include "client/preload/sanitizer/lock.h"
#include "client/preload/sanitizer/modules.h"
#include "lib/raw/phrase.h"
#include "lib/raw/process.h"
#include "lib/raw/run_link.h"
#include "lib/raw/settings.h"
#include "lib/raw/system_call.h"
#include "proto/places.h"

enum {
    LEAD_IN_MAX = 4096
};

/* Who puts a report on the run's stderr. Anywhere else it is always the process. */
enum printer {
    PRINTER_PROCESS,
    PRINTER_RUN,    /* once it has the names that the process's text lacks */
    PRINTER_NOBODY, /* under --quiet */
};

/* One for each runtime. */
static struct transcript {
    long pid; /* whose it is: a forked child starts afresh */
    enum framing_state state;
    enum destination destination;
    struct text text;   /* the report or its lead-in so far, without colours */
    size_t line_start;  /* in `text`, of the line at hand */
    struct text held;   /* what the runtime has printed, and is not written yet */
    size_t held_before; /* how much of that is older than the present piece */

    /* These are of the present report, or else of the last. */
    struct framing framing;
    long thread;
    enum printer printer;
    bool defers;      /* the runtime gets placeholders for names */
    bool may_be_over; /* no more may ever follow, so nothing is held back now */
    struct delivery delivery;
} transcripts[RUNTIMES_MAX];

static long fatal_pid; /* the process that has had a fatal report, which a forked child has not */

static struct runtime *runtime_of(const struct transcript *transcript)
{
    return &runtimes[transcript - transcripts];
}

static struct transcript *transcript_of(const struct runtime *runtime)
{
    struct transcript *transcript = &transcripts[runtime - runtimes];
    long pid = lock_process();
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

/* Text is held back only on its way to the run's stderr, and only if the runtime is patched. */
static bool can_hold(const struct transcript *transcript)
{
    return transcript->destination == TO_RUN &&
           runtime_of(transcript)->capture == CAPTURE_BEFORE_WRITE;
}

static bool is_quiet(const struct transcript *transcript)
{
    return can_hold(transcript) && settings_get(SETTING_RUN_QUIET);
}

/* These two take the first `size` bytes of the held text: to write them, or to drop them. */
static void release(struct transcript *transcript, size_t size)
{
    output_release(runtime_of(transcript), transcript->destination, &transcript->held, size);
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
    bool is_held = kind == RUN_PART_OPEN && can_hold(transcript) && !transcript->may_be_over;
    bool is_shown =
        transcript->destination == TO_RUN && transcript->printer != PRINTER_RUN && !is_held;
    struct delivery *delivery = &transcript->delivery;
    if (kind == RUN_PART_LAST || size > delivery->text_sent)
        delivery_send(delivery, runtime_of(transcript), &transcript->text, size, kind, is_shown);
    /* The first part, which has no frames yet, shows whether the run is still there. */
    if (delivery->parts == 1 && delivery->route > ROUTE_MAILBOX && kind == RUN_PART_OPEN) {
        transcript->printer = PRINTER_PROCESS;
        transcript->defers = false;
    }

    if (transcript->printer != PRINTER_PROCESS)
        discard(transcript, held);
    else if (!is_held)
        release(transcript, held);
    /* The run has ended meanwhile, so the process prints what it can. */
    if (transcript->printer == PRINTER_RUN && delivery->route == ROUTE_DONE) {
        struct text raw = {0};
        text_add(&raw, transcript->text.data, size);
        text_remove_placeholders(&raw);
        output_release(runtime_of(transcript), transcript->destination, &raw, raw.size);
        SYSTEM_CALL(munmap, raw.data, raw.capacity);
        transcript->printer = PRINTER_PROCESS;
    }
}

/* Drops the first `size` bytes of the text, and goes back to the first state. */
static void forget(struct transcript *transcript, size_t size)
{
    text_drop(&transcript->text, size);
    transcript->line_start = 0;
    transcript->state = OUTSIDE;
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

/* Whether only the run sees the runtime's text, so that nobody would notice placeholders in it. */
static bool is_seen_only_by_run(const struct transcript *transcript)
{
    const struct runtime *runtime = runtime_of(transcript);
    return (can_hold(transcript) ||
            (transcript->destination == TO_NOWHERE && runtime->report_fd)) &&
           run_link_exists();
}

static void begin_report(struct transcript *transcript, enum line_kind header)
{
    struct runtime *runtime = runtime_of(transcript);
    for (struct transcript *other = transcripts; other < transcripts + RUNTIMES_MAX; other++)
        if (other->pid == transcript->pid && other->state == WHOLE)
            end_report(other, false);
    transcript->state = OPEN;
    transcript->framing = framing_of(runtime, header);
    transcript->thread = lock_thread();
    delivery_begin(&transcript->delivery);

    bool may_defer = is_seen_only_by_run(transcript) && transcript->delivery.route == ROUTE_RUN;
    transcript->defers = may_defer && transcript->framing.is_fatal && !defer_mode_is("never") &&
                         !runtime->options.needs_names && !runtime_may_have_reader(runtime);
    bool lacks_names =
        transcript->defers || runtime->options.no_symbolize || defer_mode_is("always");
    if (may_defer && is_quiet(transcript))
        transcript->printer = PRINTER_NOBODY;
    else if (may_defer && can_hold(transcript) && lacks_names)
        transcript->printer = PRINTER_RUN;
    else
        transcript->printer = PRINTER_PROCESS;
    if (transcript->framing.is_fatal)
        fatal_pid = transcript->pid;
}

static void take_line_outside(struct transcript *transcript, enum line_kind kind)
{
    bool is_preamble = kind == LINE_RULE || kind == LINE_PREAMBLE;
    if (!framing_continues_lead_in(transcript->state, kind) || transcript->line_start > LEAD_IN_MAX)
        forget(transcript, transcript->line_start);
    bool follows_remark = transcript->state == AFTER_REMARK;
    const char *line = transcript->text.data + transcript->line_start;
    bool is_frame =
        kind == LINE_FRAME || (kind == LINE_OTHER && phrase_find(line, PLACEHOLDER_CODE));
    if (line_is_header(kind))
        begin_report(transcript, kind);
    else if (is_frame || (follows_remark && kind == LINE_SUMMARY))
        begin_report(transcript, follows_remark ? LINE_REMARK : LINE_FRAME);
    else if (is_preamble || kind == LINE_REMARK)
        transcript->state = is_preamble ? AFTER_PREAMBLE : AFTER_REMARK;
    else if (!follows_remark && kind != LINE_BLANK)
        forget(transcript, transcript->text.size);
}

/* Whether the line belongs to something after the report at hand. */
static bool is_past_report(const struct transcript *transcript, enum line_kind kind)
{
    /* A check can fail inside a report, if the bug has damaged the runtime's own data. */
    if (line_is_header(kind))
        return kind != LINE_FAILED_CHECK || !transcript_is_reporting(runtime_of(transcript));
    if (kind == LINE_RULE || kind == LINE_PREAMBLE)
        return transcript->framing.ending != ENDS_WITH_RULE;
    if (transcript->state != WHOLE)
        return false;
    return kind == LINE_REMARK || (kind == LINE_FRAME && caller_find() == CALLER_PRINTS_STACK);
}

static void take_line_inside(struct transcript *transcript, enum line_kind kind)
{
    enum framing_state next = framing_after(&transcript->framing, transcript->state, kind);
    if (next == OUTSIDE)
        end_report(transcript, false);
    transcript->state = next;
    transcript->defers &= kind != LINE_SUMMARY; /* no name is printed after it */
    transcript->may_be_over = kind == LINE_BLANK && transcript->framing.ending == ENDS_UNKNOWN;
}

/* A report's modules are known from the runtime's questions. Here they are found for one that asks
 * none, such as the minimal runtime, which prints only the address that its handler returns to. */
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
    if (transcript->state >= OPEN && is_past_report(transcript, kind))
        end_report(transcript, true);
    if (transcript->state < OPEN)
        take_line_outside(transcript, kind);
    if (transcript->state >= OPEN)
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
            transcript->may_be_over = true;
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

/* Passes on, writes or keeps holding what one call of the runtime has printed. */
static void end_piece(struct transcript *transcript)
{
    if (transcript->state >= OPEN)
        pass_on(transcript, transcript->state == OPEN ? RUN_PART_OPEN : RUN_PART_WHOLE,
                transcript->line_start, transcript->held.size);
    else if (transcript->state != AFTER_PREAMBLE || !can_hold(transcript))
        write_other_text(transcript);
    if (transcript->state == OUTSIDE)
        forget(transcript, transcript->line_start);
}

/* One runtime can print the SUMMARY of another's report, through a function that both export. */
static struct transcript *find_open_report(const struct runtime *runtime,
                                           enum destination destination)
{
    for (struct transcript *each = transcripts; each < transcripts + RUNTIMES_MAX; each++)
        if (each->state == OPEN && each->destination == destination && destination != TO_ANYONE &&
            runtime_of(each)->capture == runtime->capture && each->thread == lock_thread())
            return each;
    return NULL;
}

/* A piece is what a runtime prints in one call. Returns the transcript that it belongs to. */
static struct transcript *begin_piece(struct runtime *runtime, const char *text)
{
    struct transcript *transcript = transcript_of(runtime);
    if (transcript->state != OPEN) {
        enum destination destination = output_destination(runtime);
        if (transcript->state == WHOLE && destination != transcript->destination)
            end_report(transcript, false);
        transcript->destination = destination;
        if (phrase_after(text, "SUMMARY: "))
            transcript = find_open_report(runtime, destination) ?: transcript;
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
    end_piece(transcript);
}

void transcript_copy(struct runtime *runtime, const char *text, size_t size)
{
    struct transcript *transcript = begin_piece(runtime, text);
    take_text(transcript, text, size);
    end_piece(transcript);
}

void transcript_end_address_error(void)
{
    for (struct transcript *each = transcripts; each < transcripts + RUNTIMES_MAX; each++)
        if (each->pid == lock_process() && each->state == OPEN &&
            each->framing.header == LINE_ADDRESS_ERROR && !each->framing.is_fatal)
            end_report(each, false);
}

void transcript_flush(bool is_dying)
{
    long pid = lock_process();
    for (struct transcript *each = transcripts; each < transcripts + RUNTIMES_MAX; each++) {
        if (each->pid != pid)
            continue;
        if (is_dying && each->state == AFTER_REMARK) {
            begin_report(each, LINE_REMARK);
            each->printer = PRINTER_PROCESS; /* its words are written already */
        }
        /* Another thread may be in the middle of a report as this one exits. */
        if (each->state == WHOLE ||
            (each->state == OPEN && (is_dying || each->framing.ending == ENDS_UNKNOWN)))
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
    return transcript->state == OPEN && transcript->thread == lock_thread();
}

enum naming transcript_choose_naming(struct runtime *runtime)
{
    struct transcript *transcript = transcript_of(runtime);
    if (transcript->defers && transcript_is_reporting(runtime))
        return NAMING_PLACEHOLDER;
    if (!defer_mode_is("always") || !run_link_exists() || caller_find() == CALLER_WANTS_NAMES)
        return NAMING_REAL;
    bool stays_with_run = is_seen_only_by_run(begin_piece(runtime, "")) && !process_is_private();
    return stays_with_run ? NAMING_PLACEHOLDER : NAMING_NONE;
}
