#include "gass/install/installer.h"

#include "common/io/socket_channel.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "common/util/text.h"
#include "gass/install/runtime.h"

#include <sys/param.h>
#include <unistd.h>

/* The site starts a process for each piece. */
enum { PIECE_SIZE = 256 << 10, LINE_MAX_LENGTH = 4096 };

#define WANTED "gridrun is wanted on "
#define FOLLOWS "gridrun-runtime-follows-5f0c9a7e41d3"

/* A function that says whether the runtime in $1 has all its files. A purge of old files, or a
 * crash, may have taken some. */
#define WHOLE                                                                                      \
    "whole() { [ -s \"$1/unpacked\" ] && while read -r f; do [ -s \"$1/$f\" ] || return; done "    \
    "<\"$1/unpacked\"; }; "

/* The end of both scripts, which have set the folder $d and the function that runs from it. They
 * hold no single quote, backslash, "!" or newline, so csh and fish pass them on unchanged. */
#define ASK_AND_RUN(advice)                                                                        \
    "echo; echo " WANTED "$(uname -m); "                                                           \
    "(LC_ALL=C; l=; until [ \"$l\" = " FOLLOWS " ]; do read -r l || exit; done) && read -r n && "  \
    "sh -c \"$(head -c \"$n\")\" sh \"$d\" \"" advice "\" || exit; "                               \
    "run \"$@\"; echo \"" INSTALLER_FAILURE "in $d: that name is taken; " advice "\" >&2; exit 1"

static const char unpack_script[] = {
#embed "unpack.sh"
    , '\0'};

/* Anyone can make names in the temporary folder, so the runtime there must be our own. */
const char installer_node_script[] =
    "[ -x \"$1\" ] && exec \"$@\"; p=${1##*/} d=${1%/*}; shift; "
    "d=${TMPDIR:-/tmp}/${d##*/}-$(id -u); " WHOLE
    "run() { r=$(cd \"$d\" 2>/dev/null && [ -O . ] && pwd -P) && whole \"$r\" && "
    "exec \"$r/$p\" \"$@\"; }; run \"$@\"; " ASK_AND_RUN(
        "set install in sites.conf to a folder that the nodes share");

char *installer_site_command(const char *place, bool with_urls, struct error *err)
{
    static const char rest[] = WHOLE
        "run() { whole \"$d\" && [ -x \"$d/gridrun-session\" ] && exec \"$d/gridrun-session\" "
        "--stdio; }; run; "
        /* One that has libcurl serves as well. */
        "o=$d d=${d%-*}-urls-${d##*-}; run; d=$o; "
        "a=$(" INSTALLER_FIND_AGENT ") && "
        "[ \"$(\"$a\" --version 2>/dev/null </dev/null)\" = \"gridagent " PACKAGE_VERSION "\" ] && "
        "exec \"$a\" --stdio; " ASK_AND_RUN("set install in sites.conf to another folder there");
    char *name = runtime_name(with_urls, err);
    const char *below_home = place ? text_after(place, "~/") : nullptr;
    char *operand =
        !place ? xstrdup("")
               : xasprintf("\"%s%s\"", below_home ? "$HOME/" : "", below_home ? below_home : place);
    char *command = name ? xasprintf("sh -c 'd=${1-${XDG_DATA_HOME:-$HOME/.local/share}/gridrun}"
                                     "/%s-$(uname -m); %s' sh %s",
                                     name, rest, operand)
                         : nullptr;

    free(operand);
    free(name);
    return command;
}

struct installer {
    struct channel channel;
    struct channel *shell;
    const char *greeting;
    bool with_urls, is_sending;
    struct installer_state state;
    struct evbuffer *early; /* a copy of what was sent before the greeting */
    struct channel *packer;
    int packer_messages;
};

static void fail(struct installer *installer)
{
    channel_drop(&installer->packer);
    channel_fail(&installer->channel, installer->state.failure.text);
}

static void send_output(struct channel *channel)
{
    struct installer *installer = (struct installer *)channel;
    struct channel *shell = installer->shell;
    size_t size = evbuffer_get_length(channel->output);

    /* Output waits here, where its owner sees that there is no room. */
    if (installer->is_sending || (size && evbuffer_get_length(shell->output)))
        return;
    if (size && !installer->state.is_greeted && !installer->state.was_asked)
        evbuffer_add(installer->early, evbuffer_pullup(channel->output, -1), size);
    evbuffer_add_buffer(shell->output, channel->output);
    if (channel->output_ended)
        channel_end(shell);
    channel_flush(shell);
    if (shell->end_sent && !channel->end_sent) {
        channel->end_sent = true;
        channel_notify(channel, CHANNEL_WRITABLE);
    }
}

static void finish_sending(struct installer *installer)
{
    struct error said;

    subprocess_explain_end("gridrun-pack", installer->packer_messages, 0, &said);
    char *messages = subprocess_read_tail(installer->packer_messages, LINE_MAX_LENGTH);
    bool is_packed = text_after(messages, "packed\n") || strstr(messages, "\npacked\n");
    free(messages);
    if (!is_packed || installer->packer->failure) {
        error_format(&installer->state.failure, "cannot send it gridrun: %s", said.text);
        fail(installer);
        return;
    }
    channel_drop(&installer->packer);
    evbuffer_add_printf(installer->shell->output, "0\n");
    evbuffer_add_buffer(installer->shell->output, installer->early);
    installer->is_sending = false;
}

