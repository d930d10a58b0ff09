/* The sanitizers' interface. Each of these is NULL in a process that lacks its runtime. */
#pragma once

#include <stddef.h>

#define OPTIONAL __attribute__((weak, visibility("default")))
#define EXPORTED __attribute__((visibility("default")))

OPTIONAL void __sanitizer_set_report_path(const char *prefix);
OPTIONAL const char *__sanitizer_get_report_path(void);
OPTIONAL void __sanitizer_set_death_callback(void (*callback)(void));
OPTIONAL void __sanitizer_print_stack_trace(void);
OPTIONAL void __sanitizer_symbolize_pc(void *pc, const char *format, char *out, size_t capacity);
OPTIONAL void __sanitizer_symbolize_global(void *at, const char *format, char *out,
                                           size_t capacity);

OPTIONAL int __asan_report_present(void);
OPTIONAL void __asan_set_error_report_callback(void (*callback)(const char *text));
OPTIONAL void *__asan_get_report_address(void);
OPTIONAL size_t __asan_get_alloc_stack(void *block, void **stack, size_t capacity, int *thread);
OPTIONAL size_t __asan_get_free_stack(void *block, void **stack, size_t capacity, int *thread);
OPTIONAL void __msan_init(void);
OPTIONAL void __tsan_init(void);

OPTIONAL const char *__asan_default_options(void);
OPTIONAL const char *__lsan_default_options(void);
OPTIONAL const char *__msan_default_options(void);
OPTIONAL const char *__tsan_default_options(void);
OPTIONAL const char *__ubsan_default_options(void);
OPTIONAL const char *__asan_default_suppressions(void);
