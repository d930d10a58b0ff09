/* The sanitizers' interface. Each function is NULL in a process that lacks its runtime. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

/* Each name is without the "__" that starts its symbol. */
/* clang-format off */
#define RUNTIME_FUNCTIONS(X) \
    X(void, sanitizer_set_report_path, (const char *prefix)) \
    X(const char *, sanitizer_get_report_path, (void)) \
    X(void, sanitizer_set_death_callback, (void (*callback)(void))) \
    X(void, sanitizer_print_stack_trace, (void)) \
    X(void, sanitizer_symbolize_pc, (void *pc, const char *format, char *out, size_t size)) \
    X(void, sanitizer_symbolize_global, (void *at, const char *format, char *out, size_t size)) \
    X(int, asan_report_present, (void)) \
    X(void, asan_set_error_report_callback, (void (*callback)(const char *text))) \
    X(void *, asan_get_report_address, (void)) \
    X(size_t, asan_get_alloc_stack, (void *block, void **stack, size_t size, int *thread)) \
    X(size_t, asan_get_free_stack, (void *block, void **stack, size_t size, int *thread)) \
    X(void, ubsan_get_current_report_data, (void)) /* never called: it shows where UBSan is */ \
    X(void, asan_init, (void)) \
    X(void, msan_init, (void)) \
    X(void, tsan_init, (void)) \
    X(const char *, asan_default_options, (void)) \
    X(const char *, lsan_default_options, (void)) \
    X(const char *, msan_default_options, (void)) \
    X(const char *, tsan_default_options, (void)) \
    X(const char *, ubsan_default_options, (void)) \
    X(const char *, asan_default_suppressions, (void))
/* clang-format on */

#define RUNTIME_FIELD(result, name, parameters) __typeof__(result parameters) *(name);

extern struct runtime_calls {
    RUNTIME_FUNCTIONS(RUNTIME_FIELD)
} calls;

/* Whether the program starts a runtime before any library is initialized, as instrumented ones do.
 */
bool runtime_starts_early(void);

/* gcc's runtime exports nothing if it is linked into the program. This finds its functions in the
 * program's symbol table, and returns whether they are there. */
bool runtime_find_unexported(void);
