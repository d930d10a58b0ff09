#include "client/preload/sanitizer/lines.h"

#include "lib/raw/phrase.h"

/* Skips "==PID==", or "==PROGRAM==PID==". */
static const char *after_mark(const char *line)
{
    const char *rest = line;
    if (phrase_after(line, "=="))
        for (const char *at = line + 2; *at && *at != ' '; at++)
            rest = phrase_after(at, "==") ?: rest;
    return rest;
}

/* What follows a first word such as "AddressSanitizer", or NULL. */
static const char *after_tool(const char *text)
{
    for (const char *at = text; at && ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z'); at++)
        if (phrase_after(at, "Sanitizer"))
            return phrase_after(at, "Sanitizer");
    return NULL;
}

static enum line_kind classify_error(const char *text)
{
    if (phrase_find(text, " (pc "))
        return LINE_DEADLY_SIGNAL;
    if (phrase_find(text, ": detected memory leaks"))
        return LINE_LEAKS;
    return phrase_after(text, "AddressSanitizer: ") ? LINE_ADDRESS_ERROR : LINE_OTHER_ERROR;
}

/* Most warnings are no findings, and neither are the counts that a runtime prints at exit. */
static enum line_kind classify_words(const char *text)
{
    const char *error = phrase_after(text, "ERROR: ") ?: phrase_after(text, "FATAL: ");
    const char *warning = phrase_after(text, "WARNING: ");
    const char *words = after_tool(error ?: warning ?: text);
    if (!words)
        return LINE_OTHER;
    if (phrase_find(words, "CHECK failed"))
        return LINE_FAILED_CHECK;
    if (error)
        return classify_error(error);
    if (warning && phrase_find(words, " (pid="))
        return LINE_THREADS;
    if (warning && phrase_after(words, ": use-of-uninitialized-value"))
        return LINE_UNINITIALIZED;
    bool is_count = phrase_find(words, " reported") || phrase_after(words, ": Matched ");
    return !is_count && (phrase_after(words, ": ") || phrase_find(words, "fatal error"))
               ? LINE_REMARK
               : LINE_OTHER;
}

enum line_kind lines_classify(const char *line)
{
    if (!*line)
        return LINE_BLANK;
    if (phrase_after(line, "    #0 "))
        return LINE_FRAME;
    if (phrase_after(line, "=================="))
        return LINE_RULE;
    if (phrase_after(line, "Uninitialized bytes in "))
        return LINE_PREAMBLE;
    if (phrase_after(line, "SUMMARY: "))
        return LINE_SUMMARY;
    if (phrase_after(line, "ubsan: "))
        return phrase_after(line, "ubsan: too many errors") ? LINE_OTHER : LINE_MINIMAL;
    const char *text = after_mark(line);
    if (phrase_equals(text, "ABORTING") || phrase_equals(text, "Exiting"))
        return LINE_EXIT;
    if (*line != ' ' && *line != '\t' && phrase_find(line, " runtime error: "))
        return LINE_UNDEFINED;
    return classify_words(text);
}
