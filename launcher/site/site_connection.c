#include "launcher/site/site_connection.h"

#include "common/io/socket_channel.h"
#include "common/util/backoff.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/terminal.h"
#include "common/util/units.h"
#include "launcher/site/ssh_login.h"
#include "launcher/site/ssh_refusals.h"
#include "launcher/site/stripe_dial.h"
#include "protocol/files.h"
#include "proxy/gsi.h"

#include <sys/param.h>

/* A new login is slow and may need the user, so ssh gets longer to ride out a cut. */
enum { SILENT_TICKS_MAX = 3, SSH_SILENT_TICKS_MAX = 30 };
/* A connection that brings this much in a second is near the limit of one TCP window. */
enum { BYTES_WORTH_WIDENING = 32 << 20 };
static const double PAUSE_MIN_SECONDS = 0.1, PAUSE_MAX_SECONDS = 1, SSH_PAUSE_FACTOR = 10;

struct site_connection {
    struct run *run;
    unsigned site;
    const struct site_route *route;
    SSL_CTX *tls;
    const char *key;
    const struct site_connection_handlers *handlers;
    void *context;
    struct task *dial;
    struct http *http;
    struct channel *channel; /* belongs to `http` */
    struct ssh_login ssh; /* its channel is nullptr unless the present connection is through ssh */
    struct stripe_dial *stripe_dial; /* nullptr until this connection has tried to widen */
    bool may_widen, is_wide;
    unsigned attempts, failures, silent_ticks;
    struct backoff backoff;
    bool is_refused; /* the last ssh login was refused */
    uint64_t received_at_tick;
};

static bool uses_key(const struct site_connection *connection)
{
    return connection->key && (connection->attempts % 2 == 0 || !connection->tls);
}

void site_connection_renew(struct site_connection *connection)
{
    double pause = connection->failures ? backoff_next(&connection->backoff) : 0;

    connection->failures++;
    /* Servers ban those who keep trying. */
    if (connection->ssh.channel)
        pause *= SSH_PAUSE_FACTOR;
    connection->is_refused = ssh_is_refused(&connection->ssh);
    ssh_clear(&connection->ssh);
    http_destroy(connection->http);
    stripe_dial_destroy(connection->stripe_dial);
    connection->stripe_dial = nullptr;
    connection->is_wide = false;
    connection->http = nullptr;
    connection->channel = nullptr;
    if (!connection->is_refused)
        task_after(connection->dial, pause);
}

static enum site_reach find_reach(const struct channel *channel)
{
    if (!channel || !socket_channel_is_connected(channel))
        return SITE_UNREACHED;
    return socket_channel_is_established(channel) ? SITE_AUTHENTICATED : SITE_PORT_OPEN;
}

static void explain_break(const char *why, struct error *err)
{
    error_format(err, "the connection broke: %s; check the network", why);
}

enum failure_reason site_connection_explain(const struct channel *channel, const char *host,
                                            int port, const char *why, struct error *err)
{
    const char *refusal = gsi_client_refusal(socket_channel_tls(channel));
    enum site_reach reach = find_reach(channel);

    if (refusal)
        error_format(err, "%s", refusal);
    else if (reach == SITE_UNREACHED)
        error_format(err,
                     "cannot connect to %s, port %d: %s; check the contact, and that gridagent "
                     "runs there",
                     host, port, why);
    else if (reach == SITE_PORT_OPEN)
        error_format(err,
                     "no TLS with %s, port %d: %s; check that it is gridagent that listens there",
                     host, port, why);
    else
        explain_break(why, err);
    return refusal ? REASON_CREDENTIAL : REASON_NETWORK;
}

static void closed(void *context, const char *why)
{
    struct site_connection *connection = context;
    const struct plan_site *site = &connection->run->plan.sites[connection->site];
    struct error err;
    enum failure_reason reason = REASON_NETWORK;
    enum site_reach reach = site_connection_reach(connection);
    bool reached = reach != SITE_UNREACHED && reach != SITE_LOGGING_IN;

    if (connection->ssh.channel)
        ssh_explain(&connection->ssh, &err);
    else if (connection->is_wide)
        explain_break(why, &err);
    else
        reason = site_connection_explain(connection->channel, site->host, site->port, why, &err);
    /* Try the proxy next: the manager may have exited, and a key would wait seconds for it. */
    if (!reached)
        connection->attempts = 0;
    site_connection_renew(connection);
    connection->handlers->broke(connection->context, reason, reached, err.text);
}

