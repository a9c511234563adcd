#include "gram/node/pmi/pmi1.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "transport/gateway/rank_contract.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The first three are Hydra's, which is what MPICH is tested against. */
enum { NAME_MAX_LENGTH = 256, KEY_MAX = 64, VALUE_MAX = 1024, LINE_MAX_LENGTH = 4096 };

struct pmi_client {
    struct pmi_server *server;
    int socket; /* -1 once closed */
    struct task *reader;
    long appnum;
    char *place;
    void *context;
    bool named, declared, in_barrier, in_spawn, finalized;
    bool library_waits; /* the barrier was entered by a struct rank_request */
    long spawns_left;
    char *awaited; /* the node's key for which it waits, or nullptr */
    size_t used;
    char line[LINE_MAX_LENGTH];
};

struct pmi_server {
    struct event_base *loop;
    char *name;
    long size;
    const struct pmi_handlers *handlers;
    void *context;
    json_t *values, *puts;
    json_t *node_values; /* PMI-2's node attributes, which stay on this node */
    struct pmi_client **clients;
    size_t client_count, in_barrier;
    bool began, routed, carried, has_addresses;
};

static void close_client(struct pmi_client *client)
{
    if (client->socket < 0)
        return;
    task_cancel(client->reader);
    close(client->socket);
    client->socket = -1;
}

/* A client waits for each answer, so one that lets its socket fill is not speaking PMI. */
static PRINTF_LIKE(2) void answer(struct pmi_client *client, const char *format, ...)
{
    char line[LINE_MAX_LENGTH];
    va_list args;

    va_start(args, format);
    int length = vsnprintf(line, sizeof line - 1, format, args);
    va_end(args);
    line[length++] = '\n';
    if (client->socket >= 0
        && send(client->socket, line, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL) < 0
        && errno == EAGAIN)
        close_client(client);
}

/* The value of "NAME=" in a request, to free, or nullptr. Newer clients escape blanks with a
 * backslash; a value goes back to them as it came. */
static char *find_field(const char *request, const char *name)
{
    size_t length = strlen(name);

    for (const char *word = request, *end; *word; word = end + strspn(end, " ")) {
        for (end = word; *end && *end != ' '; end++)
            if (end[0] == '\\' && end[1])
                end++;
        if (strncmp(word, name, length) == 0 && word[length] == '=')
            return xstrndup(word + length + 1, (size_t)(end - word) - length - 1);
    }
    return nullptr;
}

static long find_number(const char *request, const char *name)
{
    char *text = find_field(request, name);
    long number = text ? strtol(text, nullptr, 10) : 0;

    free(text);
    return number;
}

static void serve_init(struct pmi_client *client, const char *request)
{
    struct pmi_server *server = client->server;

    /* It would take its site for the whole job. */
    if (server->carried && !client->named) {
        server->handlers->refused(
            server->context,
            "a rank's MPI started without gridrun's library, so it cannot be carried; keep "
            "LD_PRELOAD in scripts that start the program, or if it calls MPI through ctypes, use "
            "one MPICH on UCX at all sites");
        return;
    }
    answer(client, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d",
           find_number(request, "pmi_version") == 1 ? 0 : -1);
    client->finalized = false;
    if (!server->began)
        server->handlers->began(server->context);
    server->began = true;
}

static void serve_maxes(struct pmi_client *client, const char *)
{
    answer(client, "cmd=maxes kvsname_max=%d keylen_max=%d vallen_max=%d", NAME_MAX_LENGTH, KEY_MAX,
           VALUE_MAX);
}

static void serve_appnum(struct pmi_client *client, const char *)
{
    answer(client, "cmd=appnum appnum=%ld", client->appnum);
}

static void serve_universe(struct pmi_client *client, const char *)
{
    answer(client, "cmd=universe_size size=%ld", client->server->size);
}

static void serve_name(struct pmi_client *client, const char *)
{
    answer(client, "cmd=my_kvsname kvsname=%s", client->server->name);
}

/* The key under which ranks that start one MPI together compare its name. */
static const char name_key[] = "gridrun-mpi-name";

/* Why ranks that put these different values cannot make one job, to free; or nullptr if they can.
 */
