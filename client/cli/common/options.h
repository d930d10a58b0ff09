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

uint64_t option_size(const struct argp_state *state, const char *option, const char *argument);

/* In seconds. */
uint64_t option_duration(const struct argp_state *state, const char *option, const char *argument);

/* A date and maybe a time, @SECONDS, or a duration before now. In microseconds since the epoch. */
uint64_t option_time(const struct argp_state *state, const char *option, const char *argument);

/* For an option of which a user might give several and expect all to count. `is_set` says whether
 * it has been given before. An empty value, most often a shell variable that was not set, is bad.
 */
const char *option_single(const struct argp_state *state, const char *option, const char *argument,
                          bool is_set);
