/* The steps that the launcher lists (gass/piece.h), and the content of their pieces: from the cache
 * if it has them, and otherwise asked for. Each is verified as it is read. */
#ifndef GRAM_MANAGER_SUPPLY_H
#define GRAM_MANAGER_SUPPLY_H

#include "gass/piece.h"
#include "gram/manager/context.h"

struct step {
    enum piece_frame type;
    uint32_t file;
    struct piece_name name;
};

struct supply_handlers {
    bool (*is_needed)(void *context, uint32_t file);
    task_function *connected; /* what was told the launcher before may be lost */
    task_function *grown;     /* a step or a piece has come */
};

/* What goes wrong with the launcher's requests or the spool fails the job. */
struct supply *supply_create(struct manager *manager, const struct supply_handlers *handlers,
                             void *context);

/* Take the request that lists the steps and brings the pieces, in place of any before it. */
void supply_take_request(struct supply *supply, struct channel *stream);

/* Where to write frames for the launcher; NULL while it is away. */
struct evbuffer *supply_to_launcher(const struct supply *supply);

/* The step at hand, or NULL if it has not been listed yet. */
const struct step *supply_step(const struct supply *supply);

/* Its piece. Returns 1 with `*content` set until the next step; 0 if it is yet to come; -1 if the
 * launcher sent something other than it had named. */
int supply_open_piece(struct supply *supply, const char **content);

void supply_next_step(struct supply *supply);

/* Bring the cache back within its limit, if we have added to it. */
void supply_trim_cache(struct supply *supply);

void supply_destroy(struct supply *supply);

#endif
