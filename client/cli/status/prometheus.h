/* The daemon's status in Prometheus's text format. */
#pragma once

#include <jansson.h>

/* `status` is NULL if no daemon answers. */
void prometheus_print(const json_t *status);
