#include "gram/root/account.h"

#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "gram/root/quota.h"
#include "gram/session_protocol.h"
#include "protocol/event.h"
#include "proxy/gridmap.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef WITH_PAM
#include <security/pam_appl.h>
#endif

enum { NOBODY_ID = 65534 };

static int map_subject(const struct agent_config *config, const char *subject, char **name,
                       struct error *err)
{
    int found = gridmap_lookup(config->gridmap, subject, name, err);

    if (found < 0) {
        log_line("%s", err->text);
        return error_set(err, "the site cannot read its grid-mapfile; tell its administrator");
    }
    if (found == 0)
        return error_set(err, "\"%s\" has no account there; ask the site to map this subject",
                         subject);
    return 0;
}

static void describe(struct account *account, const char *name, const char *home, const char *shell)
{
    account->name = xstrdup(name);
    strv_set(&account->environment, "HOME", home);
    strv_set(&account->environment, "LOGNAME", name);
    strv_set(&account->environment, "USER", name);
    strv_set(&account->environment, "SHELL", shell && *shell ? shell : "/bin/sh");
    strv_set(&account->environment, "PATH", LOGIN_PATH);
}

/* A personal agent's jobs get its owner's home and path, and nothing else of its environment,
 * unless it is a throwaway site. */
static void describe_self(struct account *account, bool inherit_all)
{
    static const char *const inherited[] = {"HOME", "PATH", "TMPDIR"};
    const struct passwd *entry = getpwuid(geteuid());

    account->uid = geteuid();
    account->gid = getegid();
    /* Containers often run under an id that has no name. */
    if (entry)
        describe(account, entry->pw_name, entry->pw_dir, entry->pw_shell);
    else
        describe(account, "unnamed", "/", nullptr);
    for (size_t i = 0; i < COUNT_OF(inherited); i++)
        if (getenv(inherited[i]))
            strv_set(&account->environment, inherited[i], getenv(inherited[i]));
    for (char **variable = environ; inherit_all && *variable; variable++)
        strv_put(&account->environment, *variable);
}

bool account_may_run_jobs(const struct agent_state *agent, uid_t uid)
{
    return uid >= (uid_t)agent->config->min_uid && uid != NOBODY_ID && uid != agent->service_uid;
}

static int describe_mapped(struct account *account, const struct agent_state *agent,
                           const char *name, struct error *err)
{
    const struct passwd *entry = strchr(name, '/') ? nullptr : getpwnam(name);

    if (!entry)
        return error_set(err,
                         "your subject is mapped to \"%s\", an account that does not exist "
                         "there; tell the site's administrator",
                         name);
    if (!account_may_run_jobs(agent, entry->pw_uid))
        return error_set(err,
                         "your subject is mapped to \"%s\", but jobs never run as root or as a "
                         "system account; ask the site to map it to your own, or to lower min_uid",
                         name);
    account->uid = entry->pw_uid;
    account->gid = entry->pw_gid;
    describe(account, entry->pw_name, entry->pw_dir, entry->pw_shell);
    return 0;
}

#ifdef WITH_PAM
/* PAM modules may send messages, but prompts fail, since there is nobody to answer them. */
static int converse(int count, const struct pam_message **messages, struct pam_response **answers,
                    void *)
{
    for (int i = 0; i < count; i++)
        if (messages[i]->msg_style != PAM_TEXT_INFO && messages[i]->msg_style != PAM_ERROR_MSG)
            return PAM_CONV_ERR;
    *answers = xcalloc((size_t)count, sizeof **answers);
    return PAM_SUCCESS;
}

static void take_pam_environment(struct account *account)
{
    char **variables = pam_getenvlist(account->pam);

    for (char **variable = variables; variable && *variable; variable++) {
        strv_put(&account->environment, *variable);
        free(*variable);
    }
    free(variables);
}

static const struct pam_conv conversation = {converse, nullptr};

void account_preload(const struct agent_state *agent)
{
    static pam_handle_t *holder;
    gid_t group;

    if (holder)
        pam_end(holder, PAM_SUCCESS);
    holder = nullptr;
    if (!agent->config->mapped)
        return;
    pam_start(ACCOUNT_PAM_SERVICE, nullptr, &conversation, &holder);
    getgrouplist(agent->config->service_account, agent->service_gid, &group, &(int){1});
}

static int log_in(struct account *account, const char *address, struct error *err)
{
    pam_handle_t *pam = nullptr;

    /* Do not inherit the umask of the shell that started the agent. PAM may still change it. */
    umask(S_IWGRP | S_IWOTH);
    if (initgroups(account->name, account->gid) < 0)
        return error_set(err, "the site cannot take on the groups of \"%s\": %m", account->name);
    int status = pam_start(ACCOUNT_PAM_SERVICE, account->name, &conversation, &pam);
    if (status == PAM_SUCCESS)
        status = pam_set_item(pam, PAM_RHOST, address);
    if (status == PAM_SUCCESS)
        status = pam_acct_mgmt(pam, PAM_SILENT);
    if (status == PAM_SUCCESS)
        status = pam_open_session(pam, PAM_SILENT);
    if (status != PAM_SUCCESS) {
        error_format(err, "the account \"%s\" may not log in there (%s); ask the site why",
                     account->name, pam_strerror(pam, status));
        pam_end(pam, status);
        return -1;
    }
    account->pam = pam;
    take_pam_environment(account);
    return 0;
}

static void log_out(struct account *account)
{
    if (account->pam)
        pam_end(account->pam, pam_close_session(account->pam, PAM_SILENT));
}
#else
/* Without PAM, an agent that maps accounts does not start. */
void account_preload(const struct agent_state *)
{
}

static int log_in(struct account *, const char *, struct error *err)
{
    return error_set(err, "the site's gridrun was built without PAM");
}

static void log_out(struct account *)
{
}
#endif

/* Only the agent can write to the parent folder, so nobody can have put a link in this one's
 * place. */
static int create_folder(struct account *account, const struct agent_state *agent,
                         struct error *err)
{
    account->folder = path_join(agent->accounts, account->name);
    if (folder_create(account->folder, S_IRWXU, err) < 0)
        return -1;
    if (agent->config->mapped && lchown(account->folder, account->uid, account->gid) < 0)
        return error_set(err, "the site cannot hand %s over: %m", account->folder);
    return 0;
}

static int enter(struct account *account, const struct agent_state *agent, const char *name,
                 bool may_act, const char *address, struct error *err)
{
    const struct agent_config *config = agent->config;

    if (!config->mapped)
        describe_self(account, config->throwaway);
    else if (describe_mapped(account, agent, name, err) < 0)
        return -1;
    account->connection_slot = quota_take_connection(config, account->name, may_act, err);
    if (account->connection_slot < 0 || (config->mapped && log_in(account, address, err) < 0))
        return -1;
    return create_folder(account, agent, err);
}

struct account *account_open(const struct agent_state *agent, const struct gsi_user *user,
                             const char *address, struct error *err)
{
    struct account *account = xcalloc(1, sizeof *account);
    char *name = nullptr;

    if (map_subject(agent->config, user->subject, &name, err) < 0
        || enter(account, agent, name, user->may_act, address, err) < 0) {
        account_close(account);
        account = nullptr;
    }
    free(name);
    return account;
}

void account_close(struct account *account)
{
    if (!account)
        return;
    log_out(account);
    strv_clear(&account->environment);
    free(account->folder);
    free(account->name);
    free(account);
}
