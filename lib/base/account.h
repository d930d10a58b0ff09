/* From root to another uid, for good. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Takes on `uid` and the groups that the user database gives it, and drops every capability, also
 * for uid 0. Those groups are all supplementary, and the process's own is nogroup: the user's
 * processes can then signal this one and what it runs, but not trace them. Logs its errors. */
int account_become(uid_t uid);

/* The same, but uid 0 can keep some of the first 32 capabilities, a bit for each. */
int account_become_keeping(uid_t uid, uint32_t kept);

/* Drops all other capabilities, so that no program that this one runs gets them back. */
bool account_limit_capabilities(uint32_t kept);