static const struct http_handlers on_http = {nullptr, closed};

static struct psk_caller as_launcher(const struct site_connection *connection)
{
    struct psk_caller caller = {.role = PSK_LAUNCHER};

    snprintf(caller.job, sizeof caller.job, "%s",
             plan_name_at(&connection->run->plan, connection->site).text);
    return caller;
}

static SSL *make_tls(const struct site_connection *connection)
{
    const struct run *run = connection->run;
    struct psk_caller caller = as_launcher(connection);

    if (uses_key(connection))
        return psk_call(&caller, connection->key);
    return gsi_client_connection(connection->tls, run->plan.sites[connection->site].host,
                                 connection->route->contact.subject);
}

/* Every request can resume, so they move to the new connection as they would after a break. */
static void widened(void *context, struct channel *stripe)
{
    struct site_connection *connection = context;

    run_trace(connection->run, "site %s: the connection was widened",
              job_state_site_name(connection->run->state, connection->site));
    http_destroy(connection->http);
    connection->is_wide = true;
    connection->silent_ticks = 0;
    connection->received_at_tick = 0;
    connection->channel = stripe;
    connection->http = http_open(stripe, &on_http, connection);
    http_widen(connection->http);
    connection->handlers->opened(connection->context, connection->http);
}

void site_connection_widen(struct site_connection *connection)
{
    const struct plan_site *site = &connection->run->plan.sites[connection->site];

    if (connection->may_widen && !connection->stripe_dial && connection->http && connection->key)
        connection->stripe_dial = stripe_dial_start(
            connection->run->loop,
            (struct psk_target){site->host, site->port, as_launcher(connection), connection->key},
            trunk_affordable_lanes(connection->run->plan.site_count), widened, connection);
}

void site_connection_keep(struct site_connection *connection)
{
    connection->may_widen = false;
    stripe_dial_destroy(connection->stripe_dial);
    connection->stripe_dial = nullptr;
}

/* Whether we have descriptors to widen every site at once and still open the job's files. */
static bool can_afford_widening(const struct run *run)
{
    struct error ignored;

    return process_need_fds(COORDINATOR_FDS
                                + (COORDINATOR_FDS_PER_SITE + STRIPE_DIAL_LANES)
                                      * run->plan.site_count,
                            &ignored)
           == 0;
}

/* ssh may not ask questions once gridrun has returned, since the shell has the terminal again. */
static bool may_ask_user(const struct site_connection *connection)
{
    return connection->run->front->channel
           || (connection->run->is_catching_up && !connection->failures);
}

/* Put off an ssh login after repeated refusals. A new job's first login is always tried, as is one
 * that the user is there to answer. */
static bool postpone_login(struct site_connection *connection, const struct contact *contact)
{
    bool is_attended = may_ask_user(connection) && terminal_path();
    double pause = connection->key && !is_attended ? ssh_refusals_pause(contact) : 0;
    struct error why;

    if (!pause)
        return false;
    connection->is_refused = true;
    error_format(&why,
                 "it refused several ssh logins, so to avoid a ban none is tried for %s; mend the "
                 "login, and then run \"gridstat --site %s\"",
                 duration_format(pause).text,
                 connection->run->plan.sites[connection->site].contact);
    connection->handlers->broke(connection->context, REASON_NETWORK, false, why.text);
    return true;
}

static bool has_urls(const struct site_connection *connection)
{
    const struct run *run = connection->run;
    size_t count;
    struct job_file *files =
        job_files_list(&run->plan, run->job->subjobs, connection->site, &count);
    bool found = false;

    for (size_t i = 0; i < count; i++)
        found |= files[i].far.place == PLACE_URL;
    free(files);
    return found;
}

static void show_login(void *context, const char *line)
{
    const struct site_connection *connection = context;

    run_say(connection->run, "site %s: %s", connection->run->plan.sites[connection->site].contact,
            line);
}

