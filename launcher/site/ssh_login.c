#include "launcher/site/ssh_login.h"

#include "common/io/socket_channel.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "common/util/terminal.h"
#include "common/util/text.h"
#include "launcher/site/ssh_refusals.h"
#include "protocol/event.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* A login that runs a command often has a bare PATH, and "make install" puts gridagent in sbin.
 * Written so that any login shell passes it to sh unchanged. */
static const char find_agent[] =
    "sh -c 'exec env "
    "\"$(PATH=$PATH:$HOME/.local/sbin:$HOME/sbin:$HOME/opt/sbin:/usr/local/sbin:/usr/sbin;"
    " command -v gridagent || echo gridagent)\" --stdio'";

static void write_command(const struct contact *contact, const struct site_defaults *defaults,
                          bool may_ask, struct strv *command)
{
    /* The user's ssh command is shell text. Our own words go in as arguments, unparsed. */
    strv_add_all(command, (char *[]){"/bin/sh", "-c", nullptr});
    strv_take(command, xasprintf("exec %s \"$@\"", defaults->ssh ? defaults->ssh : "ssh"));
    strv_add_all(command, (char *[]){"sh", "-T", "-oClearAllForwardings=yes",
                                     "-oRemoteCommand=none", nullptr});
    if (!may_ask)
        strv_add(command, "-oBatchMode=yes");
    if (contact->user)
        strv_take(command, xasprintf("-l%s", contact->user));
    if (contact->port)
        strv_take(command, xasprintf("-p%d", contact->port));
    strv_add_all(command, (char *[]){"--", contact->host, nullptr});
    strv_take(command,
              defaults->agent ? xasprintf("%s --stdio", defaults->agent) : xstrdup(find_agent));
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

struct http *ssh_open(struct ssh_login *login, struct event_base *loop,
                      const struct site_route *route, bool may_ask,
                      const struct http_handlers *handlers, void *context)
{
    struct strv command = {}, environment = {};
    struct error err;

    *login = (struct ssh_login){.messages = subprocess_create_capture(), .route = route};
    bool is_local = route->contact.kind == SITE_THIS_MACHINE;
    if (is_local)
        write_local_command(route, &command);
    else
        write_command(&route->contact, &route->defaults, may_ask, &command);
    write_environment(may_ask && !is_local, &environment);
    struct subprocess ssh = subprocess_start(
        &(struct process_spec){.arguments = command.items,
                               .environment = environment.items,
                               .fds = (int[]){PROCESS_SOCKET, PROCESS_SOCKET, login->messages},
                               .fd_count = 3},
        &err);
    if (ssh.pid < 0)
        dprintf(login->messages, "%s\n", err.text);
    login->channel = socket_channel_open_process(loop, ssh.socket, ssh.pid);
    strv_clear(&environment);
    strv_clear(&command);
    struct http *http = http_open(login->channel, handlers, context);
    http_skip_until(http, PROTOCOL_GREETING);
    return http;
}

void ssh_explain(const struct ssh_login *login, const struct http *http, struct error *err)
{
    const struct site_route *route = login->route;
    const char *agent = route->defaults.agent ? route->defaults.agent : "gridagent";
    bool is_local = route->contact.kind == SITE_THIS_MACHINE;
    struct error said;

    subprocess_explain_end(is_local ? agent : "ssh", login->messages, 0, &said);
    if (lseek(login->messages, 0, SEEK_END) == 0)
        error_format(&said, "%s", login->channel->failure ? login->channel->failure : "it ended");
    if (is_local)
        error_format(err, "its agent has stopped: %s; check gridrun's installation", said.text);
    else if (http_has_begun(http))
        error_format(err, "the ssh connection broke: %s; check the network", said.text);
    else if (strstr(said.text, "--stdio"))
        error_format(err,
                     "its %s is too old for ssh logins; install gridrun %s there with "
                     "\"./configure --prefix=$HOME/.local && make install\"",
                     agent, PACKAGE_VERSION);
    else if (strstr(said.text, basename(agent))
             && (strstr(said.text, "not found") || strstr(said.text, "No such file")))
        error_format(err,
                     "it has no %s; install gridrun there with \"./configure --prefix=$HOME/.local "
                     "&& make install\", or give its path as \"agent\" in sites.conf",
                     agent);
    else if (text_after(said.text, "gridagent: "))
        error_format(err, "%s", said.text);
    else
        error_format(err, "cannot log in: %s; check that plain ssh to the site works", said.text);
}

bool ssh_is_refused(const struct ssh_login *login, const struct http *http)
{
    static const char *const signs[] = {"Permission denied (", "Too many authentication failures",
                                        "Host key verification failed"};
    bool is_refused = false;

    if (!login->channel || http_has_begun(http))
        return false;
    /* Search more than the last line: after a jump host's refusal, ssh prints more. */
    char *said = subprocess_read_tail(login->messages, 4096);
    for (size_t i = 0; i < COUNT_OF(signs) && !is_refused; i++)
        is_refused = strstr(said, signs[i]);
    free(said);
    return is_refused;
}

void ssh_clear(struct ssh_login *login, const struct http *http)
{
    if (!login->channel)
        return;
    if (ssh_is_refused(login, http))
        ssh_refusals_add(&login->route->contact);
    else if (http_has_begun(http) && login->route->contact.kind == SITE_SSH)
        ssh_refusals_clear(&login->route->contact);
    close(login->messages);
    login->channel = nullptr;
}
