#include "gass/transfer/archive.h"

#include "common/io/time_slice.h"
#include "common/util/digest.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "common/util/units.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file of LARGE_FILE bytes or more gets pieces of its own. Among smaller files, a piece ends
 * after about one in SMALL_FILES_PER_CUT. */
enum { LARGE_FILE = 256 << 10, SMALL_FILES_PER_CUT = 256 };

struct archive_entry {
    struct archive_header header;
    uint64_t offset, nanoseconds;
    char *path, *target; /* the path ends in the entry's name */
};

/* A folder that is being listed. */
struct level {
    size_t entry;
    struct dirent **names;
    int count, next;
    unsigned link_depth; /* of its entries, from the top or from the last link that was followed */
    dev_t device;
    ino_t inode;
    bool has_inputs, has_changes; /* so far */
};

struct archive {
    struct archive_entry *entries;
    size_t count;
    uint64_t size;
    struct snapshot *listed;
    struct baseline baseline;
    bool is_omitted;
    struct level *levels; /* NULL for a file, and once all is listed */
    unsigned depth;
};

void archive_header_encode(struct archive_header header, unsigned char *bytes)
{
    bytes[0] = header.kind;
    bytes[1] = header.depth;
    memcpy(bytes + 2, (uint16_t[]){htobe16(header.mode), htobe16(header.name_size)}, 4);
    memcpy(bytes + 6, &(uint64_t){htobe64(header.size)}, 8);
}

struct archive_header archive_header_decode(const unsigned char *bytes)
{
    uint16_t pair[2];
    uint64_t size;

    memcpy(pair, bytes + 2, sizeof pair);
    memcpy(&size, bytes + 6, sizeof size);
    return (struct archive_header){bytes[0], bytes[1], be16toh(pair[0]), be16toh(pair[1]),
                                   be64toh(size)};
}

size_t archive_label_size(struct archive_header header)
{
    return ARCHIVE_HEADER_SIZE + header.name_size
           + (header.mode & ARCHIVE_DATED ? sizeof(uint64_t) : 0);
}

/* A ".." after a name could climb out of wherever that name, perhaps a link itself, had led. */
bool archive_link_stays_inside(const char *target, unsigned depth)
{
    bool descended = false;

    if (!*target || *target == '/' || depth == 0)
        return false;
    for (size_t length; *target; target += length + strspn(target + length, "/")) {
        length = strcspn(target, "/");
        if (length == 2 && strncmp(target, "..", 2) == 0) {
            if (descended || --depth == 0)
                return false;
        } else if (length != 1 || *target != '.') {
            descended = true;
        }
    }
    return true;
}

static const char *name_of(const struct archive_entry *entry)
{
    return entry->path ? strchr(entry->path, '\0') - entry->header.name_size : "";
}

static uint64_t content_offset(const struct archive_entry *entry)
{
    return entry->offset + archive_label_size(entry->header);
}

/* Copies `path` and `target`. */
static void add_entry(struct archive *archive, enum archive_kind kind, const char *path,
                      const char *target, const struct stat *status)
{
    struct archive_entry *entry = ARRAY_APPEND(archive->entries, archive->count);
    uint64_t size = kind == ARCHIVE_FILE ? (uint64_t)status->st_size : target ? strlen(target) : 0;

    *entry = (struct archive_entry){{kind, archive->depth, status->st_mode & ACCESSPERMS,
                                     archive->depth ? strlen(basename(path)) : 0, size},
                                    archive->size,
                                    (uint64_t)status->st_mtim.tv_sec * 1000000000
                                        + status->st_mtim.tv_nsec,
                                    xstrdup(path),
                                    xstrdup(target)};
    archive->size = content_offset(entry) + size;
}

static void drop_entries(struct archive *archive, size_t first)
{
    if (first < archive->count)
        archive->size = archive->entries[first].offset;
    while (archive->count > first) {
        struct archive_entry *entry = &archive->entries[--archive->count];
        free(entry->path);
        free(entry->target);
    }
}

/* Mark the entry, or leave it out, if it is an unchanged input. Call it once all that the entry
 * holds has been listed. */
static void judge_entry(struct archive *archive, size_t index, bool is_unchanged)
{
    struct level *parent = archive->depth ? &archive->levels[archive->depth - 1] : NULL;

    if (parent) {
        parent->has_inputs |= is_unchanged;
        parent->has_changes |= !is_unchanged;
    }
    if (!is_unchanged)
        return;
    if (!archive->baseline.omits_inputs)
        archive->entries[index].header.mode |= ARCHIVE_UNCHANGED;
    else if (parent)
        drop_entries(archive, index);
    else
        archive->is_omitted = true;
}

