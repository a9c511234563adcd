#include "gram/config_keys.h"

#include "common/channel.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/units.h"
#include "gram/backend/backend.h"
#include "proxy/gridmap.h"
#include "rsl/contact.h"

#include <stdint.h>
#include <string.h>

enum { SLOTS_MAX = 1 << 16, LIMIT_MAX = 1 << 24, REQUEST_MIN = 16 << 10 };

/* `owner` is the configuration or a service, and `field` the member that the key sets. */
struct setting {
    const struct agent_config *config;
    void *owner, *field;
    const char *value;
};

struct key {
    const char *name;
    int (*read)(const struct setting *setting, struct error *err);
    size_t offset;
    const char *preset; /* NULL if there is none, or it is not a constant */
};

static int read_text(const struct setting *setting, UNUSED struct error *err)
{
    replace_text(setting->field, xstrdup(setting->value));
    return 0;
}

static int read_path(const struct setting *setting, UNUSED struct error *err)
{
    char *folder = path_parent(setting->config->path);

    replace_text(setting->field, path_join(folder, setting->value));
    free(folder);
    return 0;
}

static int read_workdir(const struct setting *setting, struct error *err)
{
    const char *value = setting->value;

    if (value[0] != '~')
        return read_path(setting, err);
    if (value[1] && value[1] != '/')
        return error_set(err, "only \"~/\" is understood, as the home of the job's account");
    return read_text(setting, err);
}

static int read_time(const struct setting *setting, struct error *err)
{
    return duration_parse(setting->value, setting->field, err);
}

static int read_timeout(const struct setting *setting, struct error *err)
{
    if (read_time(setting, err) < 0)
        return -1;
    return *(double *)setting->field >= 1 ? 0 : error_set(err, "it must be at least 1 second");
}

static int read_limit(const struct setting *setting, struct error *err)
{
    return number_parse(setting->value, 1, LIMIT_MAX, setting->field, err);
}

static int read_min_uid(const struct setting *setting, struct error *err)
{
    long *uid = setting->field;

    if (number_parse(setting->value, 0, INT32_MAX, uid, err) < 0)
        return -1;
    return *uid ? 0 : error_set(err, "jobs never run as root; give the lowest id of a person");
}

static int read_size(const struct setting *setting, struct error *err)
{
    return size_parse(setting->value, 1, setting->field, err);
}

static int read_request_size(const struct setting *setting, struct error *err)
{
    uint64_t *size = setting->field;

    if (size_parse(setting->value, 1, size, err) < 0)
        return -1;
    if (*size < REQUEST_MIN || *size > CHANNEL_EXPECT_MAX)
        return error_set(err, "it must be from %s to %s", size_format(REQUEST_MIN).text,
                         size_format(CHANNEL_EXPECT_MAX).text);
    return 0;
}

static int read_choice(const struct setting *setting, const char *yes, const char *no,
                       struct error *err)
{
    if (strcasecmp(setting->value, yes) != 0 && strcasecmp(setting->value, no) != 0)
        return error_set(err, "\"%s\" is neither %s nor %s", setting->value, yes, no);
    *(bool *)setting->field = strcasecmp(setting->value, yes) == 0;
    return 0;
}

static int read_accounts(const struct setting *setting, struct error *err)
{
    return read_choice(setting, "mapped", "self", err);
}

static int read_key_type(const struct setting *setting, struct error *err)
{
    return read_choice(setting, "rsa", "p-256", err);
}

/* ADDRESS:PORT, [IPV6]:PORT, or either part alone. */
static int read_listen(const struct setting *setting, struct error *err)
{
    struct agent_config *config = setting->owner;
    const char *value = setting->value, *bracket = value[0] == '[' ? strchr(value, ']') : NULL;
    const char *host = bracket ? value + 1 : value;
    const char *host_end = bracket ? bracket : strchrnul(value, ':');
    const char *port = bracket ? bracket + 1 : host_end;
    long number = CONTACT_DEFAULT_PORT;

    if (!value[strspn(value, "0123456789")])
        port = host_end = value;
    if (*port && number_parse(port + (*port == ':'), 0, UINT16_MAX, &number, err) < 0)
        return error_set(err, "\"%s\" is not an address and port; write 0.0.0.0:2119 or [::]:2119",
                         value);
    config->port = (int)number;
    replace_text(&config->listen_host,
                 host_end == host ? NULL : xstrndup(host, (size_t)(host_end - host)));
    return 0;
}

static int read_backend(const struct setting *setting, struct error *err)
{
    struct service *service = setting->owner;

    return (service->backend = backend_find(setting->value, err)) ? 0 : -1;
}

