/* From root to another uid, for good. */
#pragma once

#include <sys/types.h>

/* Takes on `uid` and the groups that the user database gives it, and drops every capability, also
 * for uid 0. Those groups are all supplementary, and the process's own is nogroup: the user's
 * processes can then signal this one and what it runs, but not trace them. Logs its errors. */
int account_become(uid_t uid);
