#include "gram/config.h"

#include "common/file.h"
#include "common/ini_file.h"
#include "common/memory.h"
#include "gram/backend/backend.h"
#include "gram/config_keys.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { FILE_LIMIT = 1 << 20, UNFETCHED_FACTOR = 4 };
static const char default_service[] = "jobmanager";

const struct service *agent_config_service(const struct agent_config *config, const char *name)
{
    for (size_t i = 0; i < config->service_count; i++)
        if (strcasecmp(config->services[i].name, name) == 0)
            return &config->services[i];
    return NULL;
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
    config_keys_preset(config, service);
    return service;
}

static int set(struct agent_config *config, const char *section, const char *key, const char *value,
               struct error *err)
{
    size_t length = strlen(default_service);

    if (strcasecmp(section, "site") == 0)
        return config_keys_set(config, NULL, key, value, err);
    if (strncasecmp(section, default_service, length) == 0
        && (!section[length] || section[length] == '-'))
        return config_keys_set(config, open_service(config, section), key, value, err);
    if (strcasecmp(section, "environment") != 0)
        return error_set(err,
                         "\"%s\" must stand under [site], [jobmanager], [jobmanager-NAME] or "
                         "[environment], not [%s]",
                         key, section);
    words_set(&config->environment, key, value);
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

struct search {
    const char *section, *key;
    size_t seen, stop_at;
    const struct error *problem;
};

static int fail_at_setting(void *context, const char *section, const char *key,
                           UNUSED const char *value, struct error *err)
{
    struct search *search = context;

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
    struct search search = {section, key, 0, 0, &problem};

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
    /* Running strangers' jobs on the head node must be a choice. */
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
        return agent_config_blame(config, config->services[i].name, NULL, err);
    }
    return 0;
}

static void add_personal_services(struct agent_config *config)
{
    static const char *const backends[] = {"fork", "slurm"};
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

static struct agent_config *parse(const char *path, const char *text, bool personal,
                                  struct error *err)
{
    struct agent_config *config = xcalloc(1, sizeof *config);

    config->path = xstrdup(path);
    config->text = xstrdup(text);
    config->mapped = !personal && geteuid() == 0;
    config->keep_unfetched = -1;
    config_keys_preset(config, NULL);
    if (personal) {
        replace_text(&config->spool, path_in_state("site"));
        add_personal_services(config);
    }
    if (ini_file_parse(path, text, read_line, config, err) < 0 || complete(config, err) < 0) {
        agent_config_destroy(config);
        return NULL;
    }
    return config;
}

struct agent_config *agent_config_parse(const char *path, const char *text, struct error *err)
{
    return parse(path, text, false, err);
}

static struct agent_config *load(const char *path, bool personal, struct error *err)
{
    char *text = file_read_text(path, FILE_LIMIT, err), *here = getcwd(NULL, 0);
    char *absolute = path_join(here ? here : "/", path);
    struct agent_config *config = text ? parse(absolute, text, personal, err) : NULL;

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
    words_clear(&service->remote_shell);
    free(service->name);
}

void agent_config_destroy(struct agent_config *config)
{
    if (!config)
        return;
    char *texts[] = {config->path,
                     config->text,
                     config->name,
                     config->listen_host,
                     config->certificate,
                     config->key,
                     config->trust,
                     config->gridmap,
                     config->spool,
                     config->workdir,
                     config->service_account,
                     config->lan_address};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    for (size_t i = 0; i < config->service_count; i++)
        clear_service(&config->services[i]);
    free(config->services);
    words_clear(&config->environment);
    free(config);
}
