#include "lib/index/mapping.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "lib/base/cleanup.h"

/* The handler can take no lock, so a slot is used again but never freed. */
struct slot {
    struct slot *next;
    void *_Atomic start; /* NULL if the slot is free */
    _Atomic size_t size;
};

static struct slot *_Atomic slots;
static pthread_mutex_t slots_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction earlier_action;

static bool replace_with_zeros(uintptr_t address)
{
    for (struct slot *slot = slots; slot; slot = slot->next) {
        void *start = slot->start;
        size_t size = slot->size;
        if (start && address - (uintptr_t)start < size && start == slot->start)
            return mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
                   MAP_FAILED;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *details, void *context)
{
    (void)context;
    int saved = errno;
    bool is_fault = details->si_code > 0;
    if (!is_fault || !replace_with_zeros((uintptr_t)details->si_addr)) {
        sigaction(number, &earlier_action, NULL);
        /* A fault happens again by itself when the handler returns. */
        if (!is_fault)
            raise(number);
    }
    errno = saved;
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, &earlier_action);
}

/* A fault in a thread that blocks the signal would end the process, whatever the handler. */
static void catch_faults(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    sigset_t bus_error;
    sigemptyset(&bus_error);
    sigaddset(&bus_error, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &bus_error, NULL);
}

static struct slot *find_slot(const void *start)
{
    struct slot *slot = slots;
    while (slot && slot->start != start)
        slot = slot->next;
    return slot;
}

static bool take_slot(void *start, size_t size)
{
    pthread_mutex_lock(&slots_mutex);
    struct slot *slot = find_slot(NULL);
    if (!slot && (slot = calloc(1, sizeof *slot))) {
        slot->next = slots;
        slots = slot;
    }
    if (slot) {
        slot->size = size;
        slot->start = start;
    }
    pthread_mutex_unlock(&slots_mutex);
    return slot;
}

int mapping_create(int fd, size_t size, struct bytes *mapping)
{
    catch_faults();
    void *start = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return negative_errno();
    if (!take_slot(start, size)) {
        munmap(start, size);
        return -ENOMEM;
    }
    *mapping = (struct bytes){start, size};
    return 0;
}

void mapping_destroy(struct bytes mapping)
{
    struct slot *slot = find_slot(mapping.data);
    if (slot)
        slot->start = NULL;
    munmap((void *)mapping.data, mapping.size);
}
