/* Reading the values of options. A bad one ends the program with a usage error. */
#pragma once

#include <argp.h>
#include <stdbool.h>
#include <stdint.h>

/* The position of `argument` in `choices`, which ends with NULL. */
unsigned option_choose(const struct argp_state *state, const char *option, const char *argument,
                       const char *const *choices);

uint64_t option_number(const struct argp_state *state, const char *option, const char *argument,
                       uint64_t largest);

/* In seconds. */
uint64_t option_duration(const struct argp_state *state, const char *option, const char *argument);
