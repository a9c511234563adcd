#include "gass/transfer/unpacker.h"

#include "common/io/time_slice.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/transfer/archive.h"
#include "gass/transfer/filter.h"
#include "gass/transfer/small_files.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

struct unpacker {
    char *target, *sender, *key, *temporary;
    time_t stamp;
    bool stamps_unchanged;
    struct claims *claims;
    struct filter *filter;
    struct commit *commit;
    struct small_files *small_files;
    bool has_all;

    /* The entry at hand: its header, name and any link's target, and then its content. */
    unsigned char label[ARCHIVE_HEADER_SIZE + NAME_MAX + sizeof(uint64_t) + PATH_MAX];
    size_t label_size;
    char name[NAME_MAX + 1];
    int file;             /* -1 unless the content goes there */
    char *buffer;         /* or else here */
    struct timespec time; /* its modification time; all zeros for the present */
    uint64_t content_left;
    int folders[ARCHIVE_DEPTH_MAX]; /* open, from the top down */
    char *folder_paths[ARCHIVE_DEPTH_MAX];
    unsigned depth;
};

struct unpacker *unpacker_create(const struct destination *destination)
{
    struct unpacker *unpacker = xcalloc(1, sizeof *unpacker);

    unpacker->target = xstrdup(destination->path);
    unpacker->sender = xstrdup(destination->sender);
    unpacker->stamp = destination->stamp;
    unpacker->stamps_unchanged = destination->stamps_unchanged;
    unpacker->key = xstrdup(destination->key);
    unpacker->claims = destination->claims;
    unpacker->filter = filter_create(destination->filter);
    unpacker->small_files = small_files_create();
    unpacker->file = -1;
    return unpacker;
}

static int refuse(const char *fault, struct error *err)
{
    return error_set(err, "what was sent is refused: it has %s", fault);
}

static int cannot_write(const struct unpacker *unpacker, const char *name, struct error *err)
{
    const char *advice =
        errno == ENOSPC || errno == EDQUOT ? "free some space there" : "name another place";

    if (*name)
        return error_set(err, "cannot write %s in %s: %m; %s", name, unpacker->target, advice);
    return error_set(err, "cannot write %s: %m; %s", unpacker->target, advice);
}

static void close_folders(struct unpacker *unpacker, unsigned depth)
{
    while (unpacker->depth > depth) {
        if (unpacker->small_files)
            small_files_submit(unpacker->small_files);
        close(unpacker->folders[--unpacker->depth]);
        free(unpacker->folder_paths[unpacker->depth]);
    }
}

static int end_file(struct unpacker *unpacker)
{
    int file = unpacker->file;

    unpacker->file = -1;
    return new_file_close(file, unpacker->time);
}

static int begin_file(struct unpacker *unpacker, struct archive_header header, int parent,
                      const char *name)
{
    struct new_file file = {
        .mode = header.mode & ACCESSPERMS, .time = unpacker->time, .size = header.size};

    unpacker->content_left = header.size;
    if (header.depth && header.size <= SMALL_FILE_MAX) {
        memcpy(file.name, unpacker->name, sizeof file.name);
        unpacker->buffer = small_files_add(unpacker->small_files, parent, &file);
        return 0;
    }
    if ((unpacker->file = new_file_open(parent, name, file.mode)) < 0)
        return -1;
    return header.size ? 0 : end_file(unpacker);
}

/* Where the entry at hand is written. To free. */
static char *temporary_path(const struct unpacker *unpacker)
{
    return unpacker->depth ? path_join(unpacker->folder_paths[unpacker->depth - 1], unpacker->name)
                           : xstrdup(unpacker->temporary);
}

static int create_link(const struct unpacker *unpacker, int parent, const char *name,
                       const char *link_target)
{
    const struct timespec times[] = {unpacker->time, unpacker->time};

    if (symlinkat(link_target, parent, name) < 0)
        return -1;
    if (unpacker->time.tv_sec)
        utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW);
    return 0;
}

static struct timespec choose_time(const struct unpacker *unpacker, struct archive_header header)
{
    enum { NANOSECONDS = 1000000000 };
    uint64_t date;

