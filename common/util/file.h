/* Whole files, folders and paths. Unless said otherwise, 0 is success and -1 sets `err`. */
#ifndef COMMON_UTIL_FILE_H
#define COMMON_UTIL_FILE_H

#include "common/util/error.h"
#include "common/util/strv.h"

#include <stddef.h>
#include <sys/stat.h>

/* Read `fd` to its end. Returns the bytes, to free, with a NUL after them and their count in
 * `size` (which may be nullptr); or nullptr with `err` set, also for more than `limit` bytes. */
char *file_read_fd(int fd, size_t limit, size_t *size, struct error *err);

/* The same by name; the error names the file, and errno says why it did not open. */
char *file_read(const char *path, size_t limit, size_t *size, struct error *err);

/* Normalise text from an editor, in place: drop a UTF-8 byte-order mark and turn CRLF and CR into
 * LF. Fails, saying how to save it, for text with NUL bytes, such as UTF-16. */
int file_clean_text(char *text, size_t size, struct error *err);

/* file_read() and then file_clean_text(). */
char *file_read_text(const char *path, size_t limit, struct error *err);

/* Write or read exactly `size` bytes, waiting as needed even if `fd` is non-blocking.
 * Returns 0, or -1 with errno set; an early end of input is ENODATA. */
int file_write_all(int fd, const void *data, size_t size);
int file_read_all(int fd, void *data, size_t size);

/* Fail if `path` must not be replaced by a regular file: if it is a folder, a device, a pipe, or a
 * link such as /dev/stdout, which root could otherwise replace for the whole machine. */
int file_check_replaceable(const char *path, struct error *err);

/* Give `path` this content and mode, all at once or not at all. A link at `path` is replaced, not
 * followed. It survives a kill at any instant, but is not forced to disk. */
int file_replace(const char *path, const void *data, size_t size, mode_t mode, struct error *err);

/* NFS and its kin answer from a cache, for up to a minute after another host has changed a file or
 * made one that was absent. This has every name on the way to `path` looked up afresh, so that the
 * next call sees what the server has. It changes nothing, and leaves errno alone. */
void file_refresh(const char *path);

/* stat() and lstat(), but asking the file server. The folder that holds `path` must be fresh
 * already: file_refresh() or one of these has just been called on it. Return 0, or -1 with errno
 * set. */
int file_stat_fresh(const char *path, struct stat *status);
int file_lstat_fresh(const char *path, struct stat *status);

/* Make a folder and any parents that it lacks. */
int folder_create(const char *path, mode_t mode, struct error *err);

/* Append the names in a folder, in no order, without "." and "..". Returns -1 with errno set. */
int folder_list(const char *path, struct strv *names);

/* Remove a file, or a folder with all that it holds, following no link. Best effort. */
void file_remove_tree(const char *path);

/* `path` if it is absolute, else `folder`/`path`. To free. */
char *path_join(const char *folder, const char *path);

/* `path` as "/a/b", without its parts that are empty or "."; so "." gives "". To free. */
char *path_simplify(const char *path);

/* Whether `path` is relative, not empty, and has no ".." among its parts. */
int path_stays_inside(const char *path);

/* Whether `path` is `folder` or lies below it, going by their text alone. */
bool path_lies_within(const char *path, const char *folder);

/* The real path of the entry itself, which is not followed if it is a link. To free; nullptr with
 * errno set if there is none. */
char *path_of_entry(const char *path);

/* The folder that holds `path`. To free. */
char *path_parent(const char *path);

/* Where the user keeps one of gridrun's files: under $XDG_CONFIG_HOME, or $XDG_STATE_HOME. To free.
 */
char *path_in_config(const char *name);
char *path_in_state(const char *name);

/* $TMPDIR, or /tmp if that is unset or empty. Not to free. */
const char *folder_for_temporaries(void);

/* The path of one of our own programs or libraries, to free: beside the running program in a
 * build tree, else under the running program's prefix. nullptr with `err` set if it is nowhere. */
char *path_of_component(const char *name, struct error *err);

/* Whether both paths exist and lead to one file. */
bool file_is_same(const char *one, const char *other);

#endif
