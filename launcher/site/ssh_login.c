#include "launcher/site/ssh_login.h"

#include "common/io/socket_channel.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "common/util/terminal.h"
#include "common/util/text.h"
#include "gass/install/installer.h"
#include "launcher/site/ssh_refusals.h"
#include "protocol/event.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* How often a login that waits is looked at; how long the user gets to follow what ssh has printed,
 * which is sshd's usual limit; and how long an installation may stand still. */
static const double WATCH_SECONDS = 0.5, APPROVAL_SECONDS = 120, INSTALL_SILENCE_SECONDS = 60;
enum { MESSAGES_LIMIT = 4096 };

static bool may_install(const struct site_defaults *defaults)
{
    return !defaults->agent && (!defaults->install || strcasecmp(defaults->install, "never") != 0);
}

/* Written so that any login shell passes it to sh unchanged. */
static char *write_remote_command(const struct ssh_request *request)
{
    const struct site_defaults *defaults = &request->route->defaults;
    const char *place = defaults->install && strcasecmp(defaults->install, "auto") != 0
                            ? defaults->install
                            : nullptr;
    char *command = may_install(defaults)
                        ? installer_site_command(place, request->with_urls, &(struct error){})
                        : nullptr;

    if (command)
        return command;
    if (defaults->agent)
        return xasprintf("%s --stdio", defaults->agent);
    return xstrdup("sh -c 'exec env \"$(" INSTALLER_FIND_AGENT " || echo gridagent)\" --stdio'");
}

static void write_command(const struct ssh_request *request, struct strv *command)
{
    const struct contact *contact = &request->route->contact;
    const struct site_defaults *defaults = &request->route->defaults;

    /* The user's ssh command is shell text. Our own words go in as arguments, unparsed. */
    strv_add_all(command, (char *[]){"/bin/sh", "-c", nullptr});
    strv_take(command, xasprintf("exec %s \"$@\"", defaults->ssh ? defaults->ssh : "ssh"));
    strv_add_all(command, (char *[]){"sh", "-T", "-oClearAllForwardings=yes",
                                     "-oRemoteCommand=none", nullptr});
    if (!request->may_ask)
        strv_add(command, "-oBatchMode=yes");
    if (contact->user)
        strv_take(command, xasprintf("-l%s", contact->user));
    if (contact->port)
        strv_take(command, xasprintf("-p%d", contact->port));
    strv_add_all(command, (char *[]){"--", contact->host, nullptr});
    strv_take(command, write_remote_command(request));
}

/* If the session's program is missing, starting it fails and says so. */
static void write_local_command(const struct site_route *route, struct strv *command)
{
    struct error ignored;
    char *session = path_of_component("gridrun-session", &ignored);

    strv_take(command, session ? session : xstrdup("gridrun-session"));
    strv_add_all(command, (char *[]){"--stdio", (char *)route->local_config, nullptr});
}

static void write_environment(bool may_ask, struct strv *environment)
{
    struct error ignored;
    char *askpass =
        may_ask && terminal_path() ? path_of_component("gridrun-askpass", &ignored) : nullptr;

    strv_add_all(environment, environ);
    if (askpass) {
        strv_set(environment, "SSH_ASKPASS", askpass);
        strv_set(environment, "SSH_ASKPASS_REQUIRE", "force");
        strv_set(environment, TERMINAL_VARIABLE, terminal_path());
    }
    free(askpass);
}

/* A question that ssh asks shows them itself. */
static void show_messages(struct ssh_login *login)
{
    struct strv lines = {};
    char *news = terminal_is_asking() ? nullptr : subprocess_take_news(login->messages);

    strv_split(&lines, news ? news : "", "\r\n");
    for (size_t i = 0; i < lines.count; i++)
        login->request.show(login->context, lines.items[i]);
    if (lines.count)
        login->busy_until = time_monotonic() + APPROVAL_SECONDS;
    strv_clear(&lines);
    free(news);
}

static void watch(void *context)
{
    struct ssh_login *login = context;
    const struct installer_state *state = installer_state(login->channel);

    if (state->is_greeted)
        return;
    if (!state->was_asked && login->request.may_ask)
        show_messages(login);
    else if (state->was_asked && login->channel->received != login->received_at_watch)
        login->busy_until = time_monotonic() + INSTALL_SILENCE_SECONDS;
    if (state->was_asked)
        login->received_at_watch = login->channel->received;
    task_after(login->watcher, WATCH_SECONDS);
}

struct http *ssh_open(struct ssh_login *login, struct event_base *loop,
                      const struct ssh_request *request, const struct http_handlers *handlers,
                      void *context)
{
    const struct site_route *route = request->route;
    struct strv command = {}, environment = {};
    struct error err;

    *login = (struct ssh_login){
        .messages = subprocess_create_capture(), .request = *request, .context = context};
    bool is_local = route->contact.kind == SITE_THIS_MACHINE;
    if (is_local)
        write_local_command(route, &command);
    else
        write_command(request, &command);
    write_environment(request->may_ask && !is_local, &environment);
    struct subprocess ssh = subprocess_start(
        &(struct process_spec){.arguments = command.items,
                               .environment = environment.items,
                               .fds = (int[]){PROCESS_SOCKET, PROCESS_SOCKET, login->messages},
                               .fd_count = 3},
        &err);
    if (ssh.pid < 0)
        dprintf(login->messages, "%s\n", err.text);
    login->channel = installer_open(socket_channel_open_process(loop, ssh.socket, ssh.pid),
                                    PROTOCOL_GREETING, request->with_urls);
    login->watcher = task_create(loop, watch, login);
    if (!is_local)
        task_after(login->watcher, WATCH_SECONDS);
    strv_clear(&environment);
    strv_clear(&command);
    return http_open(login->channel, handlers, context);
}

