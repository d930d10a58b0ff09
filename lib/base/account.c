#include "lib/base/account.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"

enum {
    NO_GROUP = 65534
};

static bool take_groups(uid_t uid)
{
    const struct passwd *account = getpwuid(uid);
    return (account ? initgroups(account->pw_name, account->pw_gid) : setgroups(0, NULL)) == 0 &&
           setresgid(NO_GROUP, NO_GROUP, NO_GROUP) == 0;
}

static bool empty_bounding_set(uint32_t kept)
{
    unsigned long capability = 0;
    while ((capability < 32 && kept >> capability & 1) ||
           prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL) == 0)
        capability++;
    return errno == EINVAL; /* past the last that the kernel knows */
}

bool account_limit_capabilities(uint32_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = kept, .permitted = kept}};
    return syscall(SYS_capset, &header, sets) == 0 &&
           prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0;
}

int account_become_keeping(uid_t uid, uint32_t kept)
{
    if (take_groups(uid) && empty_bounding_set(kept) && setresuid(uid, uid, uid) == 0 &&
        account_limit_capabilities(kept))
        return 0;
    return log_error(negative_errno(), "cannot become uid %u", uid);
}

int account_become(uid_t uid)
{
    return account_become_keeping(uid, 0);
}
