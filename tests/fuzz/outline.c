/* A source file, which debug info can name whatever it holds. */
#include <stdlib.h>

#include "lib/finish/outline.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct outline outline = {0};
    struct statement statement;
    outline_read(&outline, span_over((struct bytes){data, size}), size % 8 == 0);
    for (uint32_t line = 1; line < 20; line++)
        if (outline_find(&outline, line, line % 5, 0, &statement) &&
            (!statement.rank || statement.rank > statement.copies))
            abort();
    outline_deinit(&outline);
    return 0;
}
