#include "rsl/location.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "rsl/template.h"
#include "rsl/variables.h"

#include <string.h>
#include <unistd.h>

#define SUBMIT_HOST TEMPLATE_OF(VARIABLE_SUBMIT_HOST)

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

bool location_is_url(const char *text)
{
    size_t length = strcspn(text, ":/$");

    return length > 0 && starts_with(text + length, "://");
}

const char *location_file_url_path(const char *text)
{
    if (!starts_with(text, "file:"))
        return nullptr;
    text += strlen("file:");
    if (!starts_with(text, "//"))
        return text[0] == '/' ? text : nullptr;
    text += strlen("//");
    if (starts_with(text, "localhost/"))
        return text + strlen("localhost");
    bool names_no_host = text[0] == '/' || starts_with(text, "./") || starts_with(text, "../")
                         || starts_with(text, "$(");
    return names_no_host ? text : nullptr;
}

/* Step over slashes, and over parts that are ".". */
static const char *next_part(const char *path)
{
    while (path[0] == '/' || (path[0] == '.' && strchr("/", path[1])))
        path++;
    return path;
}

const char *location_below(const char *path, const char *top)
{
    if ((path[0] == '/') != (top[0] == '/'))
        return nullptr;
    for (path = next_part(path); *(top = next_part(top)); path = next_part(path)) {
        size_t length = strcspn(top, "/");
        if (strncmp(path, top, length) != 0 || !strchr("/", path[length]))
            return nullptr;
        path += length;
        top += length;
    }
    return !*path || path_stays_inside(path) ? path : nullptr;
}

int location_check_option(const char *option, struct error *err)
{
    /* These tune ARC's transfers and its cache, or ask for what gridrun does anyway. */
    static const char *const harmless[] = {
        "cache=",      "threads=",     "blocksize=",      "readonly=",
        "secure=",     "tcpnodelay=",  "httpgetpartial=", "overwrite=yes",
        "checksum=no", "preserve=yes", "exec=no",         "failureallowed=no"};

    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (starts_with(option, harmless[i]))
            return 0;
    return error_set(err, "the file's option \"%.100s\" is not supported; %s", option,
                     starts_with(option, "exec=") ? "list the file in executables" : "remove it");
}

/* ARC writes options after the host, as in http://host;cache=no/file. Returns the URL without them,
 * to free; or nullptr with `err` set. */
static char *drop_options(const char *url, struct error *err)
{
    const char *host = strstr(url, "://") + strlen("://"), *path = host + strcspn(host, "/?#");
    const char *user_end = memrchr(host, '@', (size_t)(path - host));

    host = user_end ? user_end : host;
    const char *host_end = host + strcspn(host, ";/?#");
    char *list = xstrndup(host_end, (size_t)(path - host_end));
    struct strv options = {};
    int result = 0;

    strv_split(&options, list, ";");
    for (size_t i = 0; result == 0 && i < options.count; i++)
        result = location_check_option(options.items[i], err);
    strv_clear(&options);
    free(list);
    return result < 0 ? nullptr : xasprintf("%.*s%s", (int)(host_end - url), url, path);
}

bool location_starts_at_home(const char *path)
{
    return path[0] == '~' && (!path[1] || path[1] == '/');
}

char *location_quote_site_path(const char *path)
{
    bool at_home = location_starts_at_home(path);
    char *rest = template_quote(path + at_home);
    char *template = xasprintf("%s%s", at_home ? TEMPLATE_OF("HOME") : "", rest);

    free(rest);
    return template;
}

int location_on_submit_host(const char *path, struct location *location, struct error *err)
{
    const char *home = getenv("HOME");

    if (location_starts_at_home(path)) {
        if (!home || home[0] != '/')
            return error_set(err, "cannot find %s, since HOME is not set; write the path out",
                             path);
        *location = (struct location){PLACE_SUBMIT, xasprintf("%s%s", home, path + 1)};
        return 0;
    }
    char *folder = path[0] == '/' ? nullptr : getcwd(nullptr, 0);
    if (path[0] != '/' && !folder)
        return error_set(err, "cannot find %s, for want of a current folder: %m", path);
    while (starts_with(path, "./") && path[2] && path[2] != '/')
        path += 2;
    *location = (struct location){PLACE_SUBMIT, path_join(folder, path)};
    free(folder);
    return 0;
}

