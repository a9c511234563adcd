/* The submit host's files that go to sites, cut into pieces (gass/cache/piece.h). Each is listed,
 * hashed and compressed once for all sites, a slice at a time, while the connections are being
 * made. */
#ifndef LAUNCHER_STAGING_SOURCES_H
#define LAUNCHER_STAGING_SOURCES_H

#include "common/io/loop.h"
#include "gass/cache/piece.h"
#include "gass/transfer/archive.h"

/* `may_compress` is false where the sites are on this machine. */
struct sources *sources_create(struct event_base *loop, bool may_compress);

/* Have `task` run whenever a source has got further, for as long as the sources exist. */
void sources_notify(struct sources *sources, struct task *task);

/* Grows while any source is being read. */
uint64_t sources_activity(const struct sources *sources);

/* Accepts nullptr. */
void sources_destroy(struct sources *sources);

/* `filter` may be nullptr. The result belongs to `sources`. Returns nullptr with `err` and errno
 * set on failure. */
struct upload_source *sources_open(struct sources *sources, const char *path, const json_t *filter,
                                   struct error *err);

/* The caller may list it further. */
struct archive *source_archive(const struct upload_source *source);

/* Whether this is the first call for the source, so that what is said of it is said once. */
bool source_is_news(struct upload_source *source);

/* Returns 1 with `*name` set; 0 if that piece has not been hashed yet; SOURCE_ENDED if it is past
 * the last; or -1 with `err` set. */
int source_name_piece(struct upload_source *source, size_t piece, struct piece_name *name,
                      struct error *err);
enum { SOURCE_ENDED = 2 };

/* Append a named piece as a frame with this number. Returns how many bytes of files' content it
 * holds, or -1 with `err` set. */
ssize_t source_put_piece(struct upload_source *source, size_t index, uint32_t number,
                         struct evbuffer *output, struct error *err);

#endif
