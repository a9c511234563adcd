/* The jobs that have not ended, by account, in files that only the agent can write. The limits on
 * an account are kept here, so they hold across connections and restarts. */
#ifndef GRAM_ROOT_QUOTA_H
#define GRAM_ROOT_QUOTA_H

#include "gram/config.h"

#include <jansson.h>
#include <stdint.h>

struct quota_entry {
    const char *account, *job, *subject;
    uint32_t ranks;
    double submitted;
    bool running;
    /* As the user's processes report them; each may be empty. `nodes` has the names of the first of
     * `node_count`, with commas between. */
    const char *name, *program, *nodes;
    uint32_t node_count;
    double ended; /* 0 unless it has */
    uint32_t status;
};

/* An entry without its account. The entry borrows its strings, and has "" for those missing. */
json_t *quota_entry_to_json(const struct quota_entry *entry);
struct quota_entry quota_entry_from_json(const json_t *json, const char *account);

/* To free. */
char *quota_folder(const struct agent_config *config);

/* Append the names of the accounts that have connected. Fails if the folder cannot be read. */
int quota_list_accounts(const struct agent_config *config, struct strv *accounts,
                        struct error *err);

/* The path of a file in the account's part of that folder. To free. */
char *quota_account_path(const struct agent_config *config, const char *account, const char *name);

/* True if the spool exists and its file system has no locks. Connections are then not counted, and
 * jobs that are added at the same moment do not count against each other. */
bool quota_lacks_locks(const struct agent_config *config);

/* Count one more connection of the account, until the returned descriptor is closed or this process
 * ends. Returns -1 with `err` set for the user if it has too many. Connections without `may_act`
 * have a separate limit, since other sites can make them with a delegated proxy. */
int quota_take_connection(const struct agent_config *config, const char *account, bool may_act,
                          struct error *err);

/* Enter a job, unless its account would then be over a limit. `err` is for the user. */
int quota_add(const struct agent_config *config, const struct quota_entry *entry,
              struct error *err);

void quota_update(const struct agent_config *config, const struct quota_entry *entry);
void quota_remove(const struct agent_config *config, const struct quota_entry *entry);

/* Call `visit` for every entry whose job's name begins with `prefix`. The entry lasts for the
 * call, and `is_alive` is false if its manager is gone. Fails if the quota folder cannot be read.
 */
typedef void quota_visitor(void *context, const struct quota_entry *entry, bool is_alive);
int quota_visit(const struct agent_config *config, const char *prefix, quota_visitor *visit,
                void *context, struct error *err);

#endif