static char *explain_conflict(const char *key, const char *one, const char *other)
{
    if (strcmp(key, RANK_MPI_KEY) == 0)
        return xasprintf("some ranks use MPICH %s and others %s; use one version and byte order at "
                         "all sites",
                         one, other);
    if (strcmp(key, name_key) == 0)
        return xasprintf("some ranks use %s and others %s; build a site's programs with one MPI",
                         one, other);
    if (strcmp(key, RANK_LONG_DOUBLE_KEY) == 0)
        return xasprintf("long double has a precision of %s bits at some ranks and %s at others, "
                         "and MPI would not convert it; use sites of one architecture",
                         one, other);
    return nullptr;
}

static int store(struct pmi_server *server, const char *key, json_t *value)
{
    const char *known = key ? json_get_string(server->values, key) : nullptr;
    const char *text = json_string_value(value);
    char *why =
        known && text && strcmp(known, text) != 0 ? explain_conflict(key, known, text) : nullptr;

    if (why)
        server->handlers->refused(server->context, why);
    free(why);
    return json_object_set(server->values, key, value);
}

/* A rank without the library would dial other sites by itself, in clear. */
static bool may_exchange(const struct pmi_server *server)
{
    for (size_t i = 0; server->routed && server->has_addresses && i < server->client_count; i++)
        if (!server->clients[i]->declared)
            return false;
    return true;
}

static const char host_key[] = "hostname[";

static bool put(struct pmi_client *client, const char *key, const char *value)
{
    static const char address_key[] = "-allgather";

    if (!key || !value || strlen(key) > KEY_MAX || strlen(value) > VALUE_MAX)
        return false;
    /* Without a mapping, MPICH shares memory by host name, and those repeat from site to site. */
    json_t *stored = json_string(text_after(key, host_key) ? client->place : value);
    bool is_stored = stored && store(client->server, key, stored) == 0;
    if (is_stored) {
        json_array_append_new(client->server->puts, json_string(key));
        json_array_append(client->server->puts, stored);
        client->declared |= strcmp(key, RANK_MPI_KEY) == 0;
        if (text_after(key, address_key))
            client->server->has_addresses = true;
    }
    json_decref(stored);
    return is_stored;
}

static void serve_put(struct pmi_client *client, const char *request)
{
    char *key = find_field(request, "key"), *value = find_field(request, "value");

    answer(client, "cmd=put_result %s",
           put(client, key, value) ? "rc=0" : "rc=-1 msg=bad_key_or_value");
    free(value);
    free(key);
}

static void serve_get(struct pmi_client *client, const char *request)
{
    char *key = find_field(request, "key");
    const char *value = key ? json_get_string(client->server->values, key) : nullptr;
    char host[HOST_NAME_MAX + 1] = "";

    /* MPICH compares the others' entries with its own real host name, not with its entry. */
    if (value && text_after(key, host_key) && strcmp(value, client->place) == 0
        && gethostname(host, sizeof host) == 0)
        value = host;
    if (value && strlen(value) <= VALUE_MAX)
        answer(client, "cmd=get_result rc=0 value=%s", value);
    else
        answer(client, "cmd=get_result rc=-1 msg=key_not_found value=unknown");
    free(key);
}

static void answer_node_value(struct pmi_client *client, const char *key, bool waits)
{
    const char *value = key ? json_get_string(client->server->node_values, key) : nullptr;

    replace_text(&client->awaited, !value && waits ? xstrdup(key) : nullptr);
    if (value)
        answer(client, "cmd=get_result rc=0 value=%s", value);
    else if (!client->awaited)
        answer(client, "cmd=get_result rc=-1 msg=key_not_found");
}

/* These two are gridrun's own requests, for its libpmi2. */
static void serve_node_get(struct pmi_client *client, const char *request)
{
    char *key = find_field(request, "key");

    answer_node_value(client, key, find_number(request, "wait"));
    free(key);
}

static void serve_node_put(struct pmi_client *client, const char *request)
{
    const struct pmi_server *server = client->server;
    char *key = find_field(request, "key"), *value = find_field(request, "value");
    bool is_stored = key && value && strlen(key) <= KEY_MAX && strlen(value) <= VALUE_MAX
                     && json_object_set_new(server->node_values, key, json_string(value)) == 0;

    answer(client, "cmd=put_result %s", is_stored ? "rc=0" : "rc=-1 msg=bad_key_or_value");
    for (size_t i = 0; is_stored && i < server->client_count; i++)
        if (server->clients[i]->awaited && strcmp(server->clients[i]->awaited, key) == 0)
            answer_node_value(server->clients[i], key, false);
    free(value);
    free(key);
}

