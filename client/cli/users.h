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

enum users_scope {
    USERS_NONE, /* it takes neither option */
    USERS_ONE,  /* it takes --user, and may be silent for long */
    USERS_ALL,  /* it takes --all-users too */
    USERS_ANY,  /* the same, and it is enough that it succeeds for one user */
};

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    enum users_scope scope;
    const char *summary;
};

/* Runs the command, as other users if its arguments ask for that. Returns its exit status. */
int users_run(const struct command *command, int argc, char **argv);
