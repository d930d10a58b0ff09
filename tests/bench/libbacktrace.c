/* libbacktrace MODULE: looks up the addresses on standard input with gcc's libbacktrace.
 *
 * That library reads the program that it is in, but believes the path that it is given. Linked
 * statically and at a fixed address, this program adds no library and no bias to the module. */
#include <backtrace.h>
#include <libiberty/demangle.h>
#include <stdio.h>
#include <stdlib.h>

static void print_error(void *context, const char *message, int error)
{
    (void)context, (void)error;
    fprintf(stderr, "libbacktrace: %s\n", message);
}

static int print_frame(void *context, uintptr_t address, const char *file, int line,
                       const char *function)
{
    (void)context, (void)address;
    char *demangled = function ? cplus_demangle_v3(function, DMGL_PARAMS | DMGL_ANSI) : NULL;
    printf("%s\n%s:%d\n", demangled ?: function ?: "??", file ?: "??", line);
    free(demangled);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    struct backtrace_state *state = backtrace_create_state(argv[1], 0, print_error, NULL);
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        backtrace_pcinfo(state, strtoull(line, NULL, 16), print_frame, print_error, NULL);
        putchar('\n');
    }
    return EXIT_SUCCESS;
}