bool ssh_has_begun(const struct ssh_login *login)
{
    return installer_state(login->channel)->is_greeted;
}

bool ssh_is_busy(const struct ssh_login *login)
{
    return login->channel
           && (terminal_is_asking()
               || (!ssh_has_begun(login) && time_monotonic() < login->busy_until));
}

uint64_t ssh_bytes_installed(const struct ssh_login *login)
{
    return login->channel && !ssh_has_begun(login) ? installer_state(login->channel)->bytes_sent
                                                   : 0;
}

static bool has_any(const char *line, const char *const *signs)
{
    while (*signs && !strstr(line, *signs))
        signs++;
    return *signs;
}

static const char *const refusals[] = {"Permission denied (", "Too many authentication failures",
                                       "Host key verification failed", nullptr};

/* The last line on stderr that tells something; or else on stdout, where nologin and the like say
 * why. After a jump host's failure, ssh goes on to report what followed from it. */
static void find_cause(const struct ssh_login *login, struct error *cause)
{
    static const char *const consequences[] = {"by UNKNOWN port", "kex_exchange_identification",
                                               "stdio forwarding failed", "Disconnected from",
                                               nullptr};
    char *said = subprocess_read_tail(login->messages, MESSAGES_LIMIT);
    struct strv lines = {};

    cause->text[0] = '\0';
    strv_split(&lines, said, "\r\n\f");
    for (size_t i = 0; i < lines.count; i++)
        if (i == 0 || !has_any(lines.items[i], consequences))
            error_format(cause, "%s", lines.items[i]);
    if (!lines.count && !ssh_has_begun(login))
        *cause = installer_state(login->channel)->last_line;
    if (!cause->text[0])
        error_format(cause, "%s", login->channel->failure ? login->channel->failure : "it ended");
    strv_clear(&lines);
    free(said);
}

static bool lacks_agent(const char *said, const char *agent)
{
    return strstr(said, basename(agent))
           && (strstr(said, "not found") || strstr(said, "No such file"))
           && !strstr(said, "libraries") && !strstr(said, "version");
}

void ssh_explain(const struct ssh_login *login, struct error *err)
{
    const struct site_route *route = login->request.route;
    const struct installer_state *state = installer_state(login->channel);
    const char *agent = route->defaults.agent ? route->defaults.agent : "gridagent";
    const char *advice =
        route->defaults.agent
            ? "remove \"agent\" from sites.conf, so that gridrun installs itself, or correct it"
            : "remove \"install = never\" from sites.conf, or install gridrun " PACKAGE_VERSION
              " there";
    struct error said;

    find_cause(login, &said);
    if (route->contact.kind == SITE_THIS_MACHINE)
        error_format(err, "its agent has stopped: %s; check gridrun's installation", said.text);
    else if (state->is_greeted)
        error_format(err, "the ssh connection broke: %s; check the network", said.text);
    else if (state->failure.text[0])
        *err = state->failure;
    else if (!may_install(&route->defaults) && strstr(said.text, "--stdio"))
        error_format(err, "its %s is too old for ssh logins; %s", agent, advice);
    else if (text_after(said.text, INSTALLER_FAILURE) || text_after(said.text, "gridagent: "))
        *err = said;
    else if (state->was_asked)
        error_format(err, "installing gridrun there broke off: %s; try again", said.text);
    else if (strstr(said.text, "gridagent") && strstr(said.text, "libraries"))
        error_format(err, "%s; install gridrun there again", said.text);
    else if (!may_install(&route->defaults) && lacks_agent(said.text, agent))
        error_format(err, "it has no %s; %s", agent, advice);
    else if (route->contact.port && !ssh_is_refused(login))
        error_format(
            err,
            "cannot log in: %s; check that plain ssh to port %d works, or, if that is a count "
            "of ranks, write ssh://%s/fork:%d",
            said.text, route->contact.port, route->contact.host, route->contact.port);
    else
        error_format(err, "cannot log in: %s; check that plain ssh to the site works", said.text);
}

bool ssh_is_refused(const struct ssh_login *login)
{
    if (!login->channel || ssh_has_begun(login))
        return false;
    char *said = subprocess_read_tail(login->messages, MESSAGES_LIMIT);
    bool is_refused = has_any(said, refusals);
    free(said);
    return is_refused;
}

void ssh_clear(struct ssh_login *login)
{
    if (!login->channel)
        return;
    const struct contact *contact = &login->request.route->contact;
    if (ssh_is_refused(login))
        ssh_refusals_add(contact);
    else if (ssh_has_begun(login) && contact->kind == SITE_SSH)
        ssh_refusals_clear(contact);
    task_destroy(login->watcher);
    close(login->messages);
    login->channel = nullptr;
}
