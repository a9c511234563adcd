/* The local account that a subject's jobs run under, and how to switch to it. */
#ifndef GRAM_ROOT_ACCOUNT_H
#define GRAM_ROOT_ACCOUNT_H

#include "gram/root/agent_state.h"
#include "proxy/gsi_user.h"

#include <sys/types.h>

#define ACCOUNT_PAM_SERVICE "gridrun"

struct account {
    char *name;
    uid_t uid;
    gid_t gid;
    char *folder;            /* its own part of the spool */
    struct strv environment; /* all that its processes start with */
    struct pam_handle *pam;
    int connection_slot; /* see quota_take_connection(); the caller's to close */
};

/* Map the subject, make the account's folder and, for accounts = mapped, pass PAM's account and
 * session stages, which change this process's groups and limits to the account's.
 * Returns nullptr with `err` set to a reason that is fit for the user. */
struct account *account_open(const struct agent_state *agent, const struct gsi_user *user,
                             const char *address, struct error *err);

/* Load PAM's and the name service's modules into this process, in place of PAM's from an earlier
 * call. Its children then save the milliseconds that this takes; each still reads the rules afresh.
 */
void account_preload(const struct agent_state *agent);

/* End the PAM session and free. Accepts nullptr. */
void account_close(struct account *account);

/* False for root, nobody, ids below min_uid and the service account. */
bool account_may_run_jobs(const struct agent_state *agent, uid_t uid);

#endif
