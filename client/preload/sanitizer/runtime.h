/* The sanitizers' runtimes in this process, and how each one's output is captured. The caller holds
 * the hooks' lock.
 *
 * A runtime is one copy of the sanitizers' common code, with an output of its own. A process has
 * two if it has gcc's libubsan beside another sanitizer. */
#pragma once

#include "client/preload/common/dynamic.h"
#include "client/preload/sanitizer/options.h"
#include "lib/raw/module.h"

enum {
    RUNTIMES_MAX = 8
};

typedef void text_function(const char *text);

/* How a runtime's text reaches the hooks, from the best way to the worst. */
enum capture {
    CAPTURE_NONE,         /* a free entry */
    CAPTURE_BEFORE_WRITE, /* it is patched to call us for its write, so its text can be held back */
    CAPTURE_CALLBACK,     /* its private callback is ours */
    CAPTURE_ON_PRINT,     /* it calls our __sanitizer_on_print */
    CAPTURE_MINIMAL,      /* UBSan's minimal runtime, whose calls of write() come to us */
};

enum runtime_origin {
    ORIGIN_UNKNOWN, /* not looked for yet */
    ORIGIN_CLANG,
    ORIGIN_GCC,
};

struct runtime {
    enum capture capture;
    enum runtime_origin origin;
    bool calls_our_on_print;
    bool has_asked; /* for a name. One that mold has linked never does */
    uintptr_t start, end;
    struct dynamic dynamic;
    /* Each of these is NULL if it was not found. */
    const uint8_t *patch;
    text_function *write;
    void (*remove_colours)(char *text);
    const int *report_fd;
    text_function **callback, *earlier_callback;
    text_function **error_callback; /* ASan's, which the program may set */
    text_function *own_error_callback;
    struct runtime_options options;
};

/* What a runtime is made to call. */
struct listeners {
    char *(*before_write)(char *text); /* returns `text`. NULL to leave the runtime's code alone */
    text_function *callback, *after_address_error;
    void (*on_death)(void);
    ssize_t (*minimal_write)(int fd, const void *data, size_t size);
};

extern size_t runtime_count;

/* Whether the program has libFuzzer, and no SYMD_INPUT names its input. */
extern bool runtime_is_fuzzer;

/* Starts to capture the runtime in the module at `address`, if it has one, and forgets any that was
 * unloaded from there. With `calls_on_print` it is known to have one that calls our function. */
void runtime_attach(uintptr_t address, const struct listeners *listeners, bool calls_on_print);

/* The attached runtime whose module holds `address`, or NULL. */
struct runtime *runtime_at(uintptr_t address);

/* Takes the callback again, if the runtime has set it since. */
void runtime_keep_callback(struct runtime *runtime, text_function *callback);

bool runtime_is_gcc(struct runtime *runtime);

/* False only if it is known that no callback of the program's gets the text. */
bool runtime_may_have_reader(const struct runtime *runtime);