static int parse_submit_path(const char *template, struct location *location, struct error *err)
{
    size_t length;
    const char *variable = template_find_variable(template, &length);

    if (variable)
        return error_set(err,
                         "%.*s cannot be part of a path on the submit host; write that part out",
                         (int)length + 3, variable);
    if (template[0] != '/')
        return error_set(err, "an absolute path must follow " SUBMIT_HOST
                              "; for a relative one write $(HERE)/path");
    /* As in Globus, a path that starts with "/./" is taken from the current folder. */
    template += starts_with(template, "/./");
    char *path = template_unquote(template, strlen(template));
    int result = location_on_submit_host(path, location, err);
    free(path);
    return result;
}

int location_check_site_text(const char *template, struct error *err)
{
    if (!template_uses(template, VARIABLE_SUBMIT_HOST))
        return 0;
    return error_set(err, "$(HERE) and " SUBMIT_HOST " name the submit host, which a running job "
                          "cannot reach; copy the file with file_stage_in and name the copy");
}

int location_parse(const char *template, struct location *location, struct error *err)
{
    if (starts_with(template, SUBMIT_HOST))
        return parse_submit_path(template + strlen(SUBMIT_HOST), location, err);
    if (location_check_site_text(template, err) < 0)
        return -1;
    if (starts_with(template, "https://") || starts_with(template, "http://")
        || starts_with(template, "ftp://")) {
        *location = (struct location){PLACE_URL, drop_options(template, err)};
        return location->path ? 0 : -1;
    }
    if (location_file_url_path(template))
        template = location_file_url_path(template);
    else if (location_is_url(template))
        return error_set(err,
                         "gridrun cannot use \"%.100s\"; name a path, or an https, http or "
                         "ftp URL",
                         template);
    if (!*template)
        return error_set(err, "the path is empty; name a file");
    *location = (struct location){PLACE_SITE, xstrdup(template)};
    return 0;
}

char *location_template(const struct location *location)
{
    if (location->place != PLACE_SUBMIT)
        return xstrdup(location->path);
    char *path = template_quote(location->path);
    /* A second slash keeps "/./" from meaning the current folder. */
    char *template = xasprintf(SUBMIT_HOST "%s%s", starts_with(path, "/./") ? "/" : "", path);
    free(path);
    return template;
}

int location_check_program(const char *path, struct error *err)
{
    const char *name = basename(path);

    if (*name && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
        return 0;
    return error_set(err, "\"%.200s\" is a folder; name the program to run", path);
}

int location_check_pattern(const char *pattern, struct error *err)
{
    for (const char *at = pattern; (at = strchr(at, '%')); at += 2)
        if (!at[1] || !strchr("sj%", at[1]))
            return error_set(err,
                             "\"%.2s\" means nothing; write %%s for the site, %%j for the job "
                             "or %%%% for a percent sign",
                             at);
    return 0;
}

char *location_split_match(const char *path, char **folder)
{
    const char *start = strpbrk(path, "*?[");
    struct strv names = {};

    if (!start)
        return nullptr;
    while (start > path && start[-1] != '/')
        start--;
    size_t length = (size_t)(start - path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    *folder = length ? xstrndup(path, length) : xstrdup(".");
    strv_split(&names, start, "/");
    char *match = xstrdup(names.items[0]);
    for (size_t i = 1; i < names.count; i++)
        if (strcmp(names.items[i], ".") != 0)
            replace_text(&match, path_join(match, names.items[i]));
    strv_clear(&names);
    return match;
}

int location_check_match(const char *match, struct error *err)
{
    if (path_stays_inside(match))
        return 0;
    return error_set(
        err,
        "the pattern \"%.200s\" leads out of its folder; put any \"..\" before the first wildcard",
        match);
}
