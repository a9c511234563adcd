#include "common/util/file.h"

#include "common/util/memory.h"
#include "common/util/own_program.h"
#include "common/util/text.h"
#include "common/util/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* After a failed read or write: wait if that helps, and say whether to try again. */
static int should_retry(int fd, short events)
{
    if (errno == EAGAIN)
        return poll(&(struct pollfd){.fd = fd, .events = events}, 1, -1) >= 0 || errno == EINTR;
    return errno == EINTR;
}

char *file_read_fd(int fd, size_t limit, size_t *size, struct error *err)
{
    size_t used = 0, capacity = 8192;
    char *data = xreallocarray(nullptr, capacity, 1);

    while (used <= limit) {
        if (used + 1 == capacity)
            data = xreallocarray(data, capacity *= 2, 1);
        ssize_t got = read(fd, data + used, capacity - used - 1);
        if (got == 0) {
            data[used] = '\0';
            if (size)
                *size = used;
            return data;
        }
        if (got > 0)
            used += (size_t)got;
        else if (!should_retry(fd, POLLIN))
            break;
    }
    if (used > limit)
        error_format(err, "it is larger than the limit of %s", size_format(limit).text);
    else
        error_format(err, "%m");
    free(data);
    return nullptr;
}

char *file_read(const char *path, size_t limit, size_t *size, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0) {
        error_format(err, "cannot read %s: %m", path);
        return nullptr;
    }
    char *data = file_read_fd(fd, limit, size, err);
    close(fd);
    if (!data)
        error_prefix(err, "cannot read %s", path);
    return data;
}

int file_clean_text(char *text, size_t size, struct error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const char *from = text;

    if (memchr(text, '\0', size))
        return error_set(err, "it is binary, or text saved as UTF-16; save it as UTF-8 text");
    if (text_after(from, byte_order_mark))
        from += strlen(byte_order_mark);
    for (; *from; from++) {
        if (*from != '\r')
            *text++ = *from;
        else if (from[1] != '\n')
            *text++ = '\n';
    }
    *text = '\0';
    return 0;
}

char *file_read_text(const char *path, size_t limit, struct error *err)
{
    size_t size;
    char *text = file_read(path, limit, &size, err);

    if (text && file_clean_text(text, size, err) < 0) {
        error_prefix(err, "cannot read %s", path);
        free(text);
        return nullptr;
    }
    return text;
}

int file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)data + done, size - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (!should_retry(fd, POLLOUT))
            return -1;
    }
    return 0;
}

int file_read_all(int fd, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = read(fd, (char *)data + done, size - done);
        if (got == 0)
            errno = ENODATA;
        if (got > 0)
            done += (size_t)got;
        else if (!should_retry(fd, POLLIN))
            return -1;
    }
    return 0;
}

