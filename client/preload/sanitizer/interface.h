/* The sanitizers' interface, as the loader bound it when the process started. Each symbol's address
 * is NULL in a process whose runtime lacks it, does not export it, or came later. */
#pragma once

#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))
#define OPTIONAL __attribute__((weak)) EXPORTED

OPTIONAL void __sanitizer_set_report_fd(void *fd);
OPTIONAL void __sanitizer_report_error_summary(const char *summary);
OPTIONAL void __sanitizer_symbolize_pc(void *pc, const char *format, char *out, size_t size);
OPTIONAL void __sanitizer_symbolize_global(void *at, const char *format, char *out, size_t size);

OPTIONAL int __asan_report_present(void);
OPTIONAL void *__asan_get_report_address(void);
OPTIONAL size_t __asan_get_alloc_stack(void *block, void **stack, size_t size, int *thread);
OPTIONAL size_t __asan_get_free_stack(void *block, void **stack, size_t size, int *thread);

OPTIONAL extern const int __msan_keep_going;

OPTIONAL const char *__asan_default_options(void);
OPTIONAL const char *__hwasan_default_options(void);
OPTIONAL const char *__lsan_default_options(void);
OPTIONAL const char *__msan_default_options(void);
OPTIONAL const char *__tsan_default_options(void);
OPTIONAL const char *__ubsan_default_options(void);
