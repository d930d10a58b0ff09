#include "daemon/indexer/elf/threads.h"

#include <pthread.h>

struct thread {
    pthread_t handle;
    void (*work)(void *context, size_t number);
    void *context;
    size_t number;
};

static void *run(void *argument)
{
    struct thread *thread = argument;
    thread->work(thread->context, thread->number);
    return NULL;
}

void threads_run(size_t count, void (*work)(void *context, size_t number), void *context)
{
    struct thread threads[THREADS_USED_MAX];
    size_t started = 1;
    for (; started < count && started < THREADS_USED_MAX; started++) {
        struct thread *thread = &threads[started];
        *thread = (struct thread){.work = work, .context = context, .number = started};
        if (pthread_create(&thread->handle, NULL, run, thread) != 0)
            break;
    }
    work(context, 0);
    for (size_t i = 1; i < started; i++)
        pthread_join(threads[i].handle, NULL);
}