static int read_command(const struct setting *setting, UNUSED struct error *err)
{
    words_clear(setting->field);
    words_split(setting->field, setting->value, " \t");
    return 0;
}

/* A repeated "nodes" line adds to the list, so a long one can be split. */
static int read_nodes(const struct setting *setting, struct error *err)
{
    struct service *service = setting->owner;
    struct words entries = {0};
    int result = 0;

    words_split(&entries, setting->value, " \t,");
    for (size_t i = 0; i < entries.count && result == 0; i++) {
        const char *entry = entries.items[i], *colon = strrchr(entry, ':');
        struct service_node *node = ARRAY_APPEND(service->nodes, service->node_count);
        *node =
            (struct service_node){xstrndup(entry, colon ? (size_t)(colon - entry) : SIZE_MAX), 1};
        if (!node->name[0]
            || (colon && number_parse(colon + 1, 1, SLOTS_MAX, &node->slots, err) < 0))
            result = error_set(err, "\"%s\" is not NODE or NODE:SLOTS", entry);
    }
    words_clear(&entries);
    return result;
}

#define SITE(member) offsetof(struct agent_config, member)
static const struct key site_keys[] = {
    {"name", read_text, SITE(name), NULL},
    {"listen", read_listen, 0, "2119"},
    {"certificate", read_path, SITE(certificate), "/etc/grid-security/hostcert.pem"},
    {"key", read_path, SITE(key), "/etc/grid-security/hostkey.pem"},
    {"trust", read_path, SITE(trust), "/etc/grid-security/certificates"},
    {"gridmap", read_path, SITE(gridmap), GRIDMAP_DEFAULT_PATH},
    {"spool", read_path, SITE(spool), "/var/lib/gridrun"},
    {"workdir", read_workdir, SITE(workdir), "~/gridrun"},
    {"keep", read_time, SITE(keep), "14d"},
    {"keep_unfetched", read_time, SITE(keep_unfetched), NULL},
    {"cache_size", read_size, SITE(cache_size), "10G"},
    {"accounts", read_accounts, SITE(mapped), NULL},
    {"min_uid", read_min_uid, SITE(min_uid), "1000"},
    {"service_account", read_text, SITE(service_account), "gridrun"},
    {"lan_address", read_text, SITE(lan_address), NULL},
    {"delegation_key", read_key_type, SITE(rsa_delegation), "p-256"},
    {"max_strangers", read_limit, SITE(max_strangers), "512"},
    {"handshake_timeout", read_timeout, SITE(handshake_timeout), "20s"},
    {"max_request", read_request_size, SITE(max_request), "4M"},
    {"max_connections", read_limit, SITE(max_connections), "2000"},
    {"max_jobs", read_limit, SITE(max_jobs), "1000"},
    {"max_ranks", read_limit, SITE(max_ranks), "65536"},
    {0},
};

#define SERVICE(member) offsetof(struct service, member)
static const struct key service_keys[] = {
    {"backend", read_backend, 0, NULL},
    {"nodes", read_nodes, 0, NULL},
    {"remote_shell", read_command, SERVICE(remote_shell), "ssh"},
    {"keep_open", read_time, SERVICE(keep_open), "10m"},
    {"max_idle", read_time, SERVICE(max_idle), "1h"},
    {0},
};

static int apply(struct agent_config *config, struct service *service, const struct key *key,
                 const char *value, struct error *err)
{
    void *owner = service ? (void *)service : config;

    if (!*value)
        return error_set(err, "%s has no value; give it one, or remove the line", key->name);
    if (key->read(&(struct setting){config, owner, (char *)owner + key->offset, value}, err) < 0)
        return error_prefix(err, "%s", key->name);
    return 0;
}

void config_keys_preset(struct agent_config *config, struct service *service)
{
    struct error impossible;

    for (const struct key *key = service ? service_keys : site_keys; key->name; key++)
        if (key->preset)
            apply(config, service, key, key->preset, &impossible);
}

int config_keys_set(struct agent_config *config, struct service *service, const char *name,
                    const char *value, struct error *err)
{
    const struct key *keys = service ? service_keys : site_keys;

    for (const struct key *key = keys; key->name; key++)
        if (strcasecmp(key->name, name) == 0)
            return apply(config, service, key, value, err);
    error_format(err, "\"%s\" is not a key of this section, which has %s", name, keys->name);
    while ((++keys)->name)
        error_format(err, "%s, %s", err->text, keys->name);
    return -1;
}
