#include "lib/filter/witness.h"

#include <ctype.h>

#include "lib/filter/offsets.h"
#include "lib/report/plain_name.h"

/* The one word of a function's name on which all producers agree: the last, or a mangled name up to
 * its suffix. It is empty for an operator or a lambda. */
static const char *find_identifier(struct span function, char memory[PLAIN_NAME_SIZE])
{
    AUTO_BUFFER struct buffer name = {0};
    buffer_add_span(&name, function);
    char *word = plain_name(buffer_text(&name), memory);
    for (char *scope; (scope = strstr(word, "::"));)
        word = scope + strlen("::");
    word += *word == '~';
    char *end = word;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    *end = '\0';
    bool is_unclear = span_find(function, "operator") || span_find(function, "lambda") ||
                      span_find(function, "...") || span_find_char(function, '$');
    return is_unclear ? "" : word;
}

static bool is_called(struct symbols *symbols, const struct source_frame *frame, const char *word)
{
    const char *function = frame->function ?: "";
    return strstr(function, word) || strstr(frame->bare_name ?: "", word) ||
           strstr(symbols_demangle(symbols, function), word);
}

/* Without lines, the file may have lost the very symbol that the log names, and kept an alias. */
static bool is_misnamed(struct found_module *module, const struct place *place, uint64_t address)
{
    char memory[PLAIN_NAME_SIZE];
    const char *word = find_identifier(place->function, memory);
    struct source_frame frames[INDEX_INLINE_DEPTH_MAX];
    /* Producers differ in whether they look at a return address, or before it. */
    for (uint64_t back = 0; back <= place->is_return; back++) {
        size_t count = local_module_find_code(&module->local, address - back, true, frames);
        for (size_t i = 0; i < count; i++)
            if (is_called(module->local.symbols, &frames[i], word))
                return false;
    }
    struct index_symbol symbol;
    bool has_function = frames->function, has_line = frames->line;
    struct index *names = has_function ? local_module_names(&module->local) : NULL;
    return names && (has_line || index_find_symbol(names, word, 0, &symbol) > 0) &&
           !offsets_has_symbol_at(module, place, address);
}

void witness_hear(struct found_module *module, const struct log_line *line, uint64_t offset,
                  struct witness *witness)
{
    static const enum testimony testimonies[] = {
        [CODE_UNKNOWN] = WITNESS_SILENT,      [CODE_OUTSIDE] = WITNESS_STRAYS,
        [CODE_AFTER_CALL] = WITNESS_CONFIRMS, [CODE_SIGNAL_RETURN] = WITNESS_SIGNAL_RETURN,
        [CODE_OWN_ADDRESS] = WITNESS_SILENT,  [CODE_OTHER] = WITNESS_LACKS_CALL,
    };
    const struct place *place = &line->place;
    witness->is_fault = place->is_exact && line->kind == LINE_FRAME && !line->frame.is_fault;
    witness->address = witness->offset = offset;
    if (!place->is_return && !place->is_exact)
        witness->address = (module->info.machine == EM_AARCH64 ? offset | 3 : offset) + 1;
    if (!span_is_empty(place->function) && place->base != BASE_SYMBOL && !module->build_id.size &&
        is_misnamed(module, place, offset))
        witness->testimony = WITNESS_MISNAMED;
    else if (line->kind == LINE_FRAME && !place->is_exact && !line->frame.is_signal_return)
        witness->testimony = testimonies[machine_code_examine(module, witness->address)];
    /* Android does not move a signal handler's return back. */
    if (witness->testimony == WITNESS_LACKS_CALL && witness->address != offset &&
        machine_code_examine(module, offset) == CODE_SIGNAL_RETURN)
        witness->testimony = WITNESS_SIGNAL_RETURN;
}
