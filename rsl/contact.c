#include "rsl/contact.h"

#include "common/util/memory.h"
#include "common/util/units.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

enum { NAME_MAX_LENGTH = 253, PORT_MAX = 65535 };

/* Copy the text up to one of `stops`, and step over it. */
static char *take_until(const char **at, const char *stops)
{
    size_t length = strcspn(*at, stops);

    *at += length;
    return xstrndup(*at - length, length);
}

static bool is_name(const char *text)
{
    size_t length = strspn(text, NAME_CHARACTERS);

    return length > 0 && length <= NAME_MAX_LENGTH && !text[length] && text[0] != '-';
}

static bool is_ipv6_address(const char *text)
{
    struct in6_addr address;

    return inet_pton(AF_INET6, text, &address) == 1;
}

static int read_scheme(const char **at, struct contact *contact, struct error *err)
{
    size_t length = strspn(*at, NAME_CHARACTERS);

    if (strncmp(*at + length, "://", 3) != 0)
        return 0;
    contact->kind = strncasecmp(*at, "ssh:", length + 1) == 0 ? SITE_SSH : SITE_AGENT;
    if (contact->kind == SITE_AGENT && strncasecmp(*at, "gridrun:", length + 1) != 0)
        return error_set(err, "gridrun cannot reach a site by %.*s://", (int)length, *at);
    *at += length + 3;
    return 0;
}

static int read_user(const char **at, struct contact *contact, struct error *err)
{
    const char *sign = contact->kind == SITE_SSH ? strrchr(*at, '@') : nullptr;

    if (!sign)
        return 0;
    contact->user = xstrndup(*at, (size_t)(sign - *at));
    *at = sign + 1;
    if (!contact->user[0] || contact->user[strspn(contact->user, NAME_CHARACTERS "@+")])
        return error_set(err, "\"%.100s\" is not the name of an account", contact->user);
    return 0;
}

static int read_host(const char **at, struct contact *contact, struct error *err)
{
    if (is_ipv6_address(*at))
        return error_set(err, "an IPv6 address needs [brackets]");
    if (**at == '[') {
        ++*at;
        contact->host = take_until(at, "]");
        if (**at != ']' || !is_ipv6_address(contact->host) || !strchr(":/", (*at)[1]))
            return error_set(err, "the brackets must hold an IPv6 address");
        ++*at;
    } else if (!is_name(contact->host = take_until(at, ":/"))) {
        return error_set(err, "it does not start with a host name");
    }
    /* The names in ~/.ssh/config keep their case. */
    for (char *letter = contact->host; *letter && contact->kind == SITE_AGENT; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return 0;
}

static int read_port(const char **at, struct contact *contact, struct error *err)
{
    long port = contact->kind == SITE_SSH ? 0 : CONTACT_DEFAULT_PORT;
    int result = 0;

    if (**at == ':') {
        ++*at;
        char *text = take_until(at, ":/");
        if (*text && number_parse(text, 1, PORT_MAX, &port, err) < 0)
            result = error_prefix(err, "the port");
        free(text);
    }
    contact->port = (int)port;
    return result;
}

static int read_service(const char **at, struct contact *contact, struct error *err)
{
    if (**at == '/')
        ++*at;
    contact->service = strchr(":", **at) ? xstrdup("jobmanager") : take_until(at, ":");
    if (!is_name(contact->service))
        return error_set(err, "\"%.100s\" is not the name of a service", contact->service);
    if (contact->kind == SITE_SSH && **at)
        return error_set(err, "ssh has no use for a subject");
    if (contact->kind == SITE_SSH
        && strncasecmp(contact->service, "jobmanager", strlen("jobmanager")) != 0) {
        char *backend = contact->service;
        contact->service = xasprintf("jobmanager-%s", backend);
        free(backend);
    }
    return 0;
}

bool contact_is_here(const char *text)
{
    return strcasecmp(text, CONTACT_HERE) == 0;
}

/* Its host is the name by which other sites may reach it. */
static struct contact describe_here(void)
{
    char host[HOST_NAME_MAX + 1] = "localhost";

    gethostname(host, sizeof host - 1);
    return (struct contact){
        .kind = SITE_THIS_MACHINE, .host = xstrdup(host), .service = xstrdup(CONTACT_HERE_SERVICE)};
}

int contact_parse(const char *text, struct contact *contact, struct error *err)
{
    const char *at = text;

    *contact = contact_is_here(text) ? describe_here() : (struct contact){};
    if (contact->host)
        return 0;
    if (text[strcspn(text, "@:/")] == '@')
        return error_set(err,
                         "\"%.200s\" names an account, which only a login has; write ssh://%.200s "
                         "for a site, and for a node set User in ~/.ssh/config",
                         text, text);
    if (read_scheme(&at, contact, err) < 0 || read_user(&at, contact, err) < 0
        || read_host(&at, contact, err) < 0 || read_port(&at, contact, err) < 0
        || read_service(&at, contact, err) < 0) {
        const char *form =
            contact->kind == SITE_SSH ? "ssh://user@host:port/slurm" : "host:port/service:subject";
        contact_clear(contact);
        return error_set(
            err, "\"%.200s\" is not a contact: %s; write %s, of which only the host is required",
            text, err->text, form);
    }
    if (at[0] == ':' && at[1])
        contact->subject = xstrdup(at + 1);
    return 0;
}

int contact_check(const char *text, struct error *err)
{
    struct contact contact;
    int result = contact_parse(text, &contact, err);

    contact_clear(&contact);
    return result;
}

bool contact_same_site(const struct contact *a, const struct contact *b)
{
    return a->kind == b->kind && a->port == b->port
           && strcmp(a->user ? a->user : "", b->user ? b->user : "") == 0
           && strcmp(a->host, b->host) == 0 && strcmp(a->service, b->service) == 0;
}

void contact_clear(struct contact *contact)
{
    free(contact->user);
    free(contact->host);
    free(contact->service);
    free(contact->subject);
    *contact = (struct contact){};
}
