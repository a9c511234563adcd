/* A site's settings, as read from agent.conf. */
#ifndef GRAM_CONFIG_H
#define GRAM_CONFIG_H

#include "common/util/error.h"
#include "common/util/strv.h"

#include <stdint.h>

struct service_node {
    char *name;
    long slots;
};

/* A [jobmanager] or [jobmanager-NAME] section. */
struct service {
    char *name;
    const struct backend *backend;
    struct service_node *nodes;
    size_t node_count;
    struct strv remote_shell;
    double max_idle; /* 0 unless given */
    double keep_open;
};

struct agent_config {
    /* The file's absolute path, and its text as read, so that a session gets the same settings. */
    char *path, *text;

    char *name;
    char *listen_host; /* nullptr for every address */
    int port;
    char *certificate, *key, *trust, *gridmap, *spool; /* absolute paths */
    char *workdir;                                     /* absolute, or starting with "~" */
    char *cache; /* absolute; nullptr if it is in the account's part of the spool */
    double keep, keep_unfetched;
    uint64_t cache_size; /* for each account */
    bool mapped;
    long min_uid; /* never 0 */
    char *service_account;
    char *lan_address; /* nullptr to let nodes find it */
    char *ports;       /* in which a job listens where there is no agent; nullptr unless given */
    uint64_t rate;     /* the most bytes a second that one job sends to the WAN, or 0 */
    bool rsa_delegation;
    long max_strangers;
    double handshake_timeout;
    uint64_t max_request;
    long max_connections, max_jobs, max_ranks; /* of each account */
    struct service *services;
    size_t service_count;
    struct strv environment;

    bool throwaway; /* not from the file: a site of `gridrun --local` */
};

/* Return nullptr with `err` naming the file, the line and the fix on failure. */
struct agent_config *agent_config_load(const char *path, struct error *err);
struct agent_config *agent_config_parse(const char *path, const char *text, struct error *err);

/* As agent_config_load(), for a user who comes through ssh. A nullptr `path` is the user's own
 * agent.conf, which need not exist. The spool is then in the user's home, jobs work in any
 * $SCRATCH, and there is a service for each back end that needs no settings. */
struct agent_config *agent_config_load_personal(const char *path, struct error *err);

/* Prefix the error with "PATH:LINE: ", for the line that sets `key` in `section`. A nullptr `key`
 * means the section's first setting. If there is no such line, prefix the path alone. Returns
 * -1. */
int agent_config_blame(const struct agent_config *config, const char *section, const char *key,
                       struct error *err);

/* nullptr if there is no such service. */
const struct service *agent_config_service(const struct agent_config *config, const char *name);

/* Accepts nullptr. */
void agent_config_destroy(struct agent_config *config);

#endif
