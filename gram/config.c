#include "gram/config.h"

#include "common/io/channel.h"
#include "common/util/file.h"
#include "common/util/ini_file.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gram/backend/backend.h"
#include "proxy/gridmap.h"
#include "rsl/contact.h"

#include <ctype.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_LIMIT = 1 << 20, UNFETCHED_FACTOR = 4 };
static constexpr uint64_t HOME_CACHE_SIZE = UINT64_C(2) << 30;
static const char default_service[] = "jobmanager";

enum { SLOTS_MAX = 1 << 16, LIMIT_MAX = 1 << 24, REQUEST_MIN = 16 << 10 };

/* `owner` is the configuration or a service, and `field` the member that the key sets. */
struct setting {
    const struct agent_config *config;
    void *owner, *field;
    const char *value;
};

struct config_key {
    const char *name;
    int (*read)(const struct setting *setting, struct error *err);
    size_t offset;
    const char *preset; /* nullptr if there is none, or it is not a constant */
};

static int read_text(const struct setting *setting, struct error *)
{
    replace_text(setting->field, xstrdup(setting->value));
    return 0;
}

static int read_path(const struct setting *setting, struct error *)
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

static int read_rate(const struct setting *setting, struct error *err)
{
    return rate_parse(setting->value, setting->field, err);
}

static int read_ports(const struct setting *setting, struct error *err)
{
    return port_range_parse(setting->value, &(struct port_range){}, err) < 0
               ? -1
               : read_text(setting, err);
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
    const char *value = setting->value, *bracket = value[0] == '[' ? strchr(value, ']') : nullptr;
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
                 host_end == host ? nullptr : xstrndup(host, (size_t)(host_end - host)));
    return 0;
}

static int read_backend(const struct setting *setting, struct error *err)
{
    struct service *service = setting->owner;

    return (service->backend = backend_find(setting->value, err)) ? 0 : -1;
}

static int read_command(const struct setting *setting, struct error *)
{
    strv_clear(setting->field);
    strv_split(setting->field, setting->value, " \t");
    return 0;
}

/* A repeated "nodes" line adds to the list, so a long one can be split. */
static int read_nodes(const struct setting *setting, struct error *err)
{
    struct service *service = setting->owner;
    struct strv entries = {};
    int result = 0;

    strv_split(&entries, setting->value, " \t,");
    for (size_t i = 0; i < entries.count && result == 0; i++) {
        const char *entry = entries.items[i], *colon = strrchr(entry, ':');
        struct service_node *node = ARRAY_APPEND(service->nodes, service->node_count);
        *node =
            (struct service_node){xstrndup(entry, colon ? (size_t)(colon - entry) : SIZE_MAX), 1};
        if (!node->name[0]
            || (colon && number_parse(colon + 1, 1, SLOTS_MAX, &node->slots, err) < 0))
            result = error_set(err, "\"%s\" is not NODE or NODE:SLOTS", entry);
    }
    strv_clear(&entries);
    return result;
}

#define SITE(member) offsetof(struct agent_config, member)
static const struct config_key site_keys[] = {
    {"name", read_text, SITE(name), nullptr},
    {"listen", read_listen, 0, "2119"},
    {"certificate", read_path, SITE(certificate), "/etc/grid-security/hostcert.pem"},
    {"key", read_path, SITE(key), "/etc/grid-security/hostkey.pem"},
    {"trust", read_path, SITE(trust), "/etc/grid-security/certificates"},
    {"gridmap", read_path, SITE(gridmap), GRIDMAP_DEFAULT_PATH},
    {"spool", read_path, SITE(spool), "/var/lib/gridrun"},
    {"workdir", read_workdir, SITE(workdir), "~/gridrun"},
    {"keep", read_time, SITE(keep), "14d"},
    {"keep_unfetched", read_time, SITE(keep_unfetched), nullptr},
    {"cache_size", read_size, SITE(cache_size), "10G"},
    {"accounts", read_accounts, SITE(mapped), nullptr},
    {"min_uid", read_min_uid, SITE(min_uid), "1000"},
    {"service_account", read_text, SITE(service_account), "gridrun"},
    {"lan_address", read_text, SITE(lan_address), nullptr},
    {"ports", read_ports, SITE(ports), nullptr},
    {"rate", read_rate, SITE(rate), nullptr},
    {"delegation_key", read_key_type, SITE(rsa_delegation), "p-256"},
    {"max_strangers", read_limit, SITE(max_strangers), "512"},
    {"handshake_timeout", read_timeout, SITE(handshake_timeout), "20s"},
    {"max_request", read_request_size, SITE(max_request), "4M"},
    {"max_connections", read_limit, SITE(max_connections), "2000"},
    {"max_jobs", read_limit, SITE(max_jobs), "1000"},
    {"max_ranks", read_limit, SITE(max_ranks), "65536"},
    {},
};

