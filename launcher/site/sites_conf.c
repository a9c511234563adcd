#include "launcher/site/sites_conf.h"

#include "common/util/file.h"
#include "common/util/ini_file.h"
#include "common/util/memory.h"
#include "common/util/units.h"

#include <errno.h>
#include <string.h>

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
        {"setup", &defaults->setup},     {"queue", &defaults->queue},
        {"project", &defaults->project}, {"workdir", &defaults->workdir},
        {"rate", &defaults->rate},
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
        return error_set(err,
                         "\"%s\" is not one of contact, ssh, agent, install, setup, queue, "
                         "project, workdir and rate",
                         key);
    if (!*value)
        return error_set(err, "%s has no value; give it one, or remove the line", key);
    if (*field && field != &section->defaults.setup)
        return error_set(err, "[%s] gives %s twice; keep one", name, key);
    /* The setup is a script, with its own quotes and comments. */
    bool is_shell_text = field == &section->defaults.setup;
    char *before = (char *)*field;
    *field = before          ? xasprintf("%s\n%s", before, value)
             : is_shell_text ? xstrdup(value)
                             : ini_file_bare_value(value);
    free(before);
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
    fill_in(&subjob->setup, defaults->setup);
    fill_in(&subjob->resources.queue, defaults->queue);
    fill_in(&subjob->resources.project, defaults->project);
}
