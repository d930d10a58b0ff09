#include "client/preload/sanitizer/cues.h"

#include "lib/raw/phrase.h"

enum cue cue_find(const struct runtime *runtime, const char *piece)
{
    if (phrase_find(piece, " runtime error: "))
        return CUE_UNDEFINED;
    if (phrase_after(piece, "ubsan: "))
        return phrase_after(piece, "ubsan: too many errors") ? CUE_NONE : CUE_MINIMAL;
    const char *words = phrase_find(piece, "Sanitizer");
    if (!words)
        return CUE_NONE;
    if (phrase_find(piece, "WARNING: ") && phrase_find(words, " (pid="))
        return CUE_RACE;
    bool is_uninitialized = phrase_find(piece, "WARNING: MemorySanitizer: use-of-uninit");
    if (!is_uninitialized && !phrase_find(piece, "ERROR: ") && !phrase_find(piece, "FATAL: "))
        return phrase_find(words, "CHECK failed") ? CUE_OTHER : CUE_NONE;
    if (phrase_find(words, " on unknown address ") || phrase_after(words, ": stack-overflow "))
        return CUE_FATAL;
    bool halts = is_uninitialized || phrase_find(piece, "ERROR: AddressSanitizer: ");
    return halts && !runtime->options.recovers ? CUE_FATAL : CUE_OTHER;
}