#define SERVICE(member) offsetof(struct service, member)
static const struct config_key service_keys[] = {
    {"backend", read_backend, 0, nullptr},
    {"nodes", read_nodes, 0, nullptr},
    {"remote_shell", read_command, SERVICE(remote_shell), "ssh"},
    {"keep_open", read_time, SERVICE(keep_open), "10m"},
    {"max_idle", read_time, SERVICE(max_idle), nullptr},
    {},
};

static int apply(struct agent_config *config, struct service *service, const struct config_key *key,
                 const char *value, struct error *err)
{
    void *owner = service ? (void *)service : config;

    if (!*value)
        return error_set(err, "%s has no value; give it one, or remove the line", key->name);
    if (key->read(&(struct setting){config, owner, (char *)owner + key->offset, value}, err) < 0)
        return error_prefix(err, "%s", key->name);
    return 0;
}

/* preset_keys() and set_key() act on `service`, or on the [site] section if that is nullptr. */
static void preset_keys(struct agent_config *config, struct service *service)
{
    struct error impossible;

    for (const struct config_key *key = service ? service_keys : site_keys; key->name; key++)
        if (key->preset)
            apply(config, service, key, key->preset, &impossible);
}

static int set_key(struct agent_config *config, struct service *service, const char *name,
                   const char *value, struct error *err)
{
    const struct config_key *keys = service ? service_keys : site_keys;

    for (const struct config_key *key = keys; key->name; key++)
        if (strcasecmp(key->name, name) == 0)
            return apply(config, service, key, value, err);
    error_format(err, "\"%s\" is not a key of this section, which has %s", name, keys->name);
    while ((++keys)->name)
        error_format(err, "%s, %s", err->text, keys->name);
    return -1;
}

const struct service *agent_config_service(const struct agent_config *config, const char *name)
{
    for (size_t i = 0; i < config->service_count; i++)
        if (strcasecmp(config->services[i].name, name) == 0)
            return &config->services[i];
    return nullptr;
}

static struct service *open_service(struct agent_config *config, const char *name)
{
    struct service *service = (struct service *)agent_config_service(config, name);

    if (service)
        return service;
    service = ARRAY_APPEND(config->services, config->service_count);
    service->name = xstrdup(name);
    for (char *at = service->name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    preset_keys(config, service);
    return service;
}

static int set(struct agent_config *config, const char *section, const char *key, const char *value,
               struct error *err)
{
    size_t length = strlen(default_service);

    if (strcasecmp(section, "site") == 0)
        return set_key(config, nullptr, key, value, err);
    if (strncasecmp(section, default_service, length) == 0
        && (!section[length] || section[length] == '-'))
        return set_key(config, open_service(config, section), key, value, err);
    if (strcasecmp(section, "environment") != 0)
        return error_set(err,
                         "\"%s\" must stand under [site], [jobmanager], [jobmanager-NAME] or "
                         "[environment], not [%s]",
                         key, section);
    strv_set(&config->environment, key, value);
    return 0;
}

static int read_line(void *context, const char *section, const char *key, const char *value,
                     struct error *err)
{
    char *bare = ini_file_bare_value(value);
    int result = set(context, section, key, bare, err);

    free(bare);
    return result;
}

struct key_search {
    const char *section, *key;
    size_t seen, stop_at;
    const struct error *problem;
};

static int fail_at_setting(void *context, const char *section, const char *key, const char *,
                           struct error *err)
{
    struct key_search *search = context;

    if (strcasecmp(section, search->section) != 0
        || (search->key && strcasecmp(key, search->key) != 0) || ++search->seen != search->stop_at)
        return 0;
    *err = *search->problem;
    return -1;
}

/* The parser names the line at which its handler fails. A key's last line is the one in force. */
int agent_config_blame(const struct agent_config *config, const char *section, const char *key,
                       struct error *err)
{
    const struct error problem = *err;
    struct key_search search = {section, key, 0, 0, &problem};

