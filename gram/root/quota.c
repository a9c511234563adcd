#include "gram/root/quota.h"

#include "common/io/local_socket.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "gram/root/registry.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_ONLY_SLOTS = 32 };

char *quota_folder(const struct agent_config *config)
{
    return path_join(config->spool, "ledger");
}

char *quota_account_path(const struct agent_config *config, const char *account, const char *name)
{
    return xasprintf("%s/ledger/%s/%s", config->spool, account, name);
}

/* The number of ranks is in the file's name, so that adding them up opens no file. */
static char *entry_path(const struct agent_config *config, const struct quota_entry *entry)
{
    return xasprintf("%s/ledger/%s/%s,%u", config->spool, entry->account, entry->job, entry->ranks);
}

/* 0 for a name that is not an entry's. */
static uint32_t ranks_in_name(const char *name)
{
    const char *comma = strchr(name, ',');
    char *end = nullptr;
    unsigned long ranks = comma ? strtoul(comma + 1, &end, 10) : 0;

    return end && !*end ? (uint32_t)ranks : 0;
}

/* As on Lustre without its "flock" option, or NFS without a lock service. */
static bool means_no_locks(int code)
{
    return code == ENOSYS || code == ENOLCK || code == EOPNOTSUPP;
}

bool quota_lacks_locks(const struct agent_config *config)
{
    int fd = open(config->spool, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return false;
    bool lacks = flock(fd, LOCK_SH | LOCK_NB) < 0 && means_no_locks(errno);
    close(fd);
    return lacks;
}

static int open_slots(const struct agent_config *config, const char *account, struct error *err)
{
    char *path = quota_account_path(config, account, "seats"), *folder = path_parent(path);
    int fd = -1;

    if (folder_create(folder, S_IRWXU, err) == 0
        && (fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)) < 0)
        error_format(err, "cannot open %s: %m", path);
    free(folder);
    free(path);
    return fd;
}

/* A connection slot is a lock on one byte, which the kernel gives back however its holder ends. */
int quota_take_connection(const struct agent_config *config, const char *account, bool may_act,
                          struct error *err)
{
    const long first = may_act ? READ_ONLY_SLOTS : 0;
    const long count = may_act ? config->max_connections : READ_ONLY_SLOTS, start = getpid();
    int fd = open_slots(config, account, err);

    if (fd < 0)
        return -1;
    for (long i = 0; i < count; i++) {
        struct flock connection_slot = {
            .l_type = F_WRLCK, .l_start = first + (start + i) % count, .l_len = 1};
        if (fcntl(fd, F_SETLK, &connection_slot) == 0 || means_no_locks(errno))
            return fd;
    }
    close(fd);
    return error_set(err,
                     "the account \"%s\" has reached the site's limit of %ld connections; wait for "
                     "some to end, or use gridrun --detach",
                     account, count);
}

json_t *quota_entry_to_json(const struct quota_entry *entry)
{
    return json_pack("{ss so sI sf sb so so so sI sf sI}", "job", entry->job, "subject",
                     json_text(entry->subject), "ranks", (json_int_t)entry->ranks, "submitted",
                     entry->submitted, "running", entry->running, "name", json_text(entry->name),
                     "program", json_text(entry->program), "nodes", json_text(entry->nodes),
                     "node_count", (json_int_t)entry->node_count, "ended", entry->ended, "status",
                     (json_int_t)entry->status);
}

static const char *text_of(const json_t *json, const char *key)
{
    const char *text = json_get_string(json, key);

    return text ? text : "";
}

struct quota_entry quota_entry_from_json(const json_t *json, const char *account)
{
    return (struct quota_entry){
        .account = account,
        .job = text_of(json, "job"),
        .subject = text_of(json, "subject"),
        .ranks = (uint32_t)json_get_integer(json, "ranks"),
        .submitted = json_number_value(json_object_get(json, "submitted")),
        .running = json_get_flag(json, "running"),
        .name = text_of(json, "name"),
        .program = text_of(json, "program"),
        .nodes = text_of(json, "nodes"),
        .node_count = (uint32_t)json_get_integer(json, "node_count"),
        .ended = json_number_value(json_object_get(json, "ended")),
        .status = (uint32_t)json_get_integer(json, "status"),
    };
}

