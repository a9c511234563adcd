/* A file or folder as one run of bytes that can be read from any offset.
 *
 * The run is a list of entries, parents first and names in order, so equal trees give equal bytes.
 * Each is a header, a name without slashes, and `size` bytes of content or of a link's target. The
 * first has no name, and the last is ARCHIVE_END.
 *
 * A link that stays within the folder is kept as a link; any other is followed. Sockets, pipes,
 * devices, links that lead out to nothing or in a loop, and gridrun's own temporary files are left
 * out. What is listed is what the file server has, whatever this host had cached. */
#ifndef GASS_TRANSFER_ARCHIVE_H
#define GASS_TRANSFER_ARCHIVE_H

#include "gass/transfer/snapshot.h"

#include <stdint.h>
#include <sys/types.h>

/* The names of our temporary files are this prefix and then 16 hex digits, or a site's name for a
 * job. */
#define ARCHIVE_PRIVATE_PREFIX ".gridrun-"

enum archive_kind { ARCHIVE_FILE = 1, ARCHIVE_FOLDER, ARCHIVE_LINK, ARCHIVE_END };

struct archive_header {
    uint8_t kind, depth;
    uint16_t mode, name_size;
    uint64_t size;
};

/* Flags in a header's `mode`. */
enum {
    /* The job did not change the entry, or anything in it. */
    ARCHIVE_UNCHANGED = 0x8000,
    /* An unchanged file that is not an input. Its name is followed by its modification time, in 8
     * bytes of nanoseconds. */
    ARCHIVE_DATED = 0x4000,
};

/* The length of an entry's header, name and any time. */
size_t archive_label_size(struct archive_header header);

/* What a job found in its folders as it began, and what it wants of them. Each may be nullptr. */
struct baseline {
    struct snapshot *inputs;  /* these are marked as unchanged or, with `omits_inputs`, left out */
    struct snapshot *earlier; /* the files among these are marked as unchanged, and dated */
    bool omits_inputs;
    const json_t *filter; /* see gass/transfer/filter.h; need not outlive archive_open() */
};

enum { ARCHIVE_HEADER_SIZE = 14, ARCHIVE_DEPTH_MAX = 200, ARCHIVE_CUT_MAX = 1 << 20 };

void archive_header_encode(struct archive_header header, unsigned char *bytes);
struct archive_header archive_header_decode(const unsigned char *bytes);

/* Whether a link that lies `depth` levels down, where 1 is directly in the top folder, points
 * within the top folder. */
bool archive_link_stays_inside(const char *target, unsigned depth);

/* Returns nullptr with `err` and errno set if `path` is no file or folder that can be read. */
struct archive *archive_open(const char *path, struct baseline baseline, struct error *err);

/* List more entries, for a few milliseconds. Returns 1 once all are listed, 0 if there are more, or
 * -1 with `err` set. The functions below need the listing to be complete. */
int archive_scan(struct archive *archive, struct error *err);

/* Whether the filter has a pattern, and that matched nothing. */
bool archive_lacks_match(const struct archive *archive);

/* The links that were left out because they lead in a loop. */
const struct strv *archive_loops(const struct archive *archive);

/* Of what is listed so far: how many files, links and folders are in the top folder and below; and
 * the name in it that holds most bytes or, `by_count`, most entries. */
size_t archive_count(const struct archive *archive);
const char *archive_largest(const struct archive *archive, bool by_count);

bool archive_is_folder(const struct archive *archive);
uint64_t archive_size(const struct archive *archive);

/* Whether all of it was left out as unchanged, so that there is nothing to read. */
bool archive_is_omitted(const struct archive *archive);

/* The files that it holds, as they were when they were listed. The archive owns the snapshot. */
const struct snapshot *archive_snapshot(const struct archive *archive);

/* Differs between two archives of one path if anything there has changed. */
uint64_t archive_fingerprint(const struct archive *archive);

/* Where a piece that starts at `offset` should end, at most ARCHIVE_CUT_MAX further on. A change to
 * one file moves few of these cuts. */
uint64_t archive_cut(const struct archive *archive, uint64_t offset);

/* Read exactly `size` bytes. Returns how many of them are files' content, or -1 with `err` set. */
ssize_t archive_read(const struct archive *archive, uint64_t offset, void *into, size_t size,
                     struct error *err);

/* Accepts nullptr. */
void archive_destroy(struct archive *archive);

#endif
