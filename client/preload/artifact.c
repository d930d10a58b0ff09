/* libFuzzer names a crash file only in its own output, which no hook copies. So the name is taken
 * from its call to open that file. The wrapper ends in a jump, and leaves no frame in a stack. */
#include "client/preload/common/next.h"
#include "client/preload/sanitizer/hooks.h"

/* <stdio.h> would turn the name into fopen64. */
typedef void *open_function(const char *path, const char *mode);
EXPORTED open_function open_stream __asm__("fopen");

void *open_stream(const char *path, const char *mode)
{
    if (path && mode && *mode == 'w')
        hooks_before_create(path);
    return NEXT_NAMED(open_stream, "fopen")(path, mode);
}
