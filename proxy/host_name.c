#include "proxy/host_name.h"

#include "common/util/memory.h"
#include "proxy/name.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

enum { MAX_DNS_NAME = 253 };

bool host_is_address(const char *host)
{
    struct in6_addr address;

    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

int host_name_check(const char *host, struct error *err)
{
    const char *name = strncmp(host, "*.", 2) == 0 ? host + 2 : host;
    bool sound = isalnum((unsigned char)*name) && strlen(host) <= MAX_DNS_NAME
                 && !strstr(name, "..") && name[strlen(name) - 1] != '.';

    for (; *name; name++)
        sound = sound && (isalnum((unsigned char)*name) || strchr(".-_", *name));
    if (sound || host_is_address(host))
        return 0;
    return error_set(err, "\"%s\" is not a host; give a DNS name or an IP address, with no port",
                     host);
}

int host_names_add(X509 *certificate, const struct strv *hosts, struct error *err)
{
    for (size_t i = 0; i < hosts->count; i++)
        if (host_name_check(hosts->items[i], err) < 0)
            return -1;
    GENERAL_NAMES *names = xcheck(GENERAL_NAMES_new());
    for (size_t i = 0; i < hosts->count; i++) {
        int type = host_is_address(hosts->items[i]) ? GEN_IPADD : GEN_DNS;
        GENERAL_NAME *name =
            xcheck(a2i_GENERAL_NAME(nullptr, nullptr, nullptr, type, hosts->items[i], 0));
        sk_GENERAL_NAME_push(names, name);
    }
    X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT);
    GENERAL_NAMES_free(names);
    return 0;
}

void host_names_list(const GENERAL_NAMES *names, struct strv *hosts)
{
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        int type;
        const ASN1_STRING *value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names, i), &type);
        char text[MAX_DNS_NAME + 1] = "";
        if (type != GEN_DNS && type != GEN_IPADD)
            continue;
        const unsigned char *bytes = ASN1_STRING_get0_data(value);
        int size = ASN1_STRING_length(value);
        if (type == GEN_IPADD && (size == 4 || size == 16))
            inet_ntop(size == 4 ? AF_INET : AF_INET6, bytes, text, sizeof text);
        for (int at = 0; type == GEN_DNS && at < size && at < MAX_DNS_NAME; at++)
            text[at] = (char)(bytes[at] > ' ' && bytes[at] <= '~' ? bytes[at] : '?');
        strv_add(hosts, text);
    }
}

static bool common_name_is_for(const X509 *certificate, const char *host)
{
    static const char *const services[] = {"", "host/", "ftp/"};
    const X509_NAME *subject = X509_get_subject_name(certificate);
    bool found = false;

    for (int at = -1; (at = X509_NAME_get_index_by_NID(subject, NID_commonName, at)) >= 0;) {
        const ASN1_STRING *value = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at));
        for (size_t i = 0; i < COUNT_OF(services); i++) {
            char *wanted = xasprintf("%s%s", services[i], host);
            size_t length = strlen(wanted);
            found |= (size_t)ASN1_STRING_length(value) == length
                     && !strncasecmp((const char *)ASN1_STRING_get0_data(value), wanted, length);
            free(wanted);
        }
    }
    return found;
}

static bool alternative_name_is_for(X509 *certificate, const char *host)
{
    unsigned flags = X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS;

    if (host_is_address(host))
        return X509_check_ip_asc(certificate, host, 0) == 1;
    /* To OpenSSL, a leading dot would ask for any host of that domain. */
    return host[0] != '.' && X509_check_host(certificate, host, 0, flags, nullptr) == 1;
}

static int explain_mismatch(const X509 *certificate, const struct strv *hosts, const char *host,
                            struct error *err)
{
    struct error list = {""};

    if (hosts->count == 0)
        error_format(&list, "\"%s\"", name_of_subject(certificate).text);
    for (size_t i = 0; i < hosts->count && i < 8; i++)
        error_format(&list, "%s%s%s", list.text, i ? ", " : "", hosts->items[i]);
    return error_set(err,
                     "the host certificate is for %s%s, not for the name %s; use a name that it "
                     "lists, or end the contact with its subject, \":%s\"",
                     list.text, hosts->count > 8 ? " and more" : "", host,
                     name_of_subject(certificate).text);
}

int host_name_verify(X509 *certificate, const char *host, struct error *err)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr);
    struct strv hosts = {};
    size_t length = strlen(host);
    char *bare = xstrndup(host, length > 1 && host[length - 1] == '.' ? length - 1 : length);

    host_names_list(names, &hosts);
    bool matches = hosts.count ? alternative_name_is_for(certificate, bare)
                               : common_name_is_for(certificate, bare);
    int result = matches ? 0 : explain_mismatch(certificate, &hosts, host, err);
    free(bare);
    strv_clear(&hosts);
    GENERAL_NAMES_free(names);
    return result;
}