static void enter_barrier(struct pmi_client *client, bool is_last)
{
    struct pmi_server *server = client->server;

    if (client->in_barrier)
        return;
    client->in_barrier = true;
    if (++server->in_barrier != server->client_count)
        return;
    if (may_exchange(server))
        server->handlers->fence(server->context, server->puts, is_last);
    else
        server->handlers->refused(
            server->context,
            "a rank's MPI started without gridrun's library, so its messages cannot be routed; "
            "keep LD_PRELOAD in scripts that start the program, and link it to a shared MPI");
}

static void serve_barrier(struct pmi_client *client, const char *)
{
    enter_barrier(client, false);
}

static void serve_finalize(struct pmi_client *client, const char *)
{
    client->finalized = true;
    answer(client, "cmd=finalize_ack");
}

static void serve_abort(struct pmi_client *client, const char *request)
{
    client->server->handlers->aborted(client->context, (int)find_number(request, "exitcode"));
}

static void serve_publish(struct pmi_client *client, const char *)
{
    answer(client, "cmd=publish_result info=ok rc=1 msg=gridrun_has_no_name_service");
}

static void serve_unpublish(struct pmi_client *client, const char *)
{
    answer(client, "cmd=unpublish_result info=ok rc=1 msg=gridrun_has_no_name_service");
}

static void serve_lookup(struct pmi_client *client, const char *)
{
    answer(client, "cmd=lookup_result info=ok rc=1 msg=gridrun_has_no_name_service");
}

/* A spawn has one field a line and one block a program, and is answered after the last block. */
static void skip_spawn_line(struct pmi_client *client, const char *line)
{
    client->spawns_left += find_number(line, "totspawns") - find_number(line, "spawnssofar");
    client->in_spawn = strcmp(line, "endcmd") != 0;
    if (client->in_spawn)
        return;
    if (client->spawns_left <= 0)
        answer(client, "cmd=spawn_result rc=-1 msg=gridrun_cannot_spawn");
    client->spawns_left = 0;
}

static void serve_line(struct pmi_client *client, const char *line)
{
    static const struct {
        const char *name;
        void (*serve)(struct pmi_client *client, const char *request);
    } commands[] = {
        {"get", serve_get},
        {"put", serve_put},
        {"barrier_in", serve_barrier},
        {"init", serve_init},
        {"get_maxes", serve_maxes},
        {"get_appnum", serve_appnum},
        {"get_universe_size", serve_universe},
        {"get_my_kvsname", serve_name},
        {"finalize", serve_finalize},
        {"abort", serve_abort},
        {"get_node", serve_node_get},
        {"put_node", serve_node_put},
        {"publish_name", serve_publish},
        {"unpublish_name", serve_unpublish},
        {"lookup_name", serve_lookup},
    };
    size_t i = 0;

    if (client->in_spawn || text_after(line, "mcmd=")) {
        skip_spawn_line(client, line);
        return;
    }
    char *name = find_field(line, "cmd");
    while (i < COUNT_OF(commands) && (!name || strcmp(name, commands[i].name) != 0))
        i++;
    free(name);
    if (i < COUNT_OF(commands))
        commands[i].serve(client, line);
    else
        answer(client, "cmd=error rc=-1 msg=unknown_command");
}

