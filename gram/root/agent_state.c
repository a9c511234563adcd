#include "gram/root/agent_state.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "gram/busy_slots.h"
#include "gram/root/preauth_client.h"
#include "gram/root/quota.h"
#include "gram/root/registry.h"
#include "gram/session_protocol.h"

#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int find_service_account(struct agent_state *agent, struct error *err)
{
    const char *name = agent->config->service_account;

    const struct passwd *account = getpwnam(name);
    if (!account)
        return error_set(err,
                         "the service account \"%s\" does not exist; create it with "
                         "\"useradd --system %s\", or set service_account",
                         name, name);
    if (account->pw_uid == 0)
        return error_set(err, "the service account \"%s\" is root; name an unprivileged one", name);
    agent->service_uid = account->pw_uid;
    agent->service_gid = account->pw_gid;
    return 0;
}

static int check_readable(const char *path, struct error *err)
{
    if (access(path, R_OK) < 0)
        return error_set(err, "cannot read %s: %m; create it, or correct the setting", path);
    return 0;
}

/* A sticky folder, such as /tmp, lets nobody move what root has put in it. */
static int check_one_place(const char *path, bool is_ancestor, struct error *err)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        return 0;
    bool is_shared =
        (status.st_mode & S_IWOTH) || ((status.st_mode & S_IWGRP) && status.st_gid != 0);
    if (S_ISLNK(status.st_mode) || (is_ancestor && (status.st_mode & S_ISVTX)))
        is_shared = false;
    if (status.st_uid == 0 && !is_shared)
        return 0;
    return error_set(err,
                     "an account other than root can change %s, and so take over the site; correct "
                     "that with chown root and chmod go-w, or move the site's files under /etc",
                     path);
}

/* Every folder on the way counts, and every link's target. */
static int check_only_root_controls(const char *path, bool is_ancestor, struct error *err)
{
    char *parent = path_parent(path), *real = realpath(path, nullptr);
    struct stat status;
    int result = check_one_place(path, is_ancestor, err);

    if (result == 0 && real && lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
        result = check_only_root_controls(real, is_ancestor, err);
    if (result == 0 && strcmp(parent, path) != 0)
        result = check_only_root_controls(parent, true, err);
    free(real);
    free(parent);
    return result;
}

static int check_paths(const struct agent_config *config, struct error *err)
{
    const struct {
        const char *key, *path;
        bool must_exist;
    } paths[] = {
        {"", config->path, false},          {"certificate", config->certificate, true},
        {"key", config->key, true},         {"trust", config->trust, true},
        {"gridmap", config->gridmap, true}, {"spool", config->spool, false},
    };

    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if ((paths[i].must_exist && check_readable(paths[i].path, err) < 0)
            || (config->mapped && check_only_root_controls(paths[i].path, false, err) < 0))
            return agent_config_blame(config, "site", paths[i].key, err);
    return 0;
}

static int load(struct agent_state *agent, struct error *err)
{
    const struct agent_config *config = agent->config;

    if (config->mapped && geteuid() != 0) {
        error_format(err, "accounts = mapped needs root; start the agent as root, or set "
                          "accounts = self");
        return agent_config_blame(config, "site", "accounts", err);
    }
#ifndef WITH_PAM
    if (config->mapped) {
        error_format(err, "accounts = mapped needs PAM, which this build lacks; configure with "
                          "--with-pam, or set accounts = self");
        return agent_config_blame(config, "site", "accounts", err);
    }
#endif
    if (config->mapped && find_service_account(agent, err) < 0)
        return agent_config_blame(config, "site", "service_account", err);
    if (check_paths(config, err) < 0)
        return -1;
    agent->registry = registry_folder(config);
    agent->accounts = path_join(config->spool, "accounts");
    if (!(agent->preauth_program = path_of_component(PREAUTH_PROGRAM, err))
        || !(agent->session_program = path_of_component(SESSION_PROGRAM, err)))
        return -1;
    return preauth_client_start(agent, err);
}

struct agent_state *agent_state_load(const char *config_path, bool logs_times, struct error *err)
{
    struct agent_state *agent = xcalloc(1, sizeof *agent);

    *agent = (struct agent_state){.preauth = -1, .logs_times = logs_times};
    if (!(agent->config = agent_config_load(config_path, err)) || load(agent, err) < 0) {
        agent_state_destroy(agent);
        return nullptr;
    }
    return agent;
}

static int create_own_folder(const char *path, mode_t mode, struct error *err)
{
    struct stat status;

    if (folder_create(path, mode, err) < 0)
        return error_set(err, "%s; set \"spool\" under [site] to a place for it", err->text);
    if (stat(path, &status) < 0 || status.st_uid != geteuid()
        || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return error_set(err,
                         "%s must belong to the agent's account and be writable by no other; "
                         "correct that with chown and chmod",
                         path);
    return 0;
}

int agent_state_prepare_spool(const struct agent_state *agent, struct error *err)
{
    const mode_t passable = S_IRWXU | S_IXGRP | S_IXOTH;
    char *quota = quota_folder(agent->config);
    mode_t old_mask = umask(0);
    bool ready = create_own_folder(agent->config->spool, passable, err) == 0
                 && create_own_folder(agent->accounts, passable, err) == 0
                 && create_own_folder(quota, S_IRWXU, err) == 0
                 && create_own_folder(agent->registry, S_IRWXU, err) == 0;

    int slots = ready ? busy_slots_open(agent->config) : -1; /* users could not make it */

    if (slots >= 0)
        close(slots);
    umask(old_mask);
    free(quota);
    return ready ? 0 : agent_config_blame(agent->config, "site", "spool", err);
}

void agent_state_destroy(struct agent_state *agent)
{
    if (!agent)
        return;
    agent_config_destroy(agent->config);
    if (agent->preauth >= 0)
        close(agent->preauth);
    free(agent->host_subject);
    free(agent->registry);
    free(agent->accounts);
    free(agent->preauth_program);
    free(agent->session_program);
    free(agent);
}
