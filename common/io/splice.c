#include "common/io/splice.h"

#include "common/io/http.h"
#include "common/util/memory.h"

struct splice {
    struct channel *a, *b;
    task_function *finished;
    void *context;
};

void splice_move(struct channel *from, struct channel *to)
{
    if (channel_has_room(to))
        evbuffer_add_buffer(to->output, from->input);
    if (channel_is_exhausted(from))
        channel_end(to);
}

static void finish(struct splice *splice)
{
    struct splice was = *splice;

    free(splice);
    if (was.finished)
        was.finished(was.context);
}

static void relay(void *context)
{
    struct splice *splice = context;

    splice_move(splice->a, splice->b);
    splice_move(splice->b, splice->a);
    if (!splice->a->end_sent || !splice->b->end_sent)
        return;
    channel_destroy(splice->a);
    channel_destroy(splice->b);
    finish(splice);
}

static void abandon(void *context)
{
    struct splice *splice = context;
    struct channel *broken = splice->a->failure ? splice->a : splice->b;
    struct channel *other = broken == splice->a ? splice->b : splice->a;

    /* If the broken channel's input had ended, deliver all of it. Otherwise drop the other channel,
     * so that a cut does not look like a clean end. */
    if (broken->input_ended && !other->end_sent) {
        evbuffer_add_buffer(other->output, broken->input);
        channel_close(other);
    } else {
        channel_destroy(other);
    }
    channel_destroy(broken);
    finish(splice);
}

void splice_channels(struct channel *a, struct channel *b, task_function *finished, void *context)
{
    static const struct channel_handlers handlers = {relay, relay, abandon};
    struct splice *splice = xcalloc(1, sizeof *splice);

    *splice = (struct splice){a, b, finished, context};
    channel_watch(a, &handlers, splice);
    channel_watch(b, &handlers, splice);
}

bool splice_request(struct channel *client, struct channel *server)
{
    splice_move(client, server);
    if (!http_status(server))
        return false;
    http_respond(client, http_status(server), http_content_type(server));
    splice_channels(client, server, nullptr, nullptr);
    return true;
}
