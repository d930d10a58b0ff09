/* The note in which a module says what package it is of: https://systemd.io/ELF_PACKAGE_METADATA */
#pragma once

#include "daemon/indexer/elf/image.h"

/* Its JSON, which lies in the image, or NULL. */
const char *package_note_find(struct image *image);
