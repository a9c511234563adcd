#include "gram/gatekeeper/gate.h"

#include "common/file.h"
#include "common/memory.h"
#include "proxy/gsi.h"
#include "transport/psk.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

static int find_service_account(struct gate *gate, struct error *err)
{
    const char *name = gate->config->service_account;

    if (!gate->config->mapped)
        return 0;
    if (geteuid() != 0)
        return error_set(err, "accounts = mapped needs root; start the agent as root, or set "
                              "accounts = self");
    const struct passwd *account = getpwnam(name);
    if (!account)
        return error_set(err,
                         "the service account \"%s\" does not exist; create it with "
                         "\"useradd --system %s\", or set service_account",
                         name, name);
    if (account->pw_uid == 0)
        return error_set(err, "the service account \"%s\" is root; name an unprivileged one", name);
    gate->service_uid = account->pw_uid;
    gate->service_gid = account->pw_gid;
    return 0;
}

static int load_host_credential(struct gate *gate, struct error *err)
{
    struct credential *host =
        credential_load_host(gate->config->certificate, gate->config->key, err);

    if (host && (gate->tls = gsi_server_context(host, err)))
        gate->host_subject = X509_NAME_oneline(X509_get_subject_name(host->certificate), NULL, 0);
    credential_destroy(host);
    return gate->tls ? 0 : -1;
}

static int check_readable(const char *key, const char *path, struct error *err)
{
    if (access(path, R_OK) < 0)
        return error_set(err, "cannot read %s: %m; create it, or correct \"%s\" under [site]", path,
                         key);
    return 0;
}

struct gate *gate_load(const char *config_path, struct error *err)
{
    struct gate *gate = xcalloc(1, sizeof *gate);

    if (!(gate->config = agent_config_load(config_path, err)) || find_service_account(gate, err) < 0
        || load_host_credential(gate, err) < 0
        || check_readable("trust", gate->config->trust, err) < 0
        || check_readable("gridmap", gate->config->gridmap, err) < 0
        || !(gate->program = path_of_component("gridagent", err))) {
        gate_destroy(gate);
        return NULL;
    }
    gate->registry = path_join(gate->config->spool, "registry");
    psk_prepare();
    return gate;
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

int gate_prepare_spool(const struct gate *gate, struct error *err)
{
    const mode_t passable = S_IRWXU | S_IXGRP | S_IXOTH;
    char *accounts = path_join(gate->config->spool, "accounts");
    mode_t old_mask = umask(0);
    bool ready = create_own_folder(gate->config->spool, passable, err) == 0
                 && create_own_folder(accounts, passable, err) == 0
                 && create_own_folder(gate->registry, S_IRWXU, err) == 0;

    umask(old_mask);
    free(accounts);
    return ready ? 0 : -1;
}

void gate_destroy(struct gate *gate)
{
    if (!gate)
        return;
    agent_config_destroy(gate->config);
    SSL_CTX_free(gate->tls);
    OPENSSL_free(gate->host_subject);
    free(gate->registry);
    free(gate->program);
    free(gate);
}
