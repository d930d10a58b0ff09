/* An input that turns the JSON entries of a journal or of Docker into lines of text, each after the
 * time and the source of its entry. A log with no entry among its first lines passes through. */
#pragma once

#include "lib/input/input.h"

#define AUTO_JSON_LINES __attribute__((cleanup(json_lines_destroy)))

/* `raw` must outlive it. NULL without memory. */
struct input *json_lines_create(struct input *raw);

/* Accepts a pointer to NULL. */
void json_lines_destroy(struct input **input);