    if (header.mode & ARCHIVE_DATED) {
        memcpy(&date, unpacker->label + ARCHIVE_HEADER_SIZE + header.name_size, sizeof date);
        return (struct timespec){(time_t)(be64toh(date) / NANOSECONDS),
                                 (long)(be64toh(date) % NANOSECONDS)};
    }
    bool gets_stamp = (header.mode & ARCHIVE_UNCHANGED) || !unpacker->stamps_unchanged;
    return (struct timespec){gets_stamp ? unpacker->stamp : 0, 0};
}

/* Not every file system has modes, so failing to set one is no error. */
static int create_entry(struct unpacker *unpacker, struct archive_header header, int parent,
                        const char *name, const char *link_target)
{
    mode_t mode = header.mode & ACCESSPERMS;

    unpacker->time = choose_time(unpacker, header);
    if (unpacker->claims) {
        char *path = temporary_path(unpacker);
        claims_mark(unpacker->claims, path, header.mode);
        free(path);
    }
    if (header.kind == ARCHIVE_LINK)
        return create_link(unpacker, parent, name, link_target);
    if (header.kind == ARCHIVE_FILE)
        return begin_file(unpacker, header, parent, name);
    int folder = mkdirat(parent, name, S_IRWXU) < 0
                     ? -1
                     : openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return -1;
    fchmod(folder, mode | S_IRWXU);
    unpacker->folder_paths[unpacker->depth] = temporary_path(unpacker);
    unpacker->folders[unpacker->depth++] = folder;
    return 0;
}

static int begin_top(struct unpacker *unpacker, struct archive_header header, struct error *err)
{
    if (unpacker->temporary || header.name_size || header.kind == ARCHIVE_LINK)
        return refuse("more than the one file or folder that the job names", err);
    if (filter_pattern(unpacker->filter) && header.kind != ARCHIVE_FOLDER)
        return refuse("a file in place of the folder that the pattern is for", err);
    unpacker->temporary =
        commit_prepare(&unpacker->target, header.kind == ARCHIVE_FOLDER, unpacker->key, err);
    if (!unpacker->temporary)
        return -1;
    if (create_entry(unpacker, header, AT_FDCWD, unpacker->temporary, "") < 0)
        return cannot_write(unpacker, unpacker->name, err);
    return 0;
}

static bool is_asked_for(const struct unpacker *unpacker, bool is_folder)
{
    if (!unpacker->filter)
        return true;
    char *path = temporary_path(unpacker);
    enum filter_verdict verdict =
        filter_judge(unpacker->filter, path + strlen(unpacker->temporary) + 1, is_folder);
    free(path);
    return verdict != FILTER_OUT;
}

static int begin_entry(struct unpacker *unpacker, struct archive_header header, struct error *err)
{
    char *name = unpacker->name, link_target[PATH_MAX];
    size_t link_size = header.kind == ARCHIVE_LINK ? header.size : 0;

    *(char *)mempcpy(name, unpacker->label + ARCHIVE_HEADER_SIZE, header.name_size) = '\0';
    *(char *)mempcpy(link_target, unpacker->label + archive_label_size(header), link_size) = '\0';
    unpacker->label_size = 0;
    if (header.kind == ARCHIVE_END) {
        close_folders(unpacker, 0);
        unpacker->has_all = unpacker->temporary;
        return unpacker->has_all ? 0 : refuse("no file", err);
    }
    if (header.depth == 0)
        return begin_top(unpacker, header, err);
    if (header.depth > unpacker->depth
        || (header.kind == ARCHIVE_FOLDER && header.depth == ARCHIVE_DEPTH_MAX))
        return refuse("an entry outside its folders", err);
    if (!*name || strlen(name) != header.name_size || strchr(name, '/') || strcmp(name, ".") == 0
        || strcmp(name, "..") == 0)
        return refuse("a name that is not a plain file name", err);
    if (header.kind == ARCHIVE_LINK && !archive_link_stays_inside(link_target, header.depth))
        return refuse("a link that leads out of its folder", err);
    close_folders(unpacker, header.depth);
    if (!is_asked_for(unpacker, header.kind == ARCHIVE_FOLDER))
        return refuse("a name that the job leaves out", err);
    if (create_entry(unpacker, header, unpacker->folders[header.depth - 1], name, link_target) < 0)
        return cannot_write(unpacker, unpacker->name, err);
    return 0;
}

