#include "gass/url/urls.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/io/socket_channel.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"

#include "common/util/subprocess.h"
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct urls {
    struct event_base *loop;
    const struct url_handlers *handlers;
    void *context;
    json_t *transfers;
    size_t ended;
    struct channel *program; /* which ends when this is closed */
    struct task *mourner;
    struct error why_gone;
    char *partial;
};

void urls_show(const char *url, struct error *shown)
{
    const char *host = strstr(url, "://");

    host = host ? host + strlen("://") : url;
    const char *at = memrchr(host, '@', strcspn(host, "/?")), *rest = at ? at + 1 : host;
    error_format(shown, "%.*s%.*s", (int)(host - url), url, (int)strcspn(rest, "?"), rest);
}

static void remove_partial(struct urls *urls)
{
    if (urls->partial)
        unlink(urls->partial);
    free(urls->partial);
    urls->partial = NULL;
}

static void end_transfer(struct urls *urls, const char *why)
{
    json_t *transfer = json_array_get(urls->transfers, urls->ended++);

    remove_partial(urls);
    if (transfer)
        urls->handlers->ended(urls->context, (size_t)json_get_integer(transfer, "tag"), why);
}

static void fail_the_rest(void *context)
{
    struct urls *urls = context;

    channel_drop(&urls->program);
    while (urls->ended < json_array_size(urls->transfers))
        end_transfer(urls, urls->why_gone.text);
}

static void program_spoke(void *context)
{
    struct urls *urls = context;
    struct frame frame;

    while (frame_take(urls->program, &frame)) {
        char *text = xcalloc(frame.size + 1, 1);
        evbuffer_remove(urls->program->input, text, frame.size);
        if (frame.type == URL_MOVING)
            urls->handlers->moving(urls->context);
        else if (frame.type != URL_PARTIAL)
            end_transfer(urls, frame.type == URL_DONE ? NULL : text);
        else if (!urls->partial)
            urls->partial = xstrdup(text);
        free(text);
    }
    if (urls->program->input_ended || urls->program->failure)
        fail_the_rest(urls);
}

struct urls *urls_create(struct event_base *loop, const struct url_handlers *handlers,
                         void *context)
{
    struct urls *urls = xcalloc(1, sizeof *urls);

    *urls = (struct urls){.loop = loop,
                          .handlers = handlers,
                          .context = context,
                          .transfers = json_array(),
                          .mourner = task_create(loop, fail_the_rest, urls),
                          .why_gone = {URL_PROGRAM " ended early; the site's log may say why"}};
    return urls;
}

void urls_add(struct urls *urls, size_t tag, const char *url, const char *path,
              enum url_action action)
{
    json_array_append_new(urls->transfers, json_pack("{sI so so sb sb}", "tag", (json_int_t)tag,
                                                     "url", json_bytes(url), "path",
                                                     json_bytes(path), "store", action != URL_FETCH,
                                                     "omits_inputs", action == URL_STORE_CHANGES));
}

/* Returns our end of its stdin and stdout, or -1. */
static int spawn_program(char *const *environment, struct error *err)
{
    char *program = path_of_component(URL_PROGRAM, err);
    const int fds[] = {PROCESS_SOCKET, PROCESS_SOCKET, STDERR_FILENO};
    const struct process_spec spec = {.arguments = (char *[]){program, NULL},
                                      .environment = environment,
                                      .fds = fds,
                                      .fd_count = COUNT_OF(fds)};
    int socket = program ? subprocess_start(&spec, err).socket : -1;

    free(program);
    return socket;
}

void urls_start(struct urls *urls, const struct url_settings *settings)
{
    static const struct channel_handlers handlers = {program_spoke, NULL, program_spoke};

    if (!json_array_size(urls->transfers))
        return;
    int socket = spawn_program(settings->environment, &urls->why_gone);
    if (socket < 0) {
        task_soon(urls->mourner);
        return;
    }
    urls->program = socket_channel_open(urls->loop, socket, NULL);
    rest_send(urls->program,
              json_pack("{ss? so so sI sO}", "proxy", settings->proxy, "inputs",
                        json_bytes(settings->inputs), "trust", json_bytes(settings->trust), "stamp",
                        (json_int_t)settings->stamp, "transfers", urls->transfers));
    channel_watch(urls->program, &handlers, urls);
}

void urls_destroy(struct urls *urls)
{
    if (!urls)
        return;
    channel_destroy(urls->program);
    remove_partial(urls);
    task_destroy(urls->mourner);
    json_decref(urls->transfers);
    free(urls);
}
