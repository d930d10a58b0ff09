/* measure RESULT-FILE COMMAND...: runs a command and writes its wall time in seconds and the peak
 * memory of its largest process in bytes. A child starts with its parent's peak, so the parent must
 * be a small program such as this one. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/clock.h"

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;
    uint64_t start = clock_monotonic();
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0)
        return EXIT_FAILURE;
    double seconds = (double)(clock_monotonic() - start) / MICROSECONDS_PER_SECOND;
    FILE *result = fopen(argv[1], "w");
    if (!result)
        return EXIT_FAILURE;
    fprintf(result, "%f %ld\n", seconds, usage.ru_maxrss * 1024);
    fclose(result);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
