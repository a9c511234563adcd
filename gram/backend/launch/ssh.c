/* Each node is reached through a tether, which keeps an OpenSSH
 * session open between the account's jobs: see gram/node/ssh_mux/tether.h. */
#include "common/io/frame.h"
#include "common/io/local_socket.h"
#include "common/io/socket_channel.h"
#include "common/util/digest.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "gass/install/installer.h"
#include "gass/install/runtime.h"
#include "gram/backend/launch/helper_launcher.h"
#include "gram/node/ssh_mux/tether.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* The last attempt opens a session of its own, whatever other jobs have opened meanwhile. */
enum { ATTEMPTS = 3 };

/* These come after the administrator's options, which win because ssh keeps the first value it is
 * given. ControlPath=none turns off ssh's own connection sharing, which could reuse a stale one. */
static char *const ssh_options[] = {
    "-T",
    "-oBatchMode=yes",
    "-oConnectTimeout=10",
    "-oServerAliveInterval=10",
    "-oControlPath=none",
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "--",
    nullptr,
};

struct ssh_node {
    struct allocation *allocation;
    size_t index;
    char *folder, *socket_name;
    struct channel *tether;
    unsigned attempts;
    bool started;
};

/* ssh gives the node's shell one line of text. A runtime installs itself on nodes too. */
static char *standby_command(const char *program)
{
    static const char tail[] = "' " STANDBY_OPTION;
    char *runtime = runtime_own_folder();
    char *start =
        runtime ? xasprintf("exec sh -c '%s' sh '", installer_node_script) : xstrdup("exec '");
    char *command = xcalloc(strlen(start) + 4 * strlen(program) + sizeof tail, 1);
    char *end = stpcpy(command, start);

    free(start);
    free(runtime);
    for (; *program; program++) {
        if (*program == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = *program;
    }
    memcpy(end, tail, sizeof tail);
    return command;
}

static void hash_words(EVP_MD_CTX *hasher, const struct strv *words)
{
    for (size_t i = 0; i < words->count; i++)
        EVP_DigestUpdate(hasher, words->items[i], strlen(words->items[i]) + 1);
}

/* A session is used again only while everything that went into opening it is the same. */
static char *name_socket(const struct allocation *allocation, const char *node)
{
    EVP_MD_CTX *hasher = digest_start();
    struct strv facts = {};
    struct stat helper = {};

    stat(allocation->helper, &helper);
    strv_add(&facts, node);
    strv_add(&facts, allocation->helper);
    strv_take(&facts,
              xasprintf("%ju %jd.%ld %f", (uintmax_t)helper.st_ino, (intmax_t)helper.st_ctim.tv_sec,
                        helper.st_ctim.tv_nsec, allocation->service->keep_open));
    hash_words(hasher, &facts);
    hash_words(hasher, &allocation->service->remote_shell);
    hash_words(hasher, &allocation->config->environment);
    char *name = xasprintf("%.32s", digest_finish(hasher).text);
    EVP_MD_CTX_free(hasher);
    strv_clear(&facts);
    return name;
}

/* Start a tether process. Returns a connection to it, or -1. */
static int spawn_tether(const struct ssh_node *node, int listener, struct error *err)
{
    const struct allocation *allocation = node->allocation;
    const int fds[] = {PROCESS_NULL, PROCESS_NULL, PROCESS_NULL, [TETHER_LISTENER_FD] = listener,
                       [TETHER_FIRST_CLIENT_FD] = PROCESS_SOCKET};
    struct strv command = {};

    strv_add_all(&command,
                 (char *[]){(char *)allocation->helper, TETHER_OPTION, node->socket_name, nullptr});
    strv_take(&command, xasprintf("%f", allocation->service->keep_open));
    strv_add_all(&command, allocation->service->remote_shell.items);
    strv_add_all(&command, ssh_options);
    strv_add(&command, allocation->nodes.items[node->index]);
    strv_take(&command, standby_command(allocation->helper));
    int socket = subprocess_start(&(struct process_spec){.arguments = command.items,
                                                         .environment = allocation->environment,
                                                         .directory = node->folder,
                                                         .fds = fds,
                                                         .fd_count = COUNT_OF(fds)},
                                  err)
                     .socket;
    strv_clear(&command);
    return socket;
}

/* Returns a connection to a new tether, or -1. Its socket is bound here, before it starts, so that
 * other jobs find it at once. */
static int open_tether(const struct ssh_node *node, struct error *err)
{
    char *path = path_join(node->folder, node->socket_name);

    unlink(path);
    free(path);
    if (folder_create(node->folder, S_IRWXU, err) < 0)
        return -1;
    /* If another job has just taken the name, this tether serves ours alone. */
    int listener =
        local_socket_listen(node->folder, node->socket_name, SOCK_STREAM | SOCK_NONBLOCK);
    int socket = spawn_tether(node, listener < 0 ? PROCESS_NULL : listener, err);
    if (listener >= 0)
        close(listener);
    return socket;
}

static task_function tether_readable;

static int ask_for_helper(struct ssh_node *node, struct error *err)
{
    static const struct channel_handlers handlers = {tether_readable, nullptr, tether_readable};
    int socket = -1;

    if (++node->attempts < ATTEMPTS)
        socket = local_socket_connect(node->folder, node->socket_name, SOCK_STREAM | SOCK_NONBLOCK);
    if (socket < 0 && (socket = open_tether(node, err)) < 0)
        return -1;
    node->tether = socket_channel_open(node->allocation->loop, socket, nullptr);
    channel_watch(node->tether, &handlers, node);
    frame_put_json(node->tether->output, TETHER_START, 0,
                   allocation_node_config(node->allocation, (long)node->index));
    channel_flush(node->tether);
    return 0;
}

/* `why` is nullptr if the helper ended well. */
static void helper_ended(struct ssh_node *node, const char *why)
{
    struct allocation *allocation = node->allocation;

    channel_drop(&node->tether);
    if (why)
        allocation->handlers->failed(allocation->context, (long)node->index, why);
}

static void tether_readable(void *context)
{
    struct ssh_node *node = context;
    struct frame frame;
    struct error err = {"its ssh session was closed"};

    while (node->tether && frame_take(node->tether, &frame)) {
        json_t *body = frame_take_json(node->tether, &frame);
        node->started |= frame.type == TETHER_STARTED;
        struct tether_ended ended;
        if (frame.type == TETHER_ENDED && DECODE(tether_ended, body, &ended, &err) == 0) {
            helper_ended(node, ended.why);
            CLEAR(tether_ended, &ended);
        }
        json_decref(body);
    }
    if (!node->tether || (!node->tether->input_ended && !node->tether->failure))
        return;
    channel_drop(&node->tether);
    if (node->started || node->attempts == ATTEMPTS || ask_for_helper(node, &err) < 0)
        helper_ended(node, err.text);
}

static int start(struct allocation *allocation, struct error *err)
{
    struct ssh_node *nodes = xcalloc(allocation->nodes.count, sizeof *nodes);

    allocation->launcher_state = nodes;
    for (size_t i = 0; i < allocation->nodes.count; i++) {
        nodes[i] = (struct ssh_node){
            .allocation = allocation,
            .index = i,
            .folder = path_join(allocation->account_folder, "ssh"),
            .socket_name = name_socket(allocation, allocation->nodes.items[i]),
        };
        if (allocation_is_head(allocation, (long)i)
                ? allocation_run_on_head(allocation, (long)i, err) < 0
                : ask_for_helper(&nodes[i], err) < 0)
            return -1;
    }
    return 0;
}

/* When its connection closes, a tether stops the helper if that still runs. */
static void release(struct allocation *allocation)
{
    struct ssh_node *nodes = allocation->launcher_state;

    for (size_t i = 0; nodes && i < allocation->nodes.count; i++)
        channel_drop(&nodes[i].tether);
}

static void clear(struct allocation *allocation)
{
    struct ssh_node *nodes = allocation->launcher_state;

    release(allocation);
    for (size_t i = 0; i < allocation->nodes.count; i++) {
        free(nodes[i].folder);
        free(nodes[i].socket_name);
    }
    free(nodes);
}

const struct launcher ssh_launcher = {
    .head_variable = "SSH_CONNECTION",
    .start = start,
    .release = release,
    .clear = clear,
};
