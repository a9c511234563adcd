#include "rsl/machines.h"

#include "common/util/memory.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "rsl/contact.h"

#include <string.h>
#include <sys/param.h>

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

/* After a scheme, a number is a port or a subject, except in "ssh://host/service:N". */
static bool scheme_forbids_count(const char *name, const char *colon)
{
    const char *scheme_end = strstr(name, "://");

    if (!scheme_end)
        return false;
    const char *service = strchr(scheme_end + strlen("://"), '/');
    return strncasecmp(name, "ssh:", strlen("ssh:")) != 0 || !service || service > colon;
}

/* Cut the count off "host:N" or "host/service:N". */
static int split_count(struct machine *machine, struct error *err)
{
    char *name = machine->contact, *colon = strrchr(name, ':');
    const char *bracket = strrchr(name, ']');
    const char *first_colon = strchr(bracket ? bracket : name, ':');

    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, DIGITS)]
        || scheme_forbids_count(name, colon))
        return 0;
    if (colon != first_colon && !memchr(first_colon, '/', (size_t)(colon - first_colon)))
        return error_set(err,
                         "\"%.100s\" could mean several things; write host:port/service:count, "
                         "with an IPv6 address in [brackets]",
                         name);
    *colon = '\0';
    if (read_count(colon + 1, &machine->count, err) < 0)
        return -1;
    if (machine->count >= LOWEST_PORT && colon == first_colon && !contact_is_here(name))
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

/* The N of "KEY=N", for one of the nullptr-ended `keys`; otherwise nullptr. */
static const char *value_of(const char *word, const char *const *keys)
{
    for (; *keys; keys++)
        if (strncasecmp(word, *keys, strlen(*keys)) == 0)
            return word + strlen(*keys);
    return nullptr;
}

static int refuse_setting(const char *word, struct error *err)
{
    static const char *const logins[] = {"user=", "username=", "port=", nullptr};
    static const char *const bindings[] = {"binding=", nullptr};
    static const char *const interfaces[] = {"ifhn=", nullptr};

    return error_set(err, "\"%.100s\" is not supported; %s", word,
                     value_of(word, logins)     ? "set User or Port for the host in ~/.ssh/config"
                     : value_of(word, bindings) ? "use -bind-to"
                     : value_of(word, interfaces)
                         ? "use -iface, or the MPI's own variable"
                         : "only a count or slots=COUNT may follow a site");
}

/* The word at `at`, to free, and in `*end` where it ends. Open MPI allows blanks around an "=". */
static char *take_setting(const char *at, const char *stops, const char **end)
{
    const char *key_end = at + MIN(strcspn(at, stops), strcspn(at, "="));
    const char *sign = key_end + strspn(key_end, BLANKS);

    *end = key_end;
    if (*sign != '=')
        return xstrndup(at, (size_t)(key_end - at));
    const char *value = sign + 1 + strspn(sign + 1, BLANKS);
    *end = value + strcspn(value, stops);
    return xasprintf("%.*s=%.*s", (int)(key_end - at), at, (int)(*end - value), value);
}

/* Read one word after the site's name, and step over it. `most` takes Open MPI's max_slots. */
static int read_setting(const char **at, const char *stops, struct machine *machine, long *most,
                        struct error *err)
{
    static const char *const slot_keys[] = {"slots=", "count=", "cpu=", ":", nullptr};
    static const char *const limit_keys[] = {"max_slots=", "max-slots=", nullptr};
    const char *end;
    char *word = take_setting(*at, stops, &end);
    const char *number = value_of(word, slot_keys), *limit = value_of(word, limit_keys);
    int result;

    if (limit)
        result = read_count(limit, most, err);
    else if (!number && strchr(word, '='))
        result = refuse_setting(word, err);
    else
        result = read_count(number ? number : word, &machine->count, err);
    if (result == 0)
        *at = end;
    free(word);
    return result;
}

/* Read a site and its count, up to one of `ends`. After a failure, `*at` points at the error. */
static int read_entry(const char **at, const char *ends, struct machines *machines,
                      struct error *err)
{
    char *stops = xasprintf(BLANKS "%s", ends);
    int result = read_site(at, stops, machines, err);
    long most = 0;

