#include "rsl/machines.h"

#include "common/util/memory.h"
#include "common/util/units.h"
#include "rsl/contact.h"

#include <string.h>

#define BLANKS " \t"
#define DIGITS "0123456789"

/* From here up, the N of "host:N" is more likely a port than a count. */
enum { LOWEST_PORT = 1024 };

static int read_count(const char *text, long *count, struct error *err)
{
    if (*count)
        return error_set(err, "this site has a count already; remove one");
    if (number_parse(text, 1, JOB_MAX_RANKS, count, err) < 0)
        return error_prefix(err, "the count");
    return 0;
}

/* Cut the count off a bare "host:N" or "host/service:N". */
static int split_count(struct machine *machine, struct error *err)
{
    char *name = machine->contact, *colon = strrchr(name, ':');
    const char *bracket = strrchr(name, ']');
    const char *first_colon = strchr(bracket ? bracket : name, ':');

    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, DIGITS)] || strstr(name, "://"))
        return 0;
    if (colon != first_colon && !memchr(first_colon, '/', (size_t)(colon - first_colon)))
        return error_set(err,
                         "\"%.100s\" could mean several things; write host:port/service:count, "
                         "with an IPv6 address in [brackets]",
                         name);
    *colon = '\0';
    if (read_count(colon + 1, &machine->count, err) < 0)
        return -1;
    if (machine->count >= LOWEST_PORT && colon == first_colon)
        return error_set(err,
                         "%s after a host is a count of ranks; if it is a port, write "
                         "gridrun://%.100s:%s",
                         colon + 1, name, colon + 1);
    return 0;
}

/* Read the site's name at `*at`, bare or in quotes, and step over it. */
static int read_site(const char **at, const char *stops, struct machines *machines,
                     struct error *err)
{
    bool quoted = **at == '"';
    size_t length = strcspn(*at + quoted, quoted ? "\"\n" : stops);

    if (machines->count == JOB_MAX_RANKS)
        return error_set(err, "there are more than the limit of %d entries", JOB_MAX_RANKS);
    if (quoted && (*at)[length + 1] != '"')
        return error_set(err, "this quoted contact never ends; close it with \"");
    struct machine *machine = ARRAY_APPEND(machines->items, machines->count);
    machine->contact = xstrndup(*at + quoted, length);
    if ((!quoted && split_count(machine, err) < 0) || contact_check(machine->contact, err) < 0)
        return -1;
    *at += length + (quoted ? 2 : 0);
    return 0;
}

/* Read one word after the site's name, and step over it. */
static int read_setting(const char **at, const char *stops, struct machine *machine,
                        struct error *err)
{
    char *word = xstrndup(*at, strcspn(*at, stops));
    const char *number = word + (word[0] == ':');
    int result;

    if (strncasecmp(word, "slots=", strlen("slots=")) == 0)
        number += strlen("slots=");
    if (strchr(number, '='))
        result = error_set(
            err, "\"%.100s\" is not supported; only a count or slots=COUNT may follow a site",
            word);
    else
        result = read_count(number, &machine->count, err);
    if (result == 0)
        *at += strlen(word);
    free(word);
    return result;
}

/* Read a site and its count, up to one of `ends`. After a failure, `*at` points at the error. */
static int read_entry(const char **at, const char *ends, struct machines *machines,
                      struct error *err)
{
    char *stops = xasprintf(BLANKS "%s", ends);
    int result = read_site(at, stops, machines, err);

    while (result == 0 && !strchr(ends, *(*at += strspn(*at, BLANKS))))
        result = read_setting(at, stops, &machines->items[machines->count - 1], err);
    free(stops);
    return result;
}

int machines_parse_file(const struct source *source, struct machines *machines, struct error *err)
{
    for (const char *at = source->text; *(at += strspn(at, BLANKS "\n")); at = strchrnul(at, '\n'))
        if (*at != '#' && read_entry(&at, "#\n", machines, err) < 0)
            return source_locate(source, at, err);
    if (machines->count == 0)
        return error_set(err, "%s names no site; write one a line, as: host count", source->name);
    return 0;
}

int machines_parse_list(const char *list, struct machines *machines, struct error *err)
{
    for (const char *at = list; *(at += strspn(at, BLANKS ","));)
        if (read_entry(&at, ",", machines, err) < 0)
            return -1;
    if (machines->count == 0)
        return error_set(err, "the list names no site; write it as north,south:4");
    return 0;
}

void machines_add_local(struct machines *machines, long sites, long ranks)
{
    for (long i = 0; i < sites && i < ranks; i++)
        *ARRAY_APPEND(machines->items, machines->count) =
            (struct machine){xasprintf("local%ld", i), ranks / sites + (i < ranks % sites)};
}

static long share(const struct machine *machine, long ranks_per_node)
{
    if (machine->count)
        return machine->count;
    return ranks_per_node ? ranks_per_node : 1;
}

long machines_round(const struct machines *machines, long ranks_per_node)
{
    long total = 0;

    for (size_t i = 0; i < machines->count && total <= JOB_MAX_RANKS; i++)
        total += share(&machines->items[i], ranks_per_node);
    return total;
}

long machines_deal(struct machines *machines, long wanted, long ranks_per_node,
                   const char **contact)
{
    long dealt = 0;

    while (dealt < wanted) {
        const struct machine *machine = &machines->items[machines->next];
        long room = share(machine, ranks_per_node) - machines->used;
        if (room <= 0) {
            machines->next = (machines->next + 1) % machines->count;
            machines->used = 0;
            continue;
        }
        if (dealt > 0 && strcmp(machine->contact, *contact) != 0)
            break;
        long taken = room < wanted - dealt ? room : wanted - dealt;
        *contact = machine->contact;
        machines->used += taken;
        dealt += taken;
    }
    return dealt;
}

void machines_clear(struct machines *machines)
{
    for (size_t i = 0; i < machines->count; i++)
        free(machines->items[i].contact);
    free(machines->items);
    *machines = (struct machines){};
}
