#include "client/preload/sanitizer/batch.h"

#include "client/preload/common/tell.h"
#include "client/preload/sanitizer/ask.h"
#include "client/preload/sanitizer/description.h"
#include "client/shim/deliver.h"
#include "lib/raw/phrase.h"
#include "lib/raw/run_link.h"
#include "lib/raw/settings.h"
#include "lib/raw/system_call.h"

#define RULE "==================\n"
#define BLANK_LINE "\n\n"

enum {
    FIRST_CAPACITY = 64 * 1024,
    TEXT_SIZE_MAX = 64 * 1024 * 1024,
    LEAD_IN_MAX = 4096,
};

static struct phrase text;
static struct runtime *author;
static const char *closing; /* the words that end the finding at hand; NULL outside one */
static bool was_shown;

bool batch_is_open(void)
{
    return closing;
}

void batch_forget(void)
{
    if (text.text)
        text = phrase_over(text.text, text.capacity);
    closing = NULL;
}

/* What does not fit is left out, and marks the text as cut. */
static void keep(const char *piece)
{
    while (text.size + __builtin_strlen(piece) >= text.capacity && text.capacity < TEXT_SIZE_MAX) {
        long moved =
            SYSTEM_CALL(mremap, text.text, text.capacity, 2 * text.capacity, MREMAP_MAYMOVE);
        if (moved < 0)
            break;
        text.text = (char *)moved;
        text.capacity *= 2;
    }
    phrase_add(&text, piece);
}

static int submit(void)
{
    uint8_t id[WIRE_ID_SIZE];
    transport_make_id(id);
    struct wire_writer message;
    if (!description_begin(&message, id))
        return -ENOMEM;
    description_add_process(&message, author);
    description_add_modules(&message, NULL);
    if (was_shown)
        wire_put_pair(&message, WIRE_NOTE, PRINTED_NOTE, "by its process");
    if (text.cut)
        wire_end_record(&message, wire_begin_record(&message, WIRE_TRUNCATED));
    description_end_with_log(&message, text.size);
    return deliver_report(&message, (struct bytes){(uint8_t *)text.text, text.size}, 0,
                          ask_daemon_has_failed() ? 0 : settings_deadline_ms());
}

void batch_end(bool is_dying)
{
    int outcome = 0;
    if (closing || (is_dying && text.size && phrase_find(text.text, "Sanitizer")))
        outcome = submit();
    if (outcome < 0)
        tell_loss("a sanitizer's finding", outcome);
    batch_forget();
}

static const char *closing_of(struct runtime *runtime, enum cue cue)
{
    bool has_summary = !runtime->options.no_summary;
    if (cue == CUE_FATAL || cue == CUE_RACE)
        return cue == CUE_FATAL ? "ABORTING\n" : RULE;
    if (cue == CUE_UNDEFINED && (!has_summary || runtime_is_gcc(runtime)))
        return runtime->options.undefined_prints_stack ? BLANK_LINE : "\n";
    if (cue == CUE_MINIMAL || cue == CUE_NONE)
        return cue == CUE_MINIMAL ? "\n" : BLANK_LINE;
    return "SUMMARY: ";
}

/* Outside a finding, only what may lead up to the next one is kept. */
static bool begins_finding(const char *piece, enum cue cue)
{
    bool is_lead_in = phrase_find(piece, RULE) || phrase_find(piece, "Uninitialized bytes in ") ||
                      (!cue && phrase_find(piece, "Sanitizer"));
    if (is_lead_in || text.size > LEAD_IN_MAX || (cue && phrase_find(text.text, "Sanitizer")))
        batch_forget();
    if (cue || phrase_after(piece, FIRST_FRAME))
        return true;
    if (text.size || (is_lead_in && !phrase_find(piece, " reported")))
        keep(piece);
    return false;
}

void batch_add(struct runtime *runtime, const char *piece, enum cue cue, bool is_shown)
{
    if (!text.text) {
        char *memory = system_map(FIRST_CAPACITY);
        if (!memory) {
            tell_loss("a sanitizer's finding", -ENOMEM);
            return;
        }
        text = phrase_over(memory, FIRST_CAPACITY);
    }
    if (cue && closing)
        batch_end(false);
    if (!closing) {
        author = runtime;
        was_shown = is_shown;
        if (!begins_finding(piece, cue))
            return;
        closing = closing_of(runtime, cue);
    }
    /* A blank line may start with the newline that ends the piece before. */
    size_t from = cue || !text.size ? text.size : text.size - 1;
    keep(piece);
    if (phrase_find(text.text + from, closing) || phrase_find(piece, "Exiting\n"))
        batch_end(false);
}
