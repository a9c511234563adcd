#include "launcher/site/sites_conf.h"

#include "common/util/file.h"
#include "common/util/ini_file.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "rsl/limit.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum { FILE_LIMIT = 1 << 20 };

struct section {
    char *name;
    struct site_defaults defaults;
    struct contact contact;
};

static struct section *sections;
static size_t section_count;

static struct section *find_section(const char *name)
{
    for (size_t i = 0; i < section_count; i++)
        if (strcasecmp(sections[i].name, name) == 0)
            return &sections[i];
    return nullptr;
}

static const char **find_key(struct site_defaults *defaults, const char *key)
{
    const struct {
        const char *name, **value;
    } keys[] = {
        {"contact", &defaults->contact}, {"ssh", &defaults->ssh},
        {"agent", &defaults->agent},     {"install", &defaults->install},
        {"address", &defaults->address}, {"setup", &defaults->setup},
        {"queue", &defaults->queue},     {"project", &defaults->project},
        {"workdir", &defaults->workdir}, {"rate", &defaults->rate},
        {"ports", &defaults->ports},     {"walltime", &defaults->walltime},
        {"nodes", &defaults->nodes},     {"scheduler_arg", &defaults->scheduler_arg},
    };

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcasecmp(keys[i].name, key) == 0)
            return keys[i].value;
    return nullptr;
}

static int read_setting(void *, const char *name, const char *key, const char *value,
                        struct error *err)
{
    struct section *section = find_section(name);

    if (contact_check(name, err) < 0)
        return error_set(err, "\"%s\" must stand under a site's name of one word, such as [dept]",
                         key);
    if (!section) {
        section = ARRAY_APPEND(sections, section_count);
        section->name = xstrdup(name);
    }
    const char **field = find_key(&section->defaults, key);
    if (!field)
        return error_set(
            err,
            "\"%s\" is not one of contact, ssh, agent, install, setup, queue, "
            "project, walltime, nodes, scheduler_arg, workdir, address, ports and rate",
            key);
    if (!*value)
        return error_set(err, "%s has no value; give it one, or remove the line", key);
    if (*field && field != &section->defaults.setup && field != &section->defaults.scheduler_arg)
        return error_set(err, "[%s] gives %s twice; keep one", name, key);
    /* The setup is a script, with its own quotes and comments. */
    bool is_shell_text = field == &section->defaults.setup;
    char *before = (char *)*field,
         *line = is_shell_text ? xstrdup(value) : ini_file_bare_value(value);
    *field = before ? xasprintf("%s\n%s", before, line) : xstrdup(line);
    free(line);
    free(before);
    if (field == &section->defaults.ports)
        return port_range_parse(*field, &(struct port_range){}, err);
    if (field == &section->defaults.walltime)
        return limit_parse_time(*field, 1, &section->defaults.wall_seconds, err);
    if (field == &section->defaults.nodes)
        return number_parse(*field, 1, JOB_MAX_RANKS, &section->defaults.node_count, err);
    if (field == &section->defaults.rate)
        return rate_parse(*field, &section->defaults.bytes_per_second, err);
    return field == &section->defaults.contact ? contact_parse(*field, &section->contact, err) : 0;
}

static int load(struct error *err)
{
    char *path = path_in_config("sites.conf");
    char *text = file_read_text(path, FILE_LIMIT, err);
    int result = text              ? ini_file_parse(path, text, read_setting, nullptr, err)
                 : errno == ENOENT ? 0
                                   : -1;

    /* A section with no contact is named after its site. */
    for (size_t i = 0; result == 0 && i < section_count; i++)
        if (!sections[i].contact.host)
            result = contact_parse(sections[i].name, &sections[i].contact, err);
    free(text);
    free(path);
    return result;
}

int sites_conf_resolve(const char *name, struct contact *contact, struct site_defaults *defaults,
                       struct error *err)
{
    static bool loaded;

    *defaults = (struct site_defaults){};
    if (contact_is_here(name))
        return contact_parse(name, contact, err);
    errno = 0;
    if (!loaded && load(err) < 0)
        return -1;
    loaded = true;
    const struct section *section = find_section(name);
    if (contact_parse(section && section->defaults.contact ? section->defaults.contact : name,
                      contact, err)
        < 0)
        return -1;
    for (size_t i = 0; !section && i < section_count; i++)
        if (contact_same_site(&sections[i].contact, contact))
            section = &sections[i];
    if (section)
        *defaults = section->defaults;
    return 0;
}

static void fill_in(char **field, const char *value)
{
    if (!*field)
        *field = xstrdup(value);
}

long sites_conf_find_route(const char *name, bool is_local, struct site_route **routes,
                           size_t *count, struct site_defaults *defaults, struct error *err)
{
    struct contact contact;

    *defaults = (struct site_defaults){};
    if ((is_local ? contact_parse(name, &contact, err)
                  : sites_conf_resolve(name, &contact, defaults, err))
        < 0)
        return -1;
    for (size_t site = 0; site < *count; site++) {
        if (contact_same_site(&(*routes)[site].contact, &contact)) {
            contact_clear(&contact);
            return (long)site;
        }
    }
    *ARRAY_APPEND(*routes, *count) = (struct site_route){.contact = contact, .defaults = *defaults};
    return (long)*count - 1;
}

void sites_conf_apply(const struct site_defaults *defaults, struct subjob *subjob)
{
    struct resources *asked = &subjob->resources;

    fill_in(&subjob->setup, defaults->setup);
    fill_in(&subjob->resources.queue, defaults->queue);
    fill_in(&subjob->resources.project, defaults->project);
    if (!asked->wall_time)
        asked->wall_time = defaults->wall_seconds;
    if (!asked->node_count && !asked->ranks_per_node)
        asked->node_count = MIN(defaults->node_count, subjob->count);
    if (!asked->scheduler_arguments.count && defaults->scheduler_arg)
        strv_split(&asked->scheduler_arguments, defaults->scheduler_arg, "\n");
}