    ini_file_parse(config->path, config->text, fail_at_setting, &search, err);
    if (!search.seen)
        return error_prefix(err, "%s", config->path);
    search.stop_at = key ? search.seen : 1;
    search.seen = 0;
    ini_file_parse(config->path, config->text, fail_at_setting, &search, err);
    return -1;
}

static int complete_service(const struct agent_config *config, struct service *service,
                            struct error *err)
{
    /* Other people's jobs run on the head node only if the administrator asks for it. */
    if (!service->backend && config->mapped)
        return error_set(err, "it names no backend; with accounts = mapped, say where jobs run, as "
                              "in \"backend = ssh\"");
    if (!service->backend)
        service->backend = backend_find("fork", err);
    if (service->backend->allocator == ALLOCATOR_NODE_LIST && !service->node_count)
        return error_set(err, "backend = %s needs nodes; add \"nodes = n01:16 n02:16\"",
                         service->backend->name);
    return 0;
}

static int complete(struct agent_config *config, struct error *err)
{
    char host[HOST_NAME_MAX + 1] = "";

    if (!config->name && gethostname(host, sizeof host) == 0)
        config->name = xstrdup(host);
    if (!config->service_count)
        open_service(config, default_service);
    if (config->keep_unfetched < 0)
        config->keep_unfetched = UNFETCHED_FACTOR * config->keep;
    for (size_t i = 0; i < config->service_count; i++) {
        if (complete_service(config, &config->services[i], err) == 0)
            continue;
        error_prefix(err, "[%s]", config->services[i].name);
        return agent_config_blame(config, config->services[i].name, nullptr, err);
    }
    return 0;
}

static void add_personal_services(struct agent_config *config)
{
    static const char *const backends[] = {"fork", "slurm", "sge", "pbs"};
    struct error ignored;

    open_service(config, default_service);
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        char *name = xasprintf("%s-%s", default_service, backends[i]);
        struct service *service = open_service(config, name);
        if (!service->backend)
            service->backend = backend_find(backends[i], &ignored);
        free(name);
    }
}

/* Homes are small, so the bulk goes to the user's own scratch folder, where the site names one. */
static void spare_home(struct agent_config *config)
{
    const char *scratch = getenv("SCRATCH");
    struct stat status;

    if (!scratch || scratch[0] != '/' || stat(scratch, &status) < 0 || !S_ISDIR(status.st_mode)
        || status.st_uid != geteuid() || access(scratch, W_OK) < 0) {
        config->cache_size = HOME_CACHE_SIZE;
        return;
    }
    replace_text(&config->workdir, path_join(scratch, "gridrun"));
    config->cache = path_join(scratch, "gridrun/.cache");
}

static struct agent_config *parse(const char *path, const char *text, bool personal,
                                  struct error *err)
{
    struct agent_config *config = xcalloc(1, sizeof *config);

    config->path = xstrdup(path);
    config->text = xstrdup(text);
    config->mapped = !personal && geteuid() == 0;
    config->keep_unfetched = -1;
    preset_keys(config, nullptr);
    if (personal) {
        replace_text(&config->spool, path_in_state("site"));
        spare_home(config);
        add_personal_services(config);
    }
    if (ini_file_parse(path, text, read_line, config, err) < 0 || complete(config, err) < 0) {
        agent_config_destroy(config);
        return nullptr;
    }
    return config;
}

struct agent_config *agent_config_parse(const char *path, const char *text, struct error *err)
{
    return parse(path, text, false, err);
}

static struct agent_config *load(const char *path, bool personal, struct error *err)
{
    char *text = file_read_text(path, FILE_LIMIT, err), *here = getcwd(nullptr, 0);
    char *absolute = path_join(here ? here : "/", path);
    struct agent_config *config = text ? parse(absolute, text, personal, err) : nullptr;

    free(absolute);
    free(here);
    free(text);
    return config;
}

struct agent_config *agent_config_load(const char *path, struct error *err)
{
    return load(path, false, err);
}

struct agent_config *agent_config_load_personal(const char *path, struct error *err)
{
    char *usual = path_in_config("agent.conf");
    struct agent_config *config = path || access(usual, F_OK) == 0
                                      ? load(path ? path : usual, true, err)
                                      : parse(usual, "", true, err);

    free(usual);
    return config;
}

static void clear_service(struct service *service)
{
    for (size_t i = 0; i < service->node_count; i++)
        free(service->nodes[i].name);
    free(service->nodes);
    strv_clear(&service->remote_shell);
    free(service->name);
}

void agent_config_destroy(struct agent_config *config)
{
    if (!config)
        return;
    char *texts[] = {config->path,        config->text,        config->name,
                     config->listen_host, config->certificate, config->key,
                     config->trust,       config->gridmap,     config->spool,
                     config->workdir,     config->cache,       config->service_account,
                     config->ports,       config->lan_address};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    for (size_t i = 0; i < config->service_count; i++)
        clear_service(&config->services[i]);
    free(config->services);
    strv_clear(&config->environment);
    free(config);
}
