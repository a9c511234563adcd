#include "gram/root/privileges.h"

#include "common/util/log.h"
#include "protocol/event.h"

#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

void privileges_drop(uid_t uid, gid_t gid)
{
    if (setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0 || setuid(0) == 0) {
        log_line("cannot give up root for user id %u", (unsigned)uid);
        _exit(EXIT_GRIDRUN);
    }
    /* Keep the user from reading this process's memory, which holds root's data until exec. */
    prctl(PR_SET_DUMPABLE, 0);
}

void privileges_drop_all(uid_t uid, gid_t gid)
{
    if (setgroups(0, nullptr) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0) {
        log_line("cannot give up root's groups: %m");
        _exit(EXIT_GRIDRUN);
    }
    privileges_drop(uid, gid);
}
