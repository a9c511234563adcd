/* Receives the steps of an upload, which the launcher lists (gass/cache/piece.h), and supplies
 * their pieces: from the cache, or else by asking the launcher. Each piece is verified as it is
 * read. */
#ifndef GRAM_MANAGER_STAGING_PIECE_RECEIVER_H
#define GRAM_MANAGER_STAGING_PIECE_RECEIVER_H

#include "common/io/channel.h"
#include "gass/cache/piece.h"
#include "gram/manager/site_job.h"

struct step {
    enum piece_frame type;
    uint32_t file;
    struct piece_name name;
};

struct piece_receiver_handlers {
    bool (*is_needed)(void *context, uint32_t file);
    task_function *connected; /* the launcher has (re)connected; earlier frames to it may be lost */
    task_function *grown;     /* a step or a piece has come */
};

/* A malformed request from the launcher, or a failed write to the spool, fails the job. */
struct piece_receiver *piece_receiver_create(struct site_job *job,
                                             const struct piece_receiver_handlers *handlers,
                                             void *context);

/* Take the request that lists the steps and brings the pieces, in place of any before it. */
void piece_receiver_take_request(struct piece_receiver *pieces, struct channel *stream);

/* Where to write frames for the launcher; nullptr while it is away. */
struct evbuffer *piece_receiver_to_launcher(const struct piece_receiver *pieces);

/* The step at hand, or nullptr if it has not been listed yet. */
const struct step *piece_receiver_step(const struct piece_receiver *pieces);

/* Get the current step's piece. Returns 1 with `*content` set, valid until the next step; 0 if the
 * piece is yet to come; -1 if what the launcher sent does not match its hash. */
int piece_receiver_open_piece(struct piece_receiver *pieces, const char **content);

void piece_receiver_next_step(struct piece_receiver *pieces);

/* Call with errno set when the step at hand has failed. If that was for lack of room, which the
 * cache can give, go back to its file's first step and return true. That happens only once. */
bool piece_receiver_start_file_again(struct piece_receiver *pieces);

/* Bring the cache back within its limit, if we have added to it. */
void piece_receiver_trim_cache(struct piece_receiver *pieces);

void piece_receiver_destroy(struct piece_receiver *pieces);

#endif