static int write_entry(const struct agent_config *config, const struct quota_entry *entry,
                       struct error *err)
{
    char *path = entry_path(config, entry);
    json_t *json = quota_entry_to_json(entry);
    int result = json_write_file(path, json, S_IRUSR | S_IWUSR, err);

    json_decref(json);
    free(path);
    return result;
}

static int check_limits(const struct agent_config *config, DIR *listing,
                        const struct quota_entry *entry, struct error *err)
{
    long jobs = 0, ranks = 0;

    for (struct dirent *file; (file = readdir(listing));) {
        uint32_t count = ranks_in_name(file->d_name);
        if (count > 0)
            jobs++;
        ranks += count;
    }
    if (entry->ranks > config->max_ranks)
        return error_set(err, "the job has %u ranks there, and its limit is %ld; ask for fewer",
                         entry->ranks, config->max_ranks);
    if (jobs >= config->max_jobs)
        return error_set(err,
                         "the account \"%s\" has reached the site's limit of %ld jobs at a time; "
                         "wait for one to end, or cancel one",
                         entry->account, config->max_jobs);
    if (ranks + entry->ranks > config->max_ranks)
        return error_set(err,
                         "the account \"%s\" has %ld ranks there, and %u more would pass the limit "
                         "of %ld; wait for a job to end, or ask for fewer",
                         entry->account, ranks, entry->ranks, config->max_ranks);
    return 0;
}

int quota_add(const struct agent_config *config, const struct quota_entry *entry, struct error *err)
{
    char *folder = quota_account_path(config, entry->account, "");
    DIR *listing = opendir(folder);
    int result = -1;

    if (!listing || (flock(dirfd(listing), LOCK_EX) < 0 && !means_no_locks(errno)))
        error_format(err, "cannot open %s: %m", folder);
    else if (check_limits(config, listing, entry, err) == 0)
        result = write_entry(config, entry, err);
    if (listing)
        closedir(listing);
    free(folder);
    return result;
}

void quota_update(const struct agent_config *config, const struct quota_entry *entry)
{
    struct error ignored; /* the entry then only shows an older state */

    write_entry(config, entry, &ignored);
}

void quota_remove(const struct agent_config *config, const struct quota_entry *entry)
{
    char *path = entry_path(config, entry);

    unlink(path);
    free(path);
}

struct quota_visit {
    const struct agent_config *config;
    const char *registry, *prefix;
    quota_visitor *visit;
    void *context;
};

static void visit_entry(const struct quota_visit *visit, const char *account, const char *name)
{
    char *path = quota_account_path(visit->config, account, name);
    char *job = xstrndup(name, strcspn(name, ","));
    /* Check the socket before reading the file, so that a job that ends meanwhile is not taken for
     * one whose manager died. */
    bool is_alive = local_socket_is_bound(visit->registry, job);
    struct error ignored;
    json_t *json = json_read_file(path, &ignored);
    struct quota_entry entry = quota_entry_from_json(json, account);

    entry.job = job;
    entry.ranks = ranks_in_name(name);
    /* A power cut can leave the file empty. */
    if (json || access(path, F_OK) == 0)
        visit->visit(visit->context, &entry, is_alive);
    json_decref(json);
    free(job);
    free(path);
}

static void visit_account(const struct quota_visit *visit, const char *account)
{
    char *folder = quota_account_path(visit->config, account, "");
    struct strv names = {};

    folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++)
        if (ranks_in_name(names.items[i]) && text_after(names.items[i], visit->prefix))
            visit_entry(visit, account, names.items[i]);
    strv_clear(&names);
    free(folder);
}

int quota_list_accounts(const struct agent_config *config, struct strv *accounts, struct error *err)
{
    char *folder = quota_folder(config);
    int result = 0;

    if (folder_list(folder, accounts) < 0 && errno != ENOENT)
        result = error_set(err, "cannot read %s: %m; run this under the agent's account", folder);
    free(folder);
    return result;
}

int quota_visit(const struct agent_config *config, const char *prefix, quota_visitor *visit,
                void *context, struct error *err)
{
    char *registry = registry_folder(config);
    struct strv accounts = {};
    int result = quota_list_accounts(config, &accounts, err);

    for (size_t i = 0; i < accounts.count; i++)
        visit_account(&(struct quota_visit){config, registry, prefix, visit, context},
                      accounts.items[i]);
    strv_clear(&accounts);
    free(registry);
    return result;
}
