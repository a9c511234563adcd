#include "proxy/temporary_ca.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "proxy/certificate.h"
#include "proxy/gridmap.h"
#include "proxy/key.h"
#include "proxy/name.h"
#include "proxy/pem.h"
#include "proxy/trust.h"

#include <string.h>

/* Ten years, since a job may run for any time. The credentials are worthless once its folder is
 * gone. */
enum { LIFETIME = 3650 * SECONDS_PER_DAY };

static const char user_subject[] = "/O=gridrun/CN=local user";

static struct credential *issue(enum certificate_role role, const char *subject,
                                const struct credential *ca, struct error *err)
{
    struct strv loopback = {.items = (char *[]){"127.0.0.1", nullptr}, .count = 1};
    struct credential *made = xcalloc(1, sizeof *made);
    X509_NAME *name = xcheck(name_parse(subject, err));
    struct certificate_order order = {.role = role,
                                      .subject = name,
                                      .key = key_create_p256(),
                                      .expiry = time(nullptr) + LIFETIME,
                                      .hosts = role == CERTIFICATE_HOST ? &loopback : nullptr};

    made->key = order.key;
    made->issuers = xcheck(sk_X509_new_null());
    made->certificate = certificate_issue(&order, ca, err);
    X509_NAME_free(name);
    if (made->certificate)
        return made;
    credential_destroy(made);
    return nullptr;
}

static int save_site(const char *folder, const struct credential *ca, const struct credential *host,
                     const char *account, struct error *err)
{
    char *trust = path_join(folder, "certificates"), *map = path_join(folder, "grid-mapfile");
    char *certificate = path_join(folder, "hostcert.pem"), *key = path_join(folder, "hostkey.pem");
    char *entry = gridmap_format(user_subject, account);
    int result = -1;

    if (trust_add(trust, ca->certificate, nullptr, err) == 0
        && credential_save(host, certificate, key, nullptr, err) == 0)
        result = file_replace(map, entry, strlen(entry), 0644, err);
    free(entry);
    free(key);
    free(certificate);
    free(map);
    free(trust);
    return result;
}

struct credential *throwaway_create(const char *folder, const char *account, struct error *err)
{
    struct credential *ca = nullptr, *host = nullptr, *user = nullptr;

    if ((ca = issue(CERTIFICATE_CA, "/O=gridrun/CN=throwaway CA", nullptr, err))
        && (host = issue(CERTIFICATE_HOST, "/O=gridrun/CN=127.0.0.1", ca, err))
        && save_site(folder, ca, host, account, err) == 0)
        user = issue(CERTIFICATE_USER, user_subject, ca, err);
    if (user)
        user->certificate = certificate_reread(user->certificate);
    credential_destroy(host);
    credential_destroy(ca);
    return user;
}
