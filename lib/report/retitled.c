#include "lib/report/retitled.h"

#include "lib/base/file.h"

enum {
    /* A program can be given an empty argument or two, but so many in a row at the end are padding.
     */
    PADDING_LEAST = 4
};

static bool is_padding(const char *word)
{
    return !word[strspn(word, " ")];
}

/* The first word of a command line names a file, and a title reads as a phrase. */
static bool is_title(const struct report_process *process)
{
    const char *first = *process->arguments;
    if (strcmp(file_base_name(first), file_base_name(process->program)) == 0)
        return false;
    return strstr(first, ": ") || strpbrk(file_base_name(first), " :");
}

void report_clean_title(struct report *report)
{
    struct report_process *process = &report->process;
    if (!process->argument_count)
        return;
    size_t kept = process->argument_count;
    while (kept > 1 && is_padding(process->arguments[kept - 1]))
        kept--;
    bool has_title = is_title(process);
    /* Behind the padding there may be the end of the arguments that the title did not cover. */
    if (has_title && kept > 1 && !*process->arguments[1])
        kept = 1;
    if ((has_title && kept == 1) || process->argument_count - kept >= PADDING_LEAST)
        process->argument_count = kept;
    const char *first = *process->arguments;
    size_t size = strlen(first);
    while (has_title && size && first[size - 1] == ' ')
        size--;
    if (first[size])
        *process->arguments = arena_copy_text(&report->arena, first, size);
}
