/* Root's view of the service: --user and --all-users.
 *
 * Root opens nothing in a user's folders. The command runs in a child as that user, with no
 * capabilities and no terminal, and what it prints is escaped on its way through. */
#pragma once

#define USERS_HELP                                                                                 \
    "For root, on the system service: --user USER after list, show, groups, status, export, "      \
    "watch, resolve or prune acts on that user's reports, and --all-users after the first four "   \
    "on "                                                                                          \
    "everyone's."

/* Runs the command `name`, as other users if its arguments ask for that. Returns its exit status.
 */
int users_run(const char *name, int (*run)(int argc, char **argv), int argc, char **argv);
