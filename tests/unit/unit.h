/* Unit tests. Each file ends with UNIT_SUITE, which adds its tests to the one test program. */
#pragma once

#include <check.h>

void unit_add_suite(const char *name, const TTest *const *tests, size_t count);

#define UNIT_SUITE(name, ...)                                                                      \
    __attribute__((constructor)) static void add_suite(void)                                       \
    {                                                                                              \
        const TTest *const tests[] = {__VA_ARGS__};                                                \
        unit_add_suite(name, tests, sizeof tests / sizeof(const TTest *));                         \
    }
