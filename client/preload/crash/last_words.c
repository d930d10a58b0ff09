#include "client/preload/crash/last_words.h"

#include <dlfcn.h>

#include "client/preload/common/abort_message.h"
#include "client/preload/common/dynamic.h"
#include "client/preload/common/intercepted.h"
#include "client/preload/common/next.h"
#include "lib/raw/module.h"
#include "lib/raw/phrase.h"
#include "lib/raw/system_call.h"

#define FAILED_ASSERTION "_ZSt21__glibcxx_assert_failPKciS0_S0_"

enum {
    WORDS_SIZE = 2048,
};

typedef void assertion_failer(const char *file, int line, const char *function,
                              const char *condition);

static struct {
    const char *file, *function, *condition;
    int line;
} assertion;

/* The text since a thread last began to print a panic. It is mapped when the first one does. */
static struct panic {
    long thread;
    bool is_open; /* more of it may follow */
    size_t size;
    char text[WORDS_SIZE];
} *panic;

EXPORTED assertion_failer fail_assertion __asm__(FAILED_ASSERTION);

void fail_assertion(const char *file, int line, const char *function, const char *condition)
{
    assertion = (__typeof__(assertion)){file, function, condition, line};
    /* A libstdc++ that came with a plug-in is not among those that RTLD_NEXT searches. */
    void *next = dlsym(RTLD_NEXT, FAILED_ASSERTION)
                     ?: dlsym(dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD), FAILED_ASSERTION);
    if (next == (void *)fail_assertion || !next)
        __builtin_abort();
    ((assertion_failer *)next)(file, line, function, condition);
}

static bool starts_with(const char *text, size_t size, const char *start)
{
    size_t length = __builtin_strlen(start);
    return size >= length && __builtin_memcmp(text, start, length) == 0;
}

/* Rust prints a panic's message in one piece or in many. Threads that print
 * at once can garble the copy, but not overrun it. */
static void copy_panic(const char *text, size_t size)
{
    bool starts = starts_with(text, size, "thread '") || starts_with(text, size, "\nthread '");
    if (starts && (panic || (panic = system_map(sizeof *panic)))) {
        panic->thread = SYSTEM_CALL(gettid);
        panic->size = 0;
        panic->is_open = true;
    }
    if (!panic || !panic->is_open)
        return;
    size_t used = panic->size, room = sizeof panic->text - 1 - used;
    __builtin_memcpy(panic->text + used, text, size < room ? size : room);
    used += size < room ? size : room;
    panic->text[used] = '\0';
    panic->size = used;
    panic->is_open = size < room && !phrase_find(panic->text, "\nnote: ");
}

static ssize_t write_and_copy(int fd, const void *text, size_t size)
{
    ssize_t written = write(fd, text, size);
    if (fd == STDERR_FILENO && written > 0)
        copy_panic(text, (size_t)written);
    return written;
}

/* Rust's standard library is known by its weak reference to statx. Beside a sanitizer it is left
 * alone, so that no frame of ours is in that one's stacks. */
void last_words_watch(uintptr_t address)
{
    struct loaded_module module;
    struct dynamic dynamic;
    if (has_intercepting_sanitizer() || !module_find(address, &module))
        return;
    dynamic_init(&dynamic, module.link_map);
    uintptr_t slot = dynamic_imports(&dynamic, "statx") ? dynamic_find_slot(&dynamic, "write") : 0;
    __typeof__(write) *ours = write_and_copy;
    if (slot)
        dynamic_overwrite(slot, &ours, sizeof ours);
}

static void add_note(struct symd_report *report, const char *key, struct phrase *words)
{
    while (words->size && words->text[words->size - 1] == '\n')
        words->text[--words->size] = '\0';
    if (words->size)
        draft_add_note(report, key, words->text);
    *words = phrase_over(words->text, words->capacity);
}

static void add_assertion(struct phrase *words)
{
    if (assertion.file) {
        phrase_add(words, assertion.file);
        phrase_add(words, ":");
        phrase_add_number(words, (uint32_t)assertion.line, 10, 0);
        phrase_add(words, ": ");
    }
    phrase_add(words, "'");
    phrase_add(words, assertion.condition);
    phrase_add(words, "' failed");
}

static void add_panic(struct phrase *words)
{
    static const char *const endings[] = {"\nnote: ", "\nstack backtrace:"};
    phrase_add(words, panic->text + (*panic->text == '\n'));
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        const char *after = phrase_find(words->text, endings[i]);
        if (after)
            words->size = (size_t)(after - words->text) - __builtin_strlen(endings[i]);
        words->text[words->size] = '\0';
    }
}

void last_words_add(struct symd_report *report, int thread)
{
    char memory[WORDS_SIZE];
    struct phrase words = phrase_over(memory, sizeof memory);
    if (assertion.condition)
        add_assertion(&words);
    add_note(report, "assertion", &words);
    if (panic && panic->thread == thread && phrase_find(panic->text, " panicked at "))
        add_panic(&words);
    add_note(report, "panic", &words);
    abort_message_add(&words);
    add_note(report, "message", &words);
}
