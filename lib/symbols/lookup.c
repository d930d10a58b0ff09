/* The one look-up of code and of data, and the spellings in which its names can be had. */
#include "lib/symbols/internal.h"

int symbols_find_code(struct symbols *symbols, uint64_t address, bool inlines,
                      struct source_frame frames[INDEX_INLINE_DEPTH_MAX])
{
    struct index *index = symbols_index_at(symbols, address);
    int count = index ? index_find_code(index, address, frames, INDEX_INLINE_DEPTH_MAX) : 0;
    for (int i = 0; i < count; i++) {
        symbols_expect(symbols, frames[i].function);
        symbols_expect(symbols, frames[i].file);
    }
    if (count <= 0)
        frames[0] = (struct source_frame){0};
    else if (!inlines)
        frames[0].function = frames[count - 1].function;
    return count > 0 && !inlines ? 1 : count;
}

int symbols_find_data(struct symbols *symbols, uint64_t address, struct source_variable *variable)
{
    struct index *index = symbols_index_at(symbols, address);
    int found = index ? index_find_data(index, address, variable) : 0;
    if (found <= 0)
        *variable = (struct source_variable){0};
    return found;
}

static void spell_as_gcc(struct source_frame *frame)
{
    frame->function = frame->bare_name ?: frame->function;
    frame->column = 0;
    /* The compilation directory is added only to a bare file name. */
    if (frame->file && frame->directory_length < strlen(frame->file) &&
        strchr(frame->file + frame->directory_length, '/'))
        frame->file += frame->directory_length;
    frame->directory_length = 0;
}

size_t symbols_respell(struct symbols *symbols, uint64_t address, enum spelling spelling,
                       struct source_frame *frames, size_t count)
{
    struct source_variable variable;
    if (spelling == SPELLING_OWN)
        return count;
    /* After a jump into data, both symbolizers give the variable's name. */
    if (!count && symbols_find_data(symbols, address, &variable) > 0) {
        frames[0] = (struct source_frame){.function = variable.name};
        return 1;
    }
    for (size_t i = 0; spelling == SPELLING_GCC && i < count; i++)
        spell_as_gcc(&frames[i]);
    struct index *index = symbols_index_at(symbols, address);
    if (spelling == SPELLING_CLANG && count && index) {
        frames->file = frames->file ?: frames->symbol_file;
        struct source_frame *outermost = &frames[count - 1];
        outermost->function = index_find_listed_name(index, address) ?: outermost->function;
    }
    return count;
}
