#include "gram/session/plain_output.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "gram/spool/claim.h"
#include "gram/spool/site_record.h"
#include "transport/overlay/psk.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

enum { READ_SIZE = 256 << 10, READS_PER_TURN = 16 };
static const double PAUSE_MIN_SECONDS = 0.002, PAUSE_MAX_SECONDS = 0.2;

/* Reads the job's output file directly, not through the manager, so it never slows the job. */
struct follower {
    const struct login *login;
    struct channel *stream;
    enum output_record kind;
    char *folder;
    int fd; /* -1 until the manager has made the file */
    bool is_last_pass;
    struct evbuffer *unsorted;
    struct task *timer;
    double pause;
};

/* A stream that is dropped, not ended, tells the client that it is incomplete. */
static void finish(struct follower *follower, bool complete)
{
    if (complete)
        channel_close(follower->stream);
    else
        channel_destroy(follower->stream);
    if (follower->fd >= 0)
        close(follower->fd);
    evbuffer_free(follower->unsorted);
    task_destroy(follower->timer);
    free(follower->folder);
    free(follower);
}

static bool job_is_over(const struct follower *follower)
{
    struct error ignored;
    json_t *record = record_read(follower->folder, follower->login->subject, &ignored);
    bool over = record_has_ended(record) || claim_look(follower->folder).owner.state == OWNER_GONE;

    json_decref(record);
    return over;
}

/* Pass on the records of the wanted kind. Returns false on reaching a part of the file that the
 * spool has discarded. */
static bool sort_records(struct follower *follower)
{
    struct evbuffer *unsorted = follower->unsorted;
    const unsigned char *header;

    while ((header = evbuffer_pullup(unsorted, FRAME_HEADER_SIZE))) {
        struct frame record = frame_decode(header);
        if (!record.type || record.size > FRAME_BODY_MAX)
            return false;
        if (evbuffer_get_length(unsorted) < FRAME_HEADER_SIZE + record.size)
            break;
        evbuffer_drain(unsorted, FRAME_HEADER_SIZE);
        if (record.type == follower->kind)
            evbuffer_remove_buffer(unsorted, follower->stream->output, record.size);
        else
            evbuffer_drain(unsorted, record.size);
    }
    return true;
}

static ssize_t read_more(struct follower *follower)
{
    static char chunk[READ_SIZE];

    if (follower->fd < 0) {
        char *path = path_join(follower->folder, RECORD_OUTPUT_FILE);
        follower->fd = open(path, O_RDONLY | O_CLOEXEC);
        free(path);
    }
    ssize_t size = follower->fd < 0 ? 0 : read(follower->fd, chunk, sizeof chunk);
    if (size > 0)
        evbuffer_add(follower->unsorted, chunk, (size_t)size);
    return size;
}

static void follow(void *context)
{
    struct follower *follower = context;
    ssize_t size = 1;

    for (int reads = 0; size > 0 && reads < READS_PER_TURN; reads++) {
        if (!channel_has_room(follower->stream))
            return;
        size = read_more(follower);
        if (size < 0 || !sort_records(follower)) {
            finish(follower, false);
            return;
        }
    }
    if (size == 0 && follower->is_last_pass) {
        finish(follower, true);
    } else if (size > 0 || (follower->is_last_pass = job_is_over(follower))) {
        task_after(follower->timer, 0);
    } else {
        follower->pause = MIN(follower->pause + PAUSE_MIN_SECONDS, PAUSE_MAX_SECONDS);
        task_after(follower->timer, follower->pause);
    }
}

static void client_left(void *context)
{
    finish(context, false);
}

void plain_output_serve(const struct login *login, struct channel *stream, const char *name,
                        enum output_record kind)
{
    static const struct channel_handlers handlers = {nullptr, follow, client_left};
    struct error err = {"that is not a job's name"};
    char *folder = login_job_folder(login, name);
    json_t *record = job_name_is_valid(name) ? record_read(folder, login->subject, &err) : nullptr;

    if (!record) {
        rest_refuse(stream, 404, "%s", err.text);
        free(folder);
        return;
    }
    json_decref(record);
    struct follower *follower = xcalloc(1, sizeof *follower);
    *follower = (struct follower){.login = login,
                                  .stream = stream,
                                  .kind = kind,
                                  .folder = folder,
                                  .fd = -1,
                                  .is_last_pass = rest_query_number(stream, "now") != 0,
                                  .unsorted = xcheck(evbuffer_new()),
                                  .timer = task_create(stream->loop, follow, follower)};
    rest_accept(stream);
    channel_watch(stream, &handlers, follower);
    follow(follower);
}
