#include "gram/root/site_check.h"

#include "common/io/address.h"
#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "gram/root/account.h"
#include "gram/root/preauth_client.h"
#include "gram/root/privileges.h"
#include "gram/root/quota.h"
#include "proxy/gridmap.h"
#include "proxy/gridmap_audit.h"

#include <errno.h>
#include <math.h>
#include <pwd.h>
#include <unistd.h>

static bool complain(const struct agent_config *config, const char *key, struct error *err)
{
    agent_config_blame(config, "site", key, err);
    log_line("%s", err->text);
    return false;
}

/* The spool is made when the agent starts, so what counts is the nearest folder that exists. */
static bool check_spool_access(const struct agent_config *config, int mode, const char *who)
{
    char *folder = xstrdup(config->spool);
    struct error err;
    int result;

    while ((result = access(folder, mode)) < 0 && errno == ENOENT) {
        char *parent = path_parent(folder);
        free(folder);
        folder = parent;
    }
    error_format(&err, "%s cannot use %s: %m; change its mode, or put the spool elsewhere", who,
                 folder);
    free(folder);
    return result == 0 || complain(config, "spool", &err);
}

static bool check_as_service(const struct agent_state *agent)
{
    bool sound = access(agent->session_program, X_OK) == 0;

    if (!sound)
        log_line("%s: other accounts cannot run it: %m; install gridrun where they can",
                 agent->session_program);
    return check_spool_access(agent->config, X_OK, "other accounts") && sound;
}

static bool check_other_accounts(const struct agent_state *agent)
{
    pid_t pid = fork();

    if (pid == 0) {
        privileges_drop_all(agent->service_uid, agent->service_gid);
        _exit(check_as_service(agent) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    return subprocess_wait(pid, INFINITY) == 0;
}

static void check_mapping(void *context, const struct gridmap_entry *entry)
{
    const struct agent_state *agent = context;
    const struct passwd *account = entry->problem ? nullptr : getpwnam(entry->account);

    if (account && !account_may_run_jobs(agent, account->pw_uid))
        audit_log(
            nullptr,
            &(struct audit_finding){
                true, agent->config->gridmap, entry->line,
                "jobs never run as root or as a system account, so this subject is refused",
                "map it to a user's account, or lower min_uid if people's ids start below it"});
}

static void check_accounts(const struct agent_state *agent)
{
    struct error err;

    if (agent->config->mapped) {
        gridmap_visit(agent->config->gridmap, check_mapping, (void *)agent, &err);
    } else if (geteuid() == 0) {
        error_format(&err, "every job runs as root; set accounts = mapped, or start the agent "
                           "under another account");
        agent_config_blame(agent->config, "site", "accounts", &err);
        log_line("warning: %s", err.text);
    }
}

/* Without its own file, PAM would use the rules for "other", which let nobody in or set no limits.
 */
static bool check_pam(const struct agent_config *config)
{
    static const char *const places[] = {"/etc/pam.d/" ACCOUNT_PAM_SERVICE,
                                         "/usr/lib/pam.d/" ACCOUNT_PAM_SERVICE,
                                         "/usr/etc/pam.d/" ACCOUNT_PAM_SERVICE};

    if (!config->mapped)
        return true;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (access(places[i], R_OK) == 0)
            return true;
    audit_log(nullptr,
              &(struct audit_finding){
                  false, places[0], 0, "it is missing, so PAM's rules for \"other\" apply to jobs",
                  "copy etc/pam.d/" ACCOUNT_PAM_SERVICE " there from gridrun's installation"});
    return false;
}

static void check_locks(const struct agent_config *config)
{
    struct error err = {
        "its file system has no locks, so max_connections does not apply, and jobs "
        "that come together can pass max_jobs and max_ranks; put it on a local disk"};

    if (!quota_lacks_locks(config))
        return;
    error_prefix(&err, "spool");
    agent_config_blame(config, "site", "spool", &err);
    log_line("warning: %s", err.text);
}

/* Try the listening address on a spare port, since the agent may be running. */
static bool check_address(const struct agent_config *config)
{
    struct error err;
    int socket = address_listen(config->listen_host, 0, &err);

    if (socket >= 0)
        return close(socket) == 0;
    error_format(&err, "%s; name one of this machine's addresses, or only the port", err.text);
    return complain(config, "listen", &err);
}

bool site_check(const struct agent_state *agent)
{
    const struct agent_config *config = agent->config;
    struct audit audit = {.report = audit_log};

    preauth_client_audit(agent, &audit);
    gridmap_audit(&audit, config->gridmap);
    bool sound = (!config->mapped || check_other_accounts(agent)) && !audit.problems;
    check_accounts(agent);
    check_locks(config);
    sound = check_pam(config) && sound;
    sound = check_spool_access(config, W_OK | X_OK, "the agent") && sound;
    return (agent->port || check_address(config)) && sound;
}
