/* Forwarding for all users of the system service.
 *
 * Root opens nothing in a user's folder. Each store has a child that runs as its user, with no
 * capabilities, so no link in it leads anywhere that the user could not go, and no user delays
 * another. The user can signal that child, but cannot trace it or read its memory for the DSN. */
#pragma once

#include "daemon/forwarder/sentry.h"

/* As forward_store. With `follows` it also takes on users who come later. */
int forward_all_users(struct sentry *sentry, bool follows);