/* A file, or with `target` a link. */
static void add_leaf(struct archive *archive, const char *path, const char *target,
                     const struct stat *status)
{
    bool is_input = snapshot_has(archive->baseline.inputs, path, status);

    add_entry(archive, target ? ARCHIVE_LINK : ARCHIVE_FILE, path, target, status);
    if (!is_input && !target && snapshot_has(archive->baseline.earlier, path, status)) {
        archive->entries[archive->count - 1].header.mode |= ARCHIVE_UNCHANGED | ARCHIVE_DATED;
        archive->size += sizeof(uint64_t);
    }
    snapshot_add(archive->listed, path, status);
    judge_entry(archive, archive->count - 1, is_input);
}

/* Whether this is one of our temporary files. A user's file may have our prefix, so the rest of the
 * name must match too. */
static bool is_private(const char *name)
{
    static const char *const forms[] = {"+([0-9a-f])", "?(fetch-)+([0-9a-z]).+([0-9])?(-*)"};
    enum { SHORTEST = 12 };

    if (!text_after(name, ARCHIVE_PRIVATE_PREFIX))
        return false;
    name += strlen(ARCHIVE_PRIVATE_PREFIX);
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (strlen(name) >= SHORTEST && fnmatch(forms[i], name, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

static int is_listed(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0
           && !is_private(entry->d_name);
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int enter_folder(struct archive *archive, const char *path, const struct stat *status,
                        unsigned link_depth, struct error *err)
{
    struct level level = {.entry = archive->count,
                          .link_depth = link_depth,
                          .device = status->st_dev,
                          .inode = status->st_ino,
                          .has_inputs = snapshot_has(archive->baseline.inputs, path, status)};

    for (unsigned i = 0; i < archive->depth; i++)
        if (archive->levels[i].device == level.device && archive->levels[i].inode == level.inode)
            return error_set(err, "%s leads back to a folder that holds it; remove that link",
                             path);
    if (archive->depth == ARCHIVE_DEPTH_MAX)
        return error_set(err, "folders are nested more than %d deep, down to %s", ARCHIVE_DEPTH_MAX,
                         path);
    if ((level.count = scandir(path, &level.names, is_listed, by_name)) < 0)
        return error_set(err, "cannot read %s: %m", path);
    add_entry(archive, ARCHIVE_FOLDER, path, NULL, status);
    snapshot_add(archive->listed, path, status);
    archive->levels[archive->depth++] = level;
    return 0;
}

static void leave_folder(struct archive *archive)
{
    struct level *level = &archive->levels[--archive->depth];

    for (int i = 0; i < level->count; i++)
        free(level->names[i]);
    free(level->names);
    judge_entry(archive, level->entry, level->has_inputs && !level->has_changes);
}

/* `status` is the link's, and becomes that of what it leads to. Returns -1 with errno set. */
static int follow_link(struct archive *archive, const char *path, struct stat *status)
{
    const struct stat link = *status;

    file_refresh(path);
    if (file_stat_fresh(path, status) < 0)
        return -1;
    snapshot_add(archive->listed, path, &link);
    return 0;
}

static int list_entry(struct archive *archive, const char *path, unsigned link_depth,
                      struct error *err)
{
    struct stat status;
    char target[PATH_MAX];

    if (file_lstat_fresh(path, &status) < 0)
        return error_set(err, "cannot read %s: %m", path);
    if (S_ISLNK(status.st_mode)) {
        ssize_t length = readlink(path, target, sizeof target - 1);
        target[MAX(length, 0)] = '\0';
        if (archive_link_stays_inside(target, link_depth)) {
            add_leaf(archive, path, target, &status);
            return 0;
        }
        if (follow_link(archive, path, &status) < 0)
            return errno == ENOENT ? 0 : error_set(err, "cannot follow the link %s: %m", path);
        link_depth = 0;
    }
    if (S_ISDIR(status.st_mode))
        return enter_folder(archive, path, &status, link_depth + 1, err);
    if (S_ISREG(status.st_mode))
        add_leaf(archive, path, NULL, &status);
    return 0;
}

static void end_listing(struct archive *archive)
{
    add_entry(archive, ARCHIVE_END, NULL, NULL, &(struct stat){0});
    free(archive->levels);
    archive->levels = NULL;
}

int archive_scan(struct archive *archive, struct error *err)
{
    for (double until = time_slice_begin(); archive->depth && time_slice_lasts(until);) {
        struct level *level = &archive->levels[archive->depth - 1];
        if (level->next == level->count) {
            leave_folder(archive);
            continue;
        }
        char *path =
            path_join(archive->entries[level->entry].path, level->names[level->next++]->d_name);
        int result = list_entry(archive, path, level->link_depth, err);
        free(path);
        if (result < 0)
            return -1;
    }
    if (!archive->depth && archive->levels)
        end_listing(archive);
    return !archive->levels;
}

static int list_top(struct archive *archive, const char *path, struct error *err)
{
    struct stat status;

    if (file_lstat_fresh(path, &status) < 0
        || (S_ISLNK(status.st_mode) && follow_link(archive, path, &status) < 0)
        || access(path, R_OK) < 0)
        return error_set(err, "cannot read %s: %m", path);
    if (S_ISDIR(status.st_mode)) {
        archive->levels = xcalloc(ARCHIVE_DEPTH_MAX, sizeof *archive->levels);
        return enter_folder(archive, path, &status, 1, err);
    }
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return error_set(err, "cannot read %s: it is neither a regular file nor a folder", path);
    }
    add_leaf(archive, path, NULL, &status);
    end_listing(archive);
    return 0;
}

struct archive *archive_open(const char *path, struct baseline baseline, struct error *err)
{
    struct archive *archive = xcalloc(1, sizeof *archive);

    *archive = (struct archive){.listed = snapshot_create(), .baseline = baseline};
    snapshot_hold(baseline.inputs);
    snapshot_hold(baseline.earlier);
    file_refresh(path);
    char *top = path_of_entry(path);
    int result = list_top(archive, top ? top : path, err);
    free(top);
    if (result == 0)
        return archive;
    archive_destroy(archive);
    return NULL;
}

bool archive_is_omitted(const struct archive *archive)
{
    return archive->is_omitted;
}

const struct snapshot *archive_snapshot(const struct archive *archive)
{
    return archive->listed;
}

bool archive_is_folder(const struct archive *archive)
{
    return archive->entries[0].header.kind == ARCHIVE_FOLDER;
}

uint64_t archive_size(const struct archive *archive)
{
    return archive->size;
}

uint64_t archive_fingerprint(const struct archive *archive)
{
    return digest_mix(snapshot_sum(archive->listed), &archive->size, sizeof archive->size);
}

static const struct archive_entry *entry_at(const struct archive *archive, uint64_t offset)
{
    size_t low = 0, high = archive->count;

    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(archive->entries[middle].offset <= offset ? &low : &high) = middle;
    }
    return &archive->entries[low];
}

uint64_t archive_cut(const struct archive *archive, uint64_t offset)
{
    uint64_t limit = MIN(offset + ARCHIVE_CUT_MAX, archive->size);

    for (const struct archive_entry *entry = entry_at(archive, offset);
         entry->header.kind != ARCHIVE_END && entry->offset < limit; entry++) {
        bool large = entry->header.size >= LARGE_FILE;
        if (large && content_offset(entry) > offset)
            return MIN(content_offset(entry), limit);
        if (large
            || digest_mix(DIGEST_MIX_START, name_of(entry), entry->header.name_size)
                       % SMALL_FILES_PER_CUT
                   == 0)
            return MIN(entry[1].offset, limit);
    }
    return limit;
}

static int read_content(const char *path, uint64_t offset, char *into, size_t size,
                        struct error *err)
{
    /* Without O_NONBLOCK, a pipe that has taken the file's place would make us wait. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t got = -1;

    while (fd >= 0 && size && (got = pread(fd, into, size, (off_t)offset)) > 0) {
        into += got;
        offset += (uint64_t)got;
        size -= (size_t)got;
    }
    if (size && got == 0)
        error_format(err, "%s shrank while it was being sent; let it settle, and try again", path);
    else if (size)
        error_format(err, "cannot read %s: %m", path);
    if (fd >= 0)
        close(fd);
    return size ? -1 : 0;
}

/* Copy from the entry's header and name. */
static void read_label(const struct archive_entry *entry, size_t offset, char *into, size_t size)
{
    unsigned char label[ARCHIVE_HEADER_SIZE + PATH_MAX];

    archive_header_encode(entry->header, label);
    memcpy(label + ARCHIVE_HEADER_SIZE, name_of(entry), entry->header.name_size);
    memcpy(label + ARCHIVE_HEADER_SIZE + entry->header.name_size,
           &(uint64_t){htobe64(entry->nanoseconds)}, sizeof(uint64_t));
    memcpy(into, label + offset, size);
}

ssize_t archive_read(const struct archive *archive, uint64_t offset, void *into, size_t size,
                     struct error *err)
{
    const struct archive_entry *entry = entry_at(archive, offset);
    ssize_t content = 0;

    for (char *at = into, *end = at + size; at < end;) {
        uint64_t start = content_offset(entry), stop = start + entry->header.size;
        size_t step = MIN((offset < start ? start : stop) - offset, (uint64_t)(end - at));
        if (offset < start)
            read_label(entry, offset - entry->offset, at, step);
        else if (entry->target)
            memcpy(at, entry->target + (offset - start), step);
        else if (read_content(entry->path, offset - start, at, step, err) == 0)
            content += (ssize_t)step;
        else
            return -1;
        at += step;
        offset += step;
        if (offset == stop)
            entry++;
    }
    return content;
}

void archive_destroy(struct archive *archive)
{
    if (!archive)
        return;
    while (archive->depth)
        leave_folder(archive);
    drop_entries(archive, 0);
    snapshot_release(archive->listed);
    snapshot_release(archive->baseline.earlier);
    snapshot_release(archive->baseline.inputs);
    free(archive->levels);
    free(archive->entries);
    free(archive);
}
