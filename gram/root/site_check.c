#include "gram/root/site_check.h"

#include "common/address.h"
#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "gram/root/account.h"
#include "gram/root/quota.h"
#include "proxy/gridmap.h"
#include "proxy/pem.h"
#include "proxy/trust_audit.h"

#include <errno.h>
#include <pwd.h>
#include <sys/wait.h>
#include <unistd.h>

static void report(UNUSED void *context, const struct trust_finding *finding)
{
    const char *severity = finding->is_warning ? "warning: " : "";

    if (finding->line)
        log_line("%s%s:%d: %s; %s", severity, finding->path, finding->line, finding->problem,
                 finding->fix);
    else
        log_line("%s%s: %s; %s", severity, finding->path, finding->problem, finding->fix);
}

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

static bool check_as_service(const struct agent_state *agent, STACK_OF(X509) * host_chain)
{
    const struct agent_config *config = agent->config;
    const struct trust_audit_files public = {
        .trust = config->trust, .certificate = config->certificate, .host_chain = host_chain};
    bool sound = trust_audit(&public, report, NULL) == 0;

    if (!config->mapped)
        return sound;
    if (access(agent->program, X_OK) < 0) {
        log_line("%s: other accounts cannot run it: %m; install gridrun where they can",
                 agent->program);
        sound = false;
    }
    return check_spool_access(config, X_OK, "other accounts") && sound;
}

/* With the doorman's rights, it finds what the doorman could not read. Revocation lists come from
 * the network, which is another reason to keep root away from them. */
static bool check_unprivileged(const struct agent_state *agent)
{
    int status;
    pid_t pid = fork();

    if (pid == 0) {
        /* Perhaps only root can read it. If nobody can, the parent says so. */
        struct error unreadable;
        STACK_OF(X509) *host_chain = pem_load_certificates(agent->config->certificate, &unreadable);
        if (agent->config->mapped)
            account_become_alone(agent->service_uid, agent->service_gid);
        _exit(!check_as_service(agent, host_chain));
    }
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static void check_mapping(void *context, const struct gridmap_entry *entry)
{
    const struct agent_state *agent = context;
    const struct passwd *account = entry->problem ? NULL : getpwnam(entry->account);

    if (account && !account_may_run_jobs(agent, account->pw_uid))
        report(NULL,
               &(struct trust_finding){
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
    report(NULL,
           &(struct trust_finding){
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

/* On a spare port, since the agent may be running. */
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
    const struct trust_audit_files own = {
        .certificate = config->certificate, .key = config->key, .gridmap = config->gridmap};
    bool sound = check_unprivileged(agent);

    sound = trust_audit(&own, report, NULL) == 0 && sound;
    check_accounts(agent);
    check_locks(config);
    sound = check_pam(config) && sound;
    sound = check_spool_access(config, W_OK | X_OK, "the agent") && sound;
    return (agent->port || check_address(config)) && sound;
}