/* How long the label is, as far as that can be told yet. 0 if its header is malformed. */
static size_t label_size_needed(const struct unpacker *unpacker)
{
    if (unpacker->label_size < ARCHIVE_HEADER_SIZE)
        return ARCHIVE_HEADER_SIZE;
    struct archive_header header = archive_header_decode(unpacker->label);
    if (header.kind < ARCHIVE_FILE || header.kind > ARCHIVE_END || header.name_size > NAME_MAX
        || (header.kind != ARCHIVE_FILE
            && header.size > (header.kind == ARCHIVE_LINK ? PATH_MAX - 1 : 0)))
        return 0;
    return archive_label_size(header) + (header.kind == ARCHIVE_LINK ? header.size : 0);
}

static ssize_t take_label(struct unpacker *unpacker, const char *data, size_t size,
                          struct error *err)
{
    size = MIN(size, label_size_needed(unpacker) - unpacker->label_size);
    memcpy(unpacker->label + unpacker->label_size, data, size);
    unpacker->label_size += size;
    size_t needed = label_size_needed(unpacker);
    if (!needed) {
        unpacker->label_size = 0;
        return refuse("a malformed entry", err);
    }
    if (unpacker->label_size == needed
        && begin_entry(unpacker, archive_header_decode(unpacker->label), err) < 0)
        return -1;
    return (ssize_t)size;
}

static ssize_t take_content(struct unpacker *unpacker, const char *data, size_t size,
                            struct error *err)
{
    size = MIN(size, unpacker->content_left);
    unpacker->content_left -= size;
    if (unpacker->file < 0)
        unpacker->buffer = mempcpy(unpacker->buffer, data, size);
    else if (file_write_all(unpacker->file, data, size) < 0
             || (!unpacker->content_left && end_file(unpacker) < 0))
        return cannot_write(unpacker, unpacker->name, err);
    return (ssize_t)size;
}

ssize_t unpacker_feed(struct unpacker *unpacker, const void *data, size_t size, struct error *err)
{
    size_t used = 0;

    for (double until = time_slice_begin(); used < size && time_slice_lasts(until);) {
        if (unpacker->has_all)
            return refuse("more after its end", err);
        ssize_t taken = !unpacker->content_left
                            ? take_label(unpacker, (const char *)data + used, size - used, err)
                            : take_content(unpacker, (const char *)data + used, size - used, err);
        if (taken < 0)
            return -1;
        used += (size_t)taken;
    }
    const char *failed = small_files_find_failure(unpacker->small_files, unpacker->has_all);
    return failed ? cannot_write(unpacker, failed, err) : (ssize_t)used;
}

bool unpacker_has_all(const struct unpacker *unpacker)
{
    return unpacker->has_all;
}

enum commit_result unpacker_commit(struct unpacker *unpacker, struct error *err)
{
    if (!unpacker->has_all) {
        refuse("no end", err);
        return COMMIT_FAILED;
    }
    if (!unpacker->commit)
        unpacker->commit = commit_create(unpacker->temporary, unpacker->target, unpacker->claims,
                                         unpacker->sender);
    return commit_step(unpacker->commit, err);
}

void unpacker_destroy(struct unpacker *unpacker)
{
    if (!unpacker)
        return;
    if (unpacker->file >= 0)
        close(unpacker->file);
    small_files_destroy(unpacker->small_files);
    unpacker->small_files = nullptr;
    close_folders(unpacker, 0);
    commit_destroy(unpacker->commit);
    if (unpacker->temporary)
        file_remove_tree(unpacker->temporary);
    free(unpacker->temporary);
    filter_destroy(unpacker->filter);
    free(unpacker->key);
    free(unpacker->sender);
    free(unpacker->target);
    free(unpacker);
}