    while (result == 0 && !strchr(ends, *(*at += strspn(*at, BLANKS))))
        result = read_setting(at, stops, &machines->items[machines->count - 1], &most, err);
    if (result == 0 && !machines->items[machines->count - 1].count)
        machines->items[machines->count - 1].count = most;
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

void machines_add_node(struct machines *machines, const char *node, long count)
{
    *ARRAY_APPEND(machines->items, machines->count) =
        (struct machine){.contact = xstrdup(CONTACT_HERE), .node = xstrdup(node), .count = count};
}

void machines_add_local(struct machines *machines, long sites, long ranks)
{
    for (long i = 0; i < sites && i < ranks; i++)
        *ARRAY_APPEND(machines->items, machines->count) = (struct machine){
            .contact = xasprintf("local%ld", i), .count = ranks / sites + (i < ranks % sites)};
}

static const char *name_of(const struct machine *machine)
{
    return machine->node ? machine->node : machine->contact;
}

static bool repeats_a_name(const struct machines *machines, size_t index)
{
    return index
           && strcmp(name_of(&machines->items[index]), name_of(&machines->items[index - 1])) == 0;
}

bool machines_have_counts(const struct machines *machines)
{
    for (size_t i = 0; i < machines->count; i++)
        if (machines->items[i].count || repeats_a_name(machines, i))
            return true;
    return false;
}

static long share(const struct machines *machines, size_t index, long ranks_per_node)
{
    const struct machine *machine = &machines->items[index];

    if (machine->is_fixed)
        return machine->count;
    if (ranks_per_node && (machine->node || !machine->count))
        return repeats_a_name(machines, index) ? 0 : ranks_per_node;
    return MAX(machine->count, 1);
}

long machines_round(const struct machines *machines, long ranks_per_node)
{
    long total = 0;

    for (size_t i = 0; i < machines->count && total <= JOB_MAX_RANKS; i++)
        total += share(machines, i, ranks_per_node);
    return total;
}

static void append_fixed(struct machines *machines, const struct machine *like, long count)
{
    *ARRAY_APPEND(machines->items, machines->count) =
        (struct machine){xstrdup(like->contact), xstrdup(like->node), count, true};
}

/* Leave one entry, with a fixed count, for each run of a name. */
static void fix_counts(struct machines *machines, long ranks_per_node)
{
    struct machines fixed = {};

    for (size_t i = 0; i < machines->count; i++) {
        if (!fixed.count || !repeats_a_name(machines, i))
            append_fixed(&fixed, &machines->items[i], 0);
        fixed.items[fixed.count - 1].count += share(machines, i, ranks_per_node);
    }
    machines_clear(machines);
    *machines = fixed;
}

void machines_make_blocks(struct machines *machines, long ranks, long ranks_per_node, long step)
{
    long left = ranks - machines_round(machines, ranks_per_node);

    if (left <= 0 || !machines->count)
        return;
    fix_counts(machines, ranks_per_node);
    for (size_t i = 0; left > 0; i = (i + 1) % machines->count, left -= step)
        machines->items[i].count += MIN(step, left);
}

void machines_make_cyclic(struct machines *machines, long ranks_per_node)
{
    struct machines turns = {};

    fix_counts(machines, ranks_per_node);
    /* Each pass drops the entries that have had their count, so the work is that of the turns. */
    size_t *open = xcalloc(machines->count, sizeof *open), open_count = machines->count;
    for (size_t i = 0; i < open_count; i++)
        open[i] = i;
    while (open_count && turns.count < JOB_MAX_RANKS) {
        size_t kept = 0;
        for (size_t i = 0; i < open_count; i++) {
            append_fixed(&turns, &machines->items[open[i]], 1);
            if (--machines->items[open[i]].count > 0)
                open[kept++] = open[i];
        }
        open_count = kept;
    }
    free(open);
    machines_clear(machines);
    *machines = turns;
}

static void extend_placement(struct strv *placement, const char *node, long count)
{
    char **last = placement->count ? &placement->items[placement->count - 1] : nullptr;
    const char *rest = last ? text_after(*last, node) : nullptr;

    if (rest && *rest == ':')
        replace_text(last, xasprintf("%s:%ld", node, strtol(rest + 1, nullptr, 10) + count));
    else
        strv_take(placement, xasprintf("%s:%ld", node, count));
}

long machines_deal(struct machines *machines, long wanted, long ranks_per_node,
                   const char **contact, struct strv *placement)
{
    long dealt = 0;

    while (dealt < wanted) {
        const struct machine *machine = &machines->items[machines->next];
        long room = share(machines, machines->next, ranks_per_node) - machines->used;
        if (room <= 0) {
            machines->next = (machines->next + 1) % machines->count;
            machines->used = 0;
            continue;
        }
        if (dealt > 0 && strcmp(machine->contact, *contact) != 0)
            break;
        long taken = MIN(room, wanted - dealt);
        *contact = machine->contact;
        if (machine->node)
            extend_placement(placement, machine->node, taken);
        machines->used += taken;
        dealt += taken;
    }
    return dealt;
}

void machines_clear(struct machines *machines)
{
    for (size_t i = 0; i < machines->count; i++) {
        free(machines->items[i].contact);
        free(machines->items[i].node);
    }
    free(machines->items);
    *machines = (struct machines){};
}
