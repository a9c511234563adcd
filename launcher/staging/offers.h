/* The steps (gass/cache/piece.h) that bring one site its files from the submit host. Only files
 * that the job names are offered, and any library that the site requests and the job's program
 * needs. */
#ifndef LAUNCHER_STAGING_OFFERS_H
#define LAUNCHER_STAGING_OFFERS_H

#include "launcher/run/run.h"
#include "launcher/staging/sources.h"

struct offer {
    enum piece_frame type;
    uint32_t file;
    struct piece_name name;
    size_t subjob;
    struct upload_source *source;
    size_t piece;
};

/* If a file cannot be read, returns nullptr with `err` set and gridrun's exit status in `*code`. */
struct offers *offers_create(const struct run *run, unsigned site, struct sources *sources,
                             int *code, struct error *err);

/* Whether the site has anything to bring in, from here or elsewhere. */
bool offers_are_awaited(const struct offers *offers);

/* Returns 1 with the next step; 0 if there is none, or not yet; -1 with `err` set. */
int offers_next(struct offers *offers, struct offer *offer, struct error *err);

/* Answer the site's request for a library, which it has numbered `file`. */
void offers_add_library(struct offers *offers, uint32_t file,
                        const struct library_request *request);

/* Accepts nullptr. */
void offers_destroy(struct offers *offers);

#endif