static void dial(void *context)
{
    struct site_connection *connection = context;
    const struct run *run = connection->run;
    const struct plan_site *site = &run->plan.sites[connection->site];
    const struct site_route *route = connection->route;

    if (route->contact.kind != SITE_AGENT && postpone_login(connection, &route->contact))
        return;
    connection->attempts++;
    connection->silent_ticks = 0;
    connection->received_at_tick = 0;
    if (route->contact.kind != SITE_AGENT) {
        const struct ssh_request request = {route, may_ask_user(connection), has_urls(connection),
                                            show_login};
        connection->http = ssh_open(&connection->ssh, run->loop, &request, &on_http, connection);
        connection->channel = connection->ssh.channel;
        if (route->contact.kind == SITE_SSH)
            http_pace(connection->http);
    } else {
        connection->channel =
            socket_channel_dial(run->loop, site->host, site->port, make_tls(connection));
        connection->http = http_open(connection->channel, &on_http, connection);
    }
    connection->handlers->opened(connection->context, connection->http);
}

struct site_connection *site_connection_open(struct run *run, unsigned site,
                                             const struct site_route *route, SSL_CTX *tls,
                                             const struct site_connection_handlers *handlers,
                                             void *context)
{
    struct site_connection *connection = xcalloc(1, sizeof *connection);

    *connection = (struct site_connection){.run = run,
                                           .site = site,
                                           .route = route,
                                           .tls = tls,
                                           .handlers = handlers,
                                           .context = context};
    connection->backoff = BACKOFF_RETRY(PAUSE_MIN_SECONDS, PAUSE_MAX_SECONDS);
    connection->may_widen = route->contact.kind == SITE_AGENT && can_afford_widening(run);
    connection->dial = task_create(run->loop, dial, connection);
    task_soon(connection->dial);
    return connection;
}

void site_connection_use_key(struct site_connection *connection, const char *key)
{
    connection->key = key;
    connection->attempts = connection->http ? 1 : 0;
}

struct http *site_connection_http(const struct site_connection *connection)
{
    return connection->http;
}

enum site_reach site_connection_reach(const struct site_connection *connection)
{
    if (connection->ssh.channel)
        return ssh_has_begun(&connection->ssh) ? SITE_AUTHENTICATED : SITE_LOGGING_IN;
    return connection->is_wide ? SITE_AUTHENTICATED : find_reach(connection->channel);
}

bool site_connection_is_busy(const struct site_connection *connection)
{
    return ssh_is_busy(&connection->ssh);
}

uint64_t site_connection_bytes_installed(const struct site_connection *connection)
{
    return ssh_bytes_installed(&connection->ssh);
}

bool site_connection_is_refused(const struct site_connection *connection)
{
    return connection->is_refused && !connection->http;
}

void site_connection_tick(struct site_connection *connection)
{
    double patience =
        connection->ssh.channel ? MIN(SSH_SILENT_TICKS_MAX, connection->run->plan.lease / 2) : 0;

    if (!connection->channel || ssh_is_busy(&connection->ssh))
        return;
    if (connection->channel->received - connection->received_at_tick > BYTES_WORTH_WIDENING)
        site_connection_widen(connection);
    if (connection->channel->received != connection->received_at_tick) {
        if (connection->received_at_tick) {
            connection->failures = 0;
            backoff_reset(&connection->backoff);
        }
        connection->received_at_tick = connection->channel->received;
        connection->silent_ticks = 0;
    } else if (++connection->silent_ticks
               >= MAX(patience, SILENT_TICKS_MAX) + (connection->received_at_tick ? 0 : 1)) {
        channel_fail(connection->channel, "it fell silent");
    }
}

void site_connection_close(struct site_connection *connection)
{
    if (!connection)
        return;
    enum site_reach reach = site_connection_reach(connection);
    /* An orderly close leaves ssh to end by itself, which it would not if the network is cut. */
    bool is_cut = connection->ssh.channel && connection->silent_ticks >= SILENT_TICKS_MAX;
    ssh_clear(&connection->ssh);
    if (reach == SITE_AUTHENTICATED && !is_cut)
        http_close(connection->http);
    else
        http_destroy(connection->http);
    stripe_dial_destroy(connection->stripe_dial);
    task_destroy(connection->dial);
    free(connection);
}
