#include "gass/transfer/archive.h"

#include "common/io/time_slice.h"
#include "common/util/digest.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "gass/transfer/filter.h"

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
    bool has_inputs, has_changes; /* so far */
    bool is_searched;             /* it goes only if something in it matches the pattern */
    size_t matches_before;
};

struct archive {
    struct archive_entry *entries;
    size_t count;
    uint64_t size;
    struct snapshot *listed;
    struct baseline baseline;
    struct filter *filter;
    size_t matches; /* entries that the filter has let in */
    struct strv loops;
    bool is_omitted;
    struct level *levels; /* nullptr for a file, and once all is listed */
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
                                     path && archive->depth ? strlen(basename(path)) : 0, size},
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
    struct level *parent = archive->depth ? &archive->levels[archive->depth - 1] : nullptr;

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

static bool counts_as_input(const struct archive *archive, const char *path,
                            const struct stat *status)
{
    return snapshot_has(archive->baseline.inputs, path, status)
           || (filter_wants_only_changes(archive->filter)
               && snapshot_has(archive->baseline.earlier, path, status));
}

/* A file, or with `target` a link. */
static void add_leaf(struct archive *archive, const char *path, const char *target,
                     const struct stat *status)
{
    bool is_input = counts_as_input(archive, path, status);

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
                        unsigned link_depth, bool is_searched, struct error *err)
{
    struct level level = {.entry = archive->count,
                          .link_depth = link_depth,
                          .has_inputs = counts_as_input(archive, path, status),
                          .is_searched = is_searched,
                          .matches_before = archive->matches};

    if (archive->depth == ARCHIVE_DEPTH_MAX)
        return error_set(err, "folders are nested more than %d deep, down to %s", ARCHIVE_DEPTH_MAX,
                         path);
    if ((level.count = scandir(path, &level.names, is_listed, by_name)) < 0) {
        /* As in a shell, a pattern passes over folders that are closed to us. */
        if (is_searched && archive->depth && errno == EACCES)
            return 0;
        return error_set(err, "cannot read %s: %m", path);
    }
    add_entry(archive, ARCHIVE_FOLDER, path, nullptr, status);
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
    if (level->is_searched && archive->depth && archive->matches == level->matches_before)
        drop_entries(archive, level->entry);
    else
        judge_entry(archive, level->entry, level->has_inputs && !level->has_changes);
}

/* `status` becomes that of what the link leads to. Returns -1 with errno set. */
static int follow_link(const char *path, struct stat *status)
{
    file_refresh(path);
    return file_stat_fresh(path, status);
}

/* Whether the link at `path` leads to a folder that is being listed, or holds one. */
static bool leads_back(const struct archive *archive, const char *path)
{
    char *target = realpath(path, nullptr);
    bool holds = false;

    for (unsigned i = 0; target && !holds && i < archive->depth; i++) {
        char *folder = realpath(archive->entries[archive->levels[i].entry].path, nullptr);
        holds = folder && path_lies_within(folder, target);
        free(folder);
    }
    free(target);
    return holds;
}

static enum filter_verdict judge_path(const struct archive *archive, const char *path,
                                      bool is_folder)
{
    const char *below = path + strlen(archive->entries[0].path);

    return filter_judge(archive->filter, below + strspn(below, "/"), is_folder);
}

/* `link` is the status of the link that led here, or nullptr. */
static int list_content(struct archive *archive, const char *path, const struct stat *status,
                        const struct stat *link, unsigned link_depth, struct error *err)
{
    enum filter_verdict verdict = judge_path(archive, path, S_ISDIR(status->st_mode));

    if (verdict == FILTER_OUT || (!S_ISDIR(status->st_mode) && !S_ISREG(status->st_mode)))
        return 0;
    if (link && S_ISDIR(status->st_mode) && leads_back(archive, path)) {
        if (verdict == FILTER_IN)
            strv_add(&archive->loops, path);
        return 0;
    }
    if (verdict == FILTER_IN)
        archive->matches++;
    if (verdict == FILTER_IN && link)
        snapshot_add(archive->listed, path, link);
    if (S_ISDIR(status->st_mode))
        return enter_folder(archive, path, status, link_depth + 1, verdict == FILTER_SEARCH, err);
    add_leaf(archive, path, nullptr, status);
    return 0;
}

