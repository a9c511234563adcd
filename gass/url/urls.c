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

static SCHEMA(url_settings, OPTIONAL(url_settings, proxy), OPTIONAL(url_settings, trust),
              FIELD(url_settings, stamp), OPTIONAL(url_settings, inputs));
static SCHEMA(url_transfer, FIELD(url_transfer, url), FIELD(url_transfer, path),
              FIELD(url_transfer, action));
SCHEMA(url_batch, NESTED(url_batch, settings, url_settings),
       ARRAY(url_batch, transfers, count, url_transfer));

struct urls {
    struct event_base *loop;
    const struct url_handlers *handlers;
    void *context;
    struct url_batch batch; /* without its settings */
    size_t ended;
    struct channel *program; /* the program ends when this is closed */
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
    urls->partial = nullptr;
}

static void end_transfer(struct urls *urls, const char *why)
{
    remove_partial(urls);
    if (urls->ended < urls->batch.count)
        urls->handlers->ended(urls->context, urls->batch.transfers[urls->ended++].tag, why);
}

static void fail_the_rest(void *context)
{
    struct urls *urls = context;

    channel_drop(&urls->program);
    while (urls->ended < urls->batch.count)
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
            end_transfer(urls, frame.type == URL_DONE ? nullptr : text);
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
                          .mourner = task_create(loop, fail_the_rest, urls),
                          .why_gone = {URL_PROGRAM " ended early; the site's log may say why"}};
    return urls;
}

void urls_add(struct urls *urls, size_t tag, const char *url, const char *path,
              enum url_action action)
{
    *ARRAY_APPEND(urls->batch.transfers, urls->batch.count) =
        (struct url_transfer){tag, xstrdup(url), xstrdup(path), action};
}

/* Returns our end of its stdin and stdout, or -1. */
static int spawn_program(char *const *environment, struct error *err)
{
    char *program = path_of_component(URL_PROGRAM, err);
    const int fds[] = {PROCESS_SOCKET, PROCESS_SOCKET, STDERR_FILENO};
    const struct process_spec spec = {.arguments = (char *[]){program, nullptr},
                                      .environment = environment,
                                      .fds = fds,
                                      .fd_count = COUNT_OF(fds)};
    int socket = program ? subprocess_start(&spec, err).socket : -1;

    if (!program)
        error_format(err, "this gridrun has no " URL_PROGRAM
                          ", and so takes no URLs; stage the file from the submit host, or build "
                          "gridrun with libcurl");
    free(program);
    return socket;
}

void urls_start(struct urls *urls, const struct url_settings *settings, char *const *environment)
{
    static const struct channel_handlers handlers = {program_spoke, nullptr, program_spoke};

    if (!urls->batch.count)
        return;
    int socket = spawn_program(environment, &urls->why_gone);
    if (socket < 0) {
        task_soon(urls->mourner);
        return;
    }
    urls->program = socket_channel_open(urls->loop, socket, nullptr);
    const struct url_batch batch = {*settings, urls->batch.transfers, urls->batch.count};
    rest_send(urls->program, ENCODE(url_batch, &batch));
    channel_watch(urls->program, &handlers, urls);
}

void urls_destroy(struct urls *urls)
{
    if (!urls)
        return;
    channel_destroy(urls->program);
    remove_partial(urls);
    task_destroy(urls->mourner);
    CLEAR(url_batch, &urls->batch);
    free(urls);
}
