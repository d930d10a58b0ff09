/* measure RESULT-FILE COMMAND...: runs a command and writes its wall time, the peak memory of
 * its largest process, and the CPU time of all, in seconds and bytes. A child starts with its
 * parent's peak, so the parent must be a small program such as this one. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"

int main(int argc, char **argv)
{
    if (argc < 3 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return EXIT_FAILURE;
    uint64_t start = clock_monotonic();
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return EXIT_FAILURE;
    double seconds = (double)(clock_monotonic() - start) / MICROSECONDS_PER_SECOND;
    /* A sanitizer does not wait for its symbolizer. */
    while (wait(NULL) > 0)
        continue;
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    struct timeval processor;
    timeradd(&usage.ru_utime, &usage.ru_stime, &processor);
    FILE *result = fopen(argv[1], "w");
    if (!result)
        return EXIT_FAILURE;
    fprintf(result, "%f %ld %ld.%06ld\n", seconds, usage.ru_maxrss * 1024, processor.tv_sec,
            processor.tv_usec);
    fclose(result);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
