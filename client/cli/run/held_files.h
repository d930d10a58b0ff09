/* The descriptors of modules that sanitized processes pass to the run, so that a file which is
 * deleted or replaced before its report is collected still resolves. */
#pragma once

#include "daemon/base/table.h"
#include "proto/wire.h"

enum {
    HELD_WAITING_MAX = 256
};

struct held_files {
    int listener;                  /* -1 if there is none */
    int waiting[HELD_WAITING_MAX]; /* connections whose message has not come yet */
    size_t waiting_count;
    struct table images;
};

/* Listens in the run's folder. */
int held_files_listen(struct held_files *held, int folder);
void held_files_deinit(struct held_files *held);

/* Takes in what has been sent. Never waits. */
void held_files_receive(struct held_files *held);

/* A new descriptor for the file of `image` that has the stamp's inode, or -1. */
int held_files_get(const struct held_files *held, const uint8_t image[WIRE_ID_SIZE],
                   const struct file_stamp *stamp);

void held_files_release(struct held_files *held, const uint8_t image[WIRE_ID_SIZE]);
