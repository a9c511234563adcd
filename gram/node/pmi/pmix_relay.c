#include "gram/node/pmi/pmix_relay.h"

#include "common/io/socket_channel.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "common/util/text.h"
#include "gass/mpi_kinds.h"
#include "gram/node/pmi/pmix_lines.h"
#include "transport/gateway/rank_contract.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct pmix_relay {
    const struct pmix_handlers *handlers;
    void *context;
    struct subprocess server;
    struct channel *to_server;
    /* Not a channel, since what the server said of a rank must be read before that rank's end is
     * reported. */
    struct task *reader;
    struct evbuffer *from_server;
    json_t *puts;
    struct strv common, variables; /* for every rank, and for the one that is being admitted */
};

static void admit(struct pmix_relay *relay, uint32_t rank)
{
    strv_add_all(&relay->variables, relay->common.items);
    relay->handlers->ready(relay->context, rank, &relay->variables);
    strv_clear(&relay->variables);
}

static void take_line(struct pmix_relay *relay, char *line)
{
    const char *verb = strsep(&line, " "), *first = strsep(&line, " ");
    uint32_t rank = first ? (uint32_t)strtoul(first, nullptr, 10) : 0;

    if (strcmp(verb, "put") == 0 && line) {
        json_array_append_new(relay->puts, json_string(first));
        json_array_append_new(relay->puts, json_string(line));
    } else if (strcmp(verb, "fence") == 0) {
        relay->handlers->fence(relay->context, relay->puts);
    } else if (strcmp(verb, "set") == 0 && line) {
        strv_add(&relay->variables, line);
    } else if (strcmp(verb, "ready") == 0) {
        admit(relay, rank);
    } else if (strcmp(verb, "finalize") == 0) {
        relay->handlers->finalized(relay->context, rank);
    } else if (strcmp(verb, "abort") == 0 && line) {
        relay->handlers->aborted(relay->context, rank, (int)strtol(line, nullptr, 10));
    }
}

static void report_end(struct pmix_relay *relay)
{
    struct error why;
    int status = subprocess_wait(relay->server.pid, 1);

    task_cancel(relay->reader);
    close(relay->server.socket);
    relay->server.socket = -1;
    if (status >= 0)
        relay->server.pid = -1;
    subprocess_explain_end("it", relay->server.capture, status, &why);
    error_prefix(&why, "the PMIx server failed");
    relay->handlers->failed(relay->context, why.text);
}

void pmix_relay_catch_up(struct pmix_relay *relay)
{
    while (relay->server.socket >= 0) {
        int got = evbuffer_read(relay->from_server, relay->server.socket, -1);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        for (char *line; (line = evbuffer_readln(relay->from_server, nullptr, EVBUFFER_EOL_LF));) {
            take_line(relay, line);
            free(line);
        }
        if (got <= 0 || evbuffer_get_length(relay->from_server) > PMIX_LINES_MAX)
            report_end(relay);
    }
}

static void server_spoke(void *relay)
{
    pmix_relay_catch_up(relay);
}

void pmix_relay_hear(struct pmix_relay *relay, const json_t *puts, bool complete)
{
    for (size_t i = 0; i + 1 < json_array_size(puts); i += 2) {
        const char *key = json_string_value(json_array_get(puts, i));
        const char *value = json_string_value(json_array_get(puts, i + 1));
        if (key && value)
            evbuffer_add_printf(relay->to_server->output, "put %s %s\n", key, value);
    }
    if (complete)
        evbuffer_add_printf(relay->to_server->output, "fence\n");
}

/* The rank's MPI may be behind a script, so it gets the variables of every kind. */
static void list_common(const struct pmix_settings *settings, const char *folder,
                        struct strv *variables)
{
    strv_set(variables, RANK_NAMESPACE_VARIABLE, settings->name);
    for (const struct mpi_kind *kind = mpi_kinds; kind->name; kind++) {
        strv_add_all(variables, (char *const *)kind->with_pmix);
        if (settings->crowded)
            strv_add_all(variables, (char *const *)kind->when_crowded);
        for (const char *const *name = kind->folder_names; *name; name++)
            strv_set(variables, *name, folder);
    }
}

static struct subprocess start_server(const struct pmix_settings *settings, const char *folder,
                                      int input, struct error *err)
{
    const int fds[] = {input, PROCESS_CAPTURE, PROCESS_CAPTURE, [PMIX_LINES_FD] = PROCESS_SOCKET};
    char *program = path_of_component(PMIX_LINES_PROGRAM, err);
    struct strv arguments = {};

    if (!program)
        return (struct subprocess){-1, -1, -1};
    strv_take(&arguments, program);
    strv_add(&arguments, settings->library);
    strv_add(&arguments, settings->name);
    strv_take(&arguments, xasprintf("%ld", settings->size));
    strv_take(&arguments, xasprintf("%ld", settings->node));
    strv_add(&arguments, folder);
    strv_add_all(&arguments, settings->ranks->items);
    struct subprocess server =
        subprocess_start(&(struct process_spec){.arguments = arguments.items,
                                                .environment = settings->environment,
                                                .fds = fds,
                                                .fd_count = COUNT_OF(fds)},
                         err);
    strv_clear(&arguments);
    return server;
}

struct pmix_relay *pmix_relay_start(struct event_base *loop, const struct pmix_settings *settings,
                                    const struct pmix_handlers *handlers, void *context,
                                    struct error *err)
{
    char *folder = xasprintf("%s-pmix-XXXXXX", settings->folder_prefix);
    struct pmix_relay *relay = nullptr;
    int input[2];

    if (!mkdtemp(folder) || pipe2(input, O_CLOEXEC) < 0) {
        error_format(err, "cannot make %s: %m; ask the site to check that node", folder);
        goto out;
    }
    struct subprocess server = start_server(settings, folder, input[0], err);
    close(input[0]);
    if (server.pid < 0) {
        close(input[1]);
        goto out;
    }
    relay = xcalloc(1, sizeof *relay);
    *relay = (struct pmix_relay){.handlers = handlers, .context = context, .server = server};
    fcntl(server.socket, F_SETFL, O_NONBLOCK);
    relay->to_server = socket_channel_open_pipes(loop, -1, input[1]);
    relay->reader = task_on_readable(loop, server.socket, server_spoke, relay);
    relay->from_server = xcheck(evbuffer_new());
    relay->puts = json_array();
    list_common(settings, folder, &relay->common);
out:
    free(folder);
    return relay;
}

void pmix_relay_destroy(struct pmix_relay *relay)
{
    if (!relay)
        return;
    task_destroy(relay->reader);
    channel_destroy(relay->to_server);
    if (relay->server.pid > 0)
        subprocess_end(relay->server.pid, false);
    if (relay->server.socket >= 0)
        close(relay->server.socket);
    close(relay->server.capture);
    evbuffer_free(relay->from_server);
    json_decref(relay->puts);
    strv_clear(&relay->common);
    strv_clear(&relay->variables);
    free(relay);
}