static void send_pieces(struct installer *installer)
{
    struct channel *packer = installer->packer, *shell = installer->shell;
    size_t size;

    while (channel_has_room(shell) && (size = MIN(evbuffer_get_length(packer->input), PIECE_SIZE))
           && (size == PIECE_SIZE || packer->input_ended)) {
        evbuffer_add_printf(shell->output, "%zu\n", size);
        evbuffer_remove_buffer(packer->input, shell->output, size);
        installer->state.bytes_sent += size;
    }
    if (channel_is_exhausted(packer) || packer->failure)
        finish_sending(installer);
}

static void write_shell(void *context)
{
    struct installer *installer = context;

    if (installer->packer)
        send_pieces(installer);
    channel_flush(&installer->channel);
}

static bool is_machine_name(const char *text)
{
    return *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static void start_sending(struct installer *installer, const char *machine)
{
    static const struct channel_handlers handlers = {write_shell, nullptr, write_shell};
    struct error *err = &installer->state.failure;
    char *program = path_of_component("gridrun-pack", err);
    const struct process_spec spec = {
        .arguments =
            (char *[]){program, (char *)machine, installer->with_urls ? "urls" : nullptr, nullptr},
        .environment = environ,
        .fds = (int[]){PROCESS_NULL, PROCESS_SOCKET, PROCESS_CAPTURE},
        .fd_count = 3};
    struct subprocess packer =
        program ? subprocess_start(&spec, err) : (struct subprocess){-1, -1, -1};

    free(program);
    installer->state.was_asked = installer->is_sending = true;
    installer->packer_messages = packer.capture;
    if (packer.pid < 0) {
        fail(installer);
        return;
    }
    installer->packer =
        socket_channel_open_process(installer->channel.loop, packer.socket, packer.pid);
    channel_watch(installer->packer, &handlers, installer);
    evbuffer_add_printf(installer->shell->output, "\n" FOLLOWS "\n%zu\n" WHOLE "%s",
                        strlen(WHOLE) + strlen(unpack_script), unpack_script);
}

static bool is_greeting(const char *line, const char *greeting)
{
    const char *rest = text_after(greeting + strlen("\n"), line);

    return rest && strcmp(rest, "\n") == 0;
}

static void take_line(struct installer *installer, const char *line)
{
    const char *machine = text_after(line, WANTED);

    if (is_greeting(line, installer->greeting))
        installer->state.is_greeted = true;
    else if (machine && is_machine_name(machine) && !installer->state.was_asked
             && !installer->shell->output_ended)
        start_sending(installer, machine);
    else if (!machine && line[strspn(line, " \t\r")])
        error_format(&installer->state.last_line, "%s", line);
}

/* These bytes count as received, so that a site which is installing does not seem silent. */
static void read_lines(struct installer *installer)
{
    struct evbuffer *input = installer->shell->input;
    size_t before = evbuffer_get_length(input);

    for (char *line;
         !installer->state.is_greeted && (line = evbuffer_readln(input, nullptr, EVBUFFER_EOL_LF));
         free(line))
        take_line(installer, line);
    if (!installer->state.is_greeted
        && (evbuffer_get_length(input) > LINE_MAX_LENGTH || installer->shell->input_ended))
        evbuffer_drain(input, evbuffer_get_length(input));
    installer->channel.received += before - evbuffer_get_length(input);
}

static void read_shell(void *context)
{
    struct installer *installer = context;
    struct channel *channel = &installer->channel, *shell = installer->shell;

    if (!installer->state.is_greeted)
        read_lines(installer);
    if (installer->state.is_greeted
        && (evbuffer_get_length(channel->input) < channel->input_limit || shell->failure))
        evbuffer_add_buffer(channel->input, shell->input);
    if (channel_is_exhausted(shell) && !channel->input_ended) {
        channel->input_ended = true;
        channel_notify(channel, CHANNEL_READABLE);
    }
    if (shell->failure)
        channel_fail(channel, shell->failure);
}

static void make_room(struct channel *channel, size_t)
{
    struct channel *shell = ((struct installer *)channel)->shell;

    if (evbuffer_get_length(shell->input))
        channel_reread(shell);
}

static void release(struct channel *channel)
{
    struct installer *installer = (struct installer *)channel;

    channel_destroy(installer->packer);
    if (installer->packer_messages >= 0)
        close(installer->packer_messages);
    channel_destroy(installer->shell);
    evbuffer_free(installer->early);
}

struct channel *installer_open(struct channel *shell, const char *greeting, bool with_urls)
{
    static const struct channel_kind kind = {send_output, make_room, release};
    static const struct channel_handlers handlers = {read_shell, write_shell, read_shell};
    struct installer *installer = xcalloc(1, sizeof *installer);

    *installer = (struct installer){.shell = shell,
                                    .greeting = greeting,
                                    .with_urls = with_urls,
                                    .early = xcheck(evbuffer_new()),
                                    .packer_messages = -1};
    channel_init(&installer->channel, shell->loop, &kind);
    channel_watch(shell, &handlers, installer);
    return &installer->channel;
}

const struct installer_state *installer_state(const struct channel *channel)
{
    return &((const struct installer *)channel)->state;
}
