#include "proxy/places.h"

#include "common/util/memory.h"

#include <pwd.h>
#include <unistd.h>

const char *place_from_environment(const char *variable)
{
    const char *value = getenv(variable);

    return value && *value ? value : nullptr;
}

char *place_of_default_proxy(void)
{
    return xasprintf("/tmp/x509up_u%u", (unsigned)getuid());
}

char *place_of_proxy(void)
{
    const char *named = place_from_environment("X509_USER_PROXY");

    return named ? xstrdup(named) : place_of_default_proxy();
}

char *place_in_globus_folder(const char *name)
{
    const struct passwd *account = getpwuid(getuid());

    return xasprintf("%s/.globus/%s", account ? account->pw_dir : "", name);
}

/* Takes `path`. */
static char *if_it_exists(char *path)
{
    if (access(path, F_OK) == 0)
        return path;
    free(path);
    return nullptr;
}

char *place_of_trust(void)
{
    const char *globus = place_from_environment("GLOBUS_LOCATION");
    char *found = xstrdup(place_from_environment("X509_CERT_DIR"));

    if (!found)
        found = if_it_exists(place_in_globus_folder("certificates"));
    if (!found)
        found = if_it_exists(xstrdup("/etc/grid-security/certificates"));
    if (!found && globus)
        found = if_it_exists(xasprintf("%s/share/certificates", globus));
    return found;
}
