#include "launcher/tools/fetch.h"

#include "common/util/backoff.h"
#include "common/util/hex.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gass/transfer/archive.h"
#include "launcher/tools/site_client.h"
#include "protocol/event.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FRUITLESS_TRIES = 4, NAME_BYTES = 8 };
static const double SILENCE_SECONDS = 30;

struct fetch {
    struct event_base *loop;
    const struct fetch_order *order;
    struct receiver *receiver;
    bool has_ended;
    enum delivery outcome;
    struct error *err;
};

static void delivered(void *context, enum delivery outcome, const char *why)
{
    struct fetch *fetch = context;

    fetch->has_ended = true;
    fetch->outcome = outcome;
    error_format(fetch->err, "%s", why);
    event_base_loopbreak(fetch->loop);
}

static enum delivery try_once(struct fetch *fetch)
{
    const struct fetch_order *order = fetch->order;
    struct file_stream_position position = receiver_position(fetch->receiver);
    struct site_client *client = site_client_open(fetch->loop, order->contact, fetch->err);

    if (!client)
        return DELIVERY_FAILED;
    site_client_limit_silence(client, SILENCE_SECONDS);
    struct channel *request = rest_open(
        site_client_http(client), "POST", "/v1/jobs/%s/fetch?subjob=%zu&fingerprint=%ju&offset=%ju",
        order->job, order->subjob, (uintmax_t)position.fingerprint, (uintmax_t)position.offset);
    rest_send(request, json_pack("{so sb}", "path", json_bytes(order->path), "is_pattern",
                                 order->destination.filter != nullptr));
    receiver_read_answer(fetch->receiver, request);
    for (fetch->has_ended = false; !fetch->has_ended;)
        event_base_dispatch(fetch->loop);
    if (fetch->outcome == DELIVERY_BROKEN || fetch->outcome == DELIVERY_FAILED)
        site_client_explain(client, fetch->err);
    site_client_destroy(client);
    event_base_loop(fetch->loop,
                    EVLOOP_NONBLOCK); /* a request that is still closing frees itself */
    return fetch->outcome;
}

static enum delivery keep_trying(struct fetch *fetch)
{
    struct backoff backoff = BACKOFF_RETRY(0.25, 1);

    for (unsigned fruitless = 0;;) {
        uint64_t before = receiver_position(fetch->receiver).offset;
        enum delivery outcome = try_once(fetch);
        fruitless = receiver_position(fetch->receiver).offset > before ? 0 : fruitless + 1;
        if (outcome != DELIVERY_BROKEN || fruitless == FRUITLESS_TRIES)
            return outcome;
        if (fruitless)
            backoff_sleep(&backoff);
        else
            backoff_reset(&backoff);
    }
}

static char *name_hidden_file(const struct fetch_order *order)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char text[2 * NAME_BYTES + 1];

    SHA256((const unsigned char *)order->path, strlen(order->path), digest);
    hex_encode(digest, NAME_BYTES, text);
    return xasprintf("%s/" ARCHIVE_PRIVATE_PREFIX "fetch-%s.%zu-%s", order->folder, order->job,
                     order->subjob, text);
}

static int open_hidden_file(const char *path, struct error *err)
{
    int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd < 0)
        return error_set(err, "cannot write %s: %m", path);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return fd;
    close(fd);
    return error_set(err, "another gridfetch is copying it to the same place; wait for that one");
}

static void interrupted(void *context)
{
    receiver_destroy(((struct fetch *)context)->receiver);
    _exit(EXIT_BY_SIGNAL + SIGINT);
}

static void terminated(void *context)
{
    receiver_destroy(((struct fetch *)context)->receiver);
    _exit(EXIT_BY_SIGNAL + SIGTERM);
}

enum delivery fetch_run(struct event_base *loop, const struct fetch_order *order, struct error *err)
{
    struct fetch fetch = {.loop = loop, .order = order, .err = err};
    char *hidden = name_hidden_file(order);
    int log = open_hidden_file(hidden, err);

    if (log < 0) {
        free(hidden);
        return DELIVERY_FAILED;
    }
    struct destination destination = order->destination;
    destination.key = basename(hidden);
    fetch.receiver = receiver_create(loop, &destination, delivered, &fetch);
    struct task *on_interrupt = task_on_signal(loop, SIGINT, interrupted, &fetch);
    struct task *on_term = task_on_signal(loop, SIGTERM, terminated, &fetch);
    receiver_keep_log(fetch.receiver, log);
    enum delivery outcome = keep_trying(&fetch);
    *order->fingerprint = receiver_position(fetch.receiver).fingerprint;
    if ((outcome != DELIVERY_BROKEN && outcome != DELIVERY_FAILED) || lseek(log, 0, SEEK_END) == 0)
        unlink(hidden);
    task_destroy(on_term);
    task_destroy(on_interrupt);
    receiver_destroy(fetch.receiver);
    close(log);
    free(hidden);
    return outcome;
}