static void answer_library(const struct pmi_client *client, bool success)
{
    send(client->socket, success ? "\1" : "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Ranks that are routed have their MPIs compared under RANK_MPI_KEY. */
static void take_name(struct pmi_client *client, const char *name)
{
    struct pmi_server *server = client->server;
    const char *known = json_get_string(server->values, name_key);

    if (!server->routed && (!known || strcmp(known, name) != 0))
        put(client, name_key, name);
    client->named = true;
    server->handlers->named_mpi(client->context, name);
    answer_library(client, true);
}

void pmi_client_give_pmix(struct pmi_client *client, const struct strv *variables)
{
    char *text = nullptr;
    size_t length;
    uint32_t size = 0;
    FILE *out = xcheck(open_memstream(&text, &length));

    for (size_t i = 0; i < variables->count; i++)
        size += (uint32_t)strlen(variables->items[i]) + 1;
    fwrite(&size, sizeof size, 1, out);
    for (size_t i = 0; i < variables->count; i++)
        fwrite(variables->items[i], strlen(variables->items[i]) + 1, 1, out);
    fclose(out);
    if (send(client->socket, text, length, MSG_DONTWAIT | MSG_NOSIGNAL) != (ssize_t)length)
        close_client(client);
    free(text);
}

static void serve_library(struct pmi_client *client, struct rank_request *request)
{
    request->key[sizeof request->key - 1] = request->value[sizeof request->value - 1] = '\0';
    if (request->verb == RANK_PUT) {
        answer_library(client, put(client, request->key, request->value));
    } else if (request->verb == RANK_HAS) {
        answer_library(client, json_object_get(client->server->values, request->key));
    } else if (request->verb == RANK_AWAIT_MODE) {
        answer_library(client, true);
    } else if (request->verb == RANK_NAME_MPI) {
        take_name(client, request->value);
    } else if (request->verb == RANK_PMIX) {
        client->server->handlers->wants_pmix(client->context);
    } else {
        client->library_waits = true;
        enter_barrier(client, request->verb == RANK_LAST_BARRIER);
    }
}

/* Returns the length of the request that it has served, or 0 if there is no whole one. */
static size_t serve_next(struct pmi_client *client, char *start, size_t size)
{
    if (size && !*start) {
        if (size < sizeof(struct rank_request))
            return 0;
        serve_library(client, (struct rank_request *)start);
        return sizeof(struct rank_request);
    }
    char *newline = memchr(start, '\n', size);
    if (!newline)
        return 0;
    *newline = '\0';
    serve_line(client, start);
    return (size_t)(newline + 1 - start);
}

/* Returns whether there may be more to read. */
static bool read_requests(struct pmi_client *client)
{
    ssize_t got = recv(client->socket, client->line + client->used,
                       sizeof client->line - client->used, MSG_DONTWAIT);
    char *start = client->line;

    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        close_client(client);
    if (got <= 0)
        return false;
    char *end = client->line + client->used + got;
    for (size_t served; (served = serve_next(client, start, (size_t)(end - start)));)
        start += served;
    client->used = (size_t)(end - start);
    memmove(client->line, start, client->used);
    if (client->used == sizeof client->line)
        close_client(client);
    return client->socket >= 0;
}

static void client_readable(void *context)
{
    read_requests(context);
}

struct pmi_client *pmi_client_create(struct pmi_server *server, int socket, long appnum,
                                     const char *place, void *context)
{
    struct pmi_client *client = xcalloc(1, sizeof *client);

    client->server = server;
    client->socket = socket;
    client->appnum = appnum;
    client->place = xstrdup(place);
    client->context = context;
    client->reader = task_on_readable(server->loop, socket, client_readable, client);
    *ARRAY_APPEND(server->clients, server->client_count) = client;
    return client;
}

bool pmi_client_end(struct pmi_client *client)
{
    /* Otherwise a child of the rank that holds the socket could keep this loop going. */
    if (client->socket >= 0)
        shutdown(client->socket, SHUT_RD);
    while (client->socket >= 0 && read_requests(client))
        continue;
    close_client(client);
    return client->finalized;
}

void pmi_server_hear(struct pmi_server *server, const json_t *puts, bool complete)
{
    for (size_t i = 0; i + 1 < json_array_size(puts); i += 2)
        store(server, json_string_value(json_array_get(puts, i)), json_array_get(puts, i + 1));
    if (!complete)
        return;
    server->in_barrier = 0;
    for (size_t i = 0; i < server->client_count; i++) {
        struct pmi_client *client = server->clients[i];
        if (client->library_waits)
            answer_library(client, true);
        else
            answer(client, "cmd=barrier_out");
        client->in_barrier = client->library_waits = false;
    }
}

struct pmi_server *pmi_server_create(struct event_base *loop, const struct pmi_settings *settings,
                                     const struct pmi_handlers *handlers, void *context)
{
    struct pmi_server *server = xcalloc(1, sizeof *server);

    *server = (struct pmi_server){.loop = loop,
                                  .name = xstrndup(settings->name, NAME_MAX_LENGTH - 1),
                                  .size = settings->size,
                                  .routed = settings->routed,
                                  .carried = settings->carried,
                                  .handlers = handlers,
                                  .context = context,
                                  .values = json_object(),
                                  .node_values = json_object(),
                                  .puts = json_array()};
    if (settings->mapping)
        json_object_set_new(server->values, "PMI_process_mapping", json_string(settings->mapping));
    return server;
}

void pmi_server_destroy(struct pmi_server *server)
{
    if (!server)
        return;
    for (size_t i = 0; i < server->client_count; i++) {
        close_client(server->clients[i]);
        task_destroy(server->clients[i]->reader);
        free(server->clients[i]->awaited);
        free(server->clients[i]->place);
        free(server->clients[i]);
    }
    json_decref(server->values);
    json_decref(server->node_values);
    json_decref(server->puts);
    free(server->clients);
    free(server->name);
    free(server);
}