int file_check_replaceable(const char *path, struct error *err)
{
    static const char descriptors[] = "/proc/self/fd/";
    char link[sizeof descriptors] = "";
    struct stat status;

    if ((readlink(path, link, sizeof link - 1) > 0 && strcmp(link, descriptors) == 0)
        || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return error_set(err, "cannot write %s: it is %s; name a regular file", path,
                         stat(path, &status) == 0 && S_ISDIR(status.st_mode)
                             ? "a folder"
                             : "a device or a stream");
    return 0;
}

int file_replace(const char *path, const void *data, size_t size, mode_t mode, struct error *err)
{
    if (file_check_replaceable(path, err) < 0)
        return -1;
    char *temporary = xasprintf("%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC), result = -1;

    if (fd >= 0) {
        int written = fchmod(fd, mode) == 0 && file_write_all(fd, data, size) == 0;
        if (close(fd) == 0 && written)
            result = rename(temporary, path);
    }
    if (result < 0)
        error_format(err, "cannot write %s: %m", path);
    if (result < 0 && fd >= 0)
        unlink(temporary);
    free(temporary);
    return result;
}

/* A FUSE file system trusts what it remembers of a name until someone tries to create that name. A
 * hard link to a folder is such an attempt, and one that can never succeed. */
static void forget_name(const char *path)
{
    (void)!link("/", path);
}

static struct timespec to_timespec(struct statx_timestamp time)
{
    return (struct timespec){time.tv_sec, time.tv_nsec};
}

/* On NFS, asking the server about a folder also drops the names that were cached for it. */
static int ask_server(const char *path, int flags, struct stat *status)
{
    struct statx found;

    if (statx(AT_FDCWD, path, flags | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &found) < 0)
        return -1;
    *status = (struct stat){.st_dev = makedev(found.stx_dev_major, found.stx_dev_minor),
                            .st_ino = found.stx_ino,
                            .st_mode = found.stx_mode,
                            .st_nlink = found.stx_nlink,
                            .st_uid = found.stx_uid,
                            .st_gid = found.stx_gid,
                            .st_size = (off_t)found.stx_size,
                            .st_atim = to_timespec(found.stx_atime),
                            .st_mtim = to_timespec(found.stx_mtime),
                            .st_ctim = to_timespec(found.stx_ctime)};
    return 0;
}

void file_refresh(const char *path)
{
    int saved = errno;
    char *part = xstrdup(path);
    struct stat ignored;

    ask_server(path[0] == '/' ? "/" : ".", 0, &ignored);
    for (size_t end = strspn(path, "/"); path[end];) {
        end += strcspn(path + end, "/");
        part[end] = '\0';
        forget_name(part);
        if (ask_server(part, 0, &ignored) < 0)
            break;
        part[end] = path[end];
        end += strspn(path + end, "/");
    }
    free(part);
    errno = saved;
}

static int stat_fresh(const char *path, int flags, struct stat *status)
{
    if (ask_server(path, flags, status) == 0)
        return 0;
    forget_name(path);
    return ask_server(path, flags, status);
}

int file_stat_fresh(const char *path, struct stat *status)
{
    return stat_fresh(path, 0, status);
}

int file_lstat_fresh(const char *path, struct stat *status)
{
    return stat_fresh(path, AT_SYMLINK_NOFOLLOW, status);
}

int folder_create(const char *path, mode_t mode, struct error *err)
{
    struct stat status;

    if (mkdir(path, mode) == 0)
        return 0;
    if (errno == ENOENT && *path) {
        char *parent = path_parent(path);
        int result = strcmp(parent, path) ? folder_create(parent, mode, err) : 0;
        free(parent);
        if (result < 0 || mkdir(path, mode) == 0)
            return result;
    }
    if (errno == EEXIST && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    return error_set(err, "cannot create the folder %s: %m", path);
}

int folder_list(const char *path, struct strv *names)
{
    DIR *listing = opendir(path);

    if (!listing)
        return -1;
    for (struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            strv_add(names, entry->d_name);
    return closedir(listing);
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    remove(path);
    return 0;
}

void file_remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

char *path_join(const char *folder, const char *path)
{
    return path[0] == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
}

char *path_simplify(const char *path)
{
    char *parts = xstrdup(path), *plain = xcalloc(strlen(path) + 2, 1);
    char *cursor = parts, *end = plain;

    for (const char *part; (part = strsep(&cursor, "/"));)
        if (*part && strcmp(part, ".") != 0)
            end = stpcpy(stpcpy(end, "/"), part);
    free(parts);
    return plain;
}

int path_stays_inside(const char *path)
{
    for (const char *at = path; (at = strstr(at, "..")); at += 2)
        if ((at == path || at[-1] == '/') && (at[2] == '\0' || at[2] == '/'))
            return 0;
    return path[0] && path[0] != '/';
}

bool path_lies_within(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

char *path_of_entry(const char *path)
{
    struct stat status;

    if (lstat(path, &status) < 0 || !S_ISLNK(status.st_mode))
        return realpath(path, nullptr);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char *parent = path_parent(path), *real_parent = realpath(parent, nullptr);
    char *entry = real_parent ? path_join(real_parent, name) : nullptr;
    free(real_parent);
    free(parent);
    return entry;
}

char *path_parent(const char *path)
{
    char *scratch = xstrdup(path), *parent = xstrdup(dirname(scratch));

    free(scratch);
    return parent;
}

static char *path_in_home(const char *variable, const char *usual, const char *name)
{
    const char *folder = getenv(variable), *home = getenv("HOME");

    if (folder && folder[0] == '/')
        return xasprintf("%s/gridrun/%s", folder, name);
    return xasprintf("%s/%s/gridrun/%s", home ? home : "", usual, name);
}

char *path_in_config(const char *name)
{
    return path_in_home("XDG_CONFIG_HOME", ".config", name);
}

const char *folder_for_temporaries(void)
{
    const char *given = getenv("TMPDIR");

    return given && *given ? given : "/tmp";
}

char *path_in_state(const char *name)
{
    return path_in_home("XDG_STATE_HOME", ".local/state", name);
}

char *path_of_component(const char *name, struct error *err)
{
    static const char *const places[] = {".", "../libexec/gridrun", "../sbin", PKGLIBEXECDIR};
    /* An upgrade may have replaced the program, so only its folder is trusted to exist. */
    char *home = own_program_folder(), *found = nullptr;

    if (!home) {
        error_format(err, "cannot read /proc/self/exe: %m");
        return nullptr;
    }
    for (size_t i = 0; !found && i < COUNT_OF(places); i++) {
        char *folder = path_join(home, places[i]), *path = path_join(folder, name);
        found = realpath(path, nullptr);
        free(path);
        free(folder);
    }
    if (!found)
        error_format(err, "cannot find %s near %s; install gridrun again", name, home);
    free(home);
    return found;
}

bool file_is_same(const char *one, const char *other)
{
    struct stat first, second;

    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev
           && first.st_ino == second.st_ino;
}