static int list_link(struct archive *archive, const char *path, const struct stat *link,
                     unsigned link_depth, struct error *err)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target - 1);
    bool is_wanted = judge_path(archive, path, false) == FILTER_IN;
    struct stat status;

    target[MAX(length, 0)] = '\0';
    if (archive_link_stays_inside(target, link_depth)) {
        if (is_wanted) {
            archive->matches++;
            add_leaf(archive, path, target, link);
        }
        return 0;
    }
    if (follow_link(path, &status) == 0)
        return list_content(archive, path, &status, link, 0, err);
    if (errno == ELOOP && is_wanted)
        strv_add(&archive->loops, path);
    else if (errno != ENOENT && is_wanted)
        return error_set(err, "cannot follow the link %s: %m", path);
    return 0;
}

static int list_entry(struct archive *archive, const char *path, const struct level *parent,
                      struct error *err)
{
    struct stat status;

    if (judge_path(archive, path, true) == FILTER_OUT
        && judge_path(archive, path, false) == FILTER_OUT)
        return 0;
    if (file_lstat_fresh(path, &status) < 0)
        return error_set(err, "cannot read %s: %m", path);
    /* Each match stands alone, as if it had been named, since what lies beside it may not go. But
     * a link that came as an input is still that input. */
    bool stands_alone = parent->is_searched
                        && !(S_ISLNK(status.st_mode) && counts_as_input(archive, path, &status));
    unsigned link_depth = stands_alone ? 0 : parent->link_depth;
    if (S_ISLNK(status.st_mode))
        return list_link(archive, path, &status, link_depth, err);
    return list_content(archive, path, &status, nullptr, link_depth, err);
}

static void end_listing(struct archive *archive)
{
    add_entry(archive, ARCHIVE_END, nullptr, nullptr, &(struct stat){});
    free(archive->levels);
    archive->levels = nullptr;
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
        int result = list_entry(archive, path, level, err);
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
    struct stat link, status;

    if (file_lstat_fresh(path, &link) < 0)
        return error_set(err, "cannot read %s: %m", path);
    status = link;
    if ((S_ISLNK(link.st_mode) && follow_link(path, &status) < 0) || access(path, R_OK) < 0)
        return error_set(err, "cannot read %s: %m", path);
    bool is_searched = filter_pattern(archive->filter);
    if (S_ISLNK(link.st_mode) && !is_searched)
        snapshot_add(archive->listed, path, &link);
    if (S_ISDIR(status.st_mode)) {
        archive->levels = xcalloc(ARCHIVE_DEPTH_MAX, sizeof *archive->levels);
        filter_prefer_name(archive->filter, path);
        return enter_folder(archive, path, &status, 1, is_searched, err);
    }
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return error_set(err, "cannot read %s: it is neither a regular file nor a folder", path);
    }
    add_leaf(archive, path, nullptr, &status);
    end_listing(archive);
    return 0;
}

struct archive *archive_open(const char *path, struct baseline baseline, struct error *err)
{
    struct archive *archive = xcalloc(1, sizeof *archive);

    *archive = (struct archive){.listed = snapshot_create(),
                                .baseline = baseline,
                                .filter = filter_create(baseline.filter)};
    snapshot_hold(baseline.inputs);
    snapshot_hold(baseline.earlier);
    file_refresh(path);
    char *top = path_of_entry(path);
    int result = list_top(archive, top ? top : path, err);
    free(top);
    if (result == 0)
        return archive;
    archive_destroy(archive);
    return nullptr;
}

bool archive_is_omitted(const struct archive *archive)
{
    return archive->is_omitted;
}

const struct snapshot *archive_snapshot(const struct archive *archive)
{
    return archive->listed;
}

bool archive_lacks_match(const struct archive *archive)
{
    return filter_pattern(archive->filter) && !archive->matches;
}

const struct strv *archive_loops(const struct archive *archive)
{
    return &archive->loops;
}

size_t archive_count(const struct archive *archive)
{
    return archive->matches;
}

const char *archive_largest(const struct archive *archive, bool by_count)
{
    const char *name = "", *largest = "";
    uint64_t weight = 0, most = 0;

    for (size_t i = 1; i < archive->count; i++) {
        const struct archive_entry *entry = &archive->entries[i];
        if (entry->header.depth == 1) {
            name = name_of(entry);
            weight = 0;
        }
        weight += by_count ? 1 : entry->header.size;
        if (weight > most) {
            most = weight;
            largest = name;
        }
    }
    return largest;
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
    filter_destroy(archive->filter);
    strv_clear(&archive->loops);
    free(archive->levels);
    free(archive->entries);
    free(archive);
}
