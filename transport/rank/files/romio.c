#include "transport/rank/files/romio.h"

#include "transport/rank/files/redirect.h"
#include "transport/rank/files/remote_file.h"
#include "transport/rank/files/stand_in.h"
#include "transport/rank/front/mpi_library.h"
#include "transport/rank/heap.h"
#include "transport/rank/rank_process.h"

#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* This follows the path. ROMIO adds more after it to name the file of the shared pointer. */
#define MARK " (gridrun "
#define MARK_FORMAT MARK "%c%" PRIx64 ".%" PRIx64 ")"

struct name {
    struct file_address address;
    bool is_copy;
    char path[PATH_MAX];
};

/* Returns false for a name that romio_name() did not make. */
static bool read_name(const char *text, struct name *name)
{
    const char *bracket = strrchr(text, '('), *mark = bracket && bracket > text ? bracket - 1 : "";
    int length = 0;
    char use;

    if (strncmp(mark, MARK, strlen(MARK)) != 0
        || sscanf(mark, MARK_FORMAT "%n", &use, &name->address.export, &name->address.opening,
                  &length)
               != 3
        || length == 0)
        return false;
    name->address.pointer = mark[length] != '\0';
    name->is_copy = use == 'C' && !name->address.pointer;
    snprintf(name->path, sizeof name->path, "%.*s", (int)(mark - text), text);
    return true;
}

static int romio_open(const char *text, int flags, ...)
{
    struct name name;
    va_list rest;

    va_start(rest);
    const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (!read_name(text, &name))
        return open64(text, flags, mode);
    if (name.is_copy)
        return open64(name.path, flags, mode);
    int fd = remote_open(&name.address, flags);
    /* No rank can have deleted the file yet, since none has left MPI_File_open. */
    if (fd >= 0 && !name.address.pointer)
        stand_in_make(name.path, name.address.export, (flags & O_ACCMODE) != O_RDONLY);
    return fd;
}

static int romio_unlink(const char *text)
{
    struct name name;

    if (!read_name(text, &name))
        return unlink(text);
    return name.address.pointer ? 0 : remote_delete(name.address.export);
}

static int romio_close(int fd)
{
    return fd < REMOTE_FD_MIN ? close(fd) : remote_close(fd);
}

static ssize_t romio_pread(int fd, void *data, size_t length, off64_t offset)
{
    return (fd < REMOTE_FD_MIN ? pread64 : remote_read)(fd, data, length, offset);
}

static ssize_t romio_pwrite(int fd, const void *data, size_t length, off64_t offset)
{
    return (fd < REMOTE_FD_MIN ? pwrite64 : remote_write)(fd, data, length, offset);
}

/* ROMIO seeks only to learn the size, and then back. */
static off64_t romio_lseek(int fd, off64_t offset, int whence)
{
    if (fd < REMOTE_FD_MIN)
        return lseek64(fd, offset, whence);
    return whence == SEEK_END ? remote_get_size(fd) : offset;
}

static int romio_ftruncate(int fd, off64_t size)
{
    return (fd < REMOTE_FD_MIN ? ftruncate64 : remote_set_size)(fd, size);
}

static int romio_fsync(int fd)
{
    return (fd < REMOTE_FD_MIN ? fsync : remote_sync)(fd);
}

/* ROMIO uses it only for locks, and holds one at a time. */
static int romio_fcntl(int fd, int command, ...)
{
    va_list rest;

    va_start(rest);
    const struct flock *range = va_arg(rest, void *);
    va_end(rest);
    if (fd < REMOTE_FD_MIN)
        return fcntl(fd, command, range);
    return range->l_type == F_UNLCK ? remote_unlock(fd) : remote_lock(fd);
}

/* Before version 2.34, glibc has these in librt, which this library does not load. */
static typeof(&aio_read64) start_read, start_write;

/* The request is complete when it starts. aio_error() and its kin only read these two fields. */
static int complete(struct aiocb64 *request, ssize_t length)
{
    request->__error_code = 0;
    request->__return_value = length;
    return length < 0 ? -1 : 0;
}

static int romio_aio_read(struct aiocb64 *request)
{
    size_t done = 0;
    ssize_t step = 1;

    if (request->aio_fildes < REMOTE_FD_MIN)
        return start_read(request);
    for (; step > 0 && done < request->aio_nbytes; done += step)
        step = remote_read(request->aio_fildes, (char *)request->aio_buf + done,
                           request->aio_nbytes - done, request->aio_offset + (off64_t)done);
    return complete(request, step < 0 ? -1 : (ssize_t)done);
}

static int romio_aio_write(struct aiocb64 *request)
{
    if (request->aio_fildes < REMOTE_FD_MIN)
        return start_write(request);
    return complete(request, remote_write(request->aio_fildes, (const char *)request->aio_buf,
                                          request->aio_nbytes, request->aio_offset));
}

static void redirect_romio(void)
{
    enum { NEEDED = (1 << 9) - 1 }; /* ROMIO can be built without the last two */
    static const struct redirect list[] = {
        {"open", romio_open},           {"unlink", romio_unlink},       {"close", romio_close},
        {"pread", romio_pread},         {"pwrite", romio_pwrite},       {"lseek", romio_lseek},
        {"ftruncate", romio_ftruncate}, {"fsync", romio_fsync},         {"fcntl", romio_fcntl},
        {"aio_read", romio_aio_read},   {"aio_write", romio_aio_write}, {},
    };

    start_read = library_find("aio_read64");
    start_write = library_find("aio_write64");
    if ((redirect_imports(library_require("MPIR_Err_create_code"), list) & NEEDED) != NEEDED)
        process_fail("this MPI's files cannot be used across sites that do not share them; run the "
                     "job with --mpi carried");
}

char *romio_name(const char *path, const struct file_address *address, enum romio_use use)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char *name;

    pthread_once(&once, redirect_romio);
    /* Of ROMIO's drivers, this one alone needs nothing of a particular file system. */
    if (asprintf(&name, "ufs:%s" MARK_FORMAT, path, use == ROMIO_COPY ? 'C' : 'H', address->export,
                 address->opening)
        < 0)
        heap_exhausted();
    return name;
}

/* Each rank streams its writes to the home, which gathering them in rounds, or reading what lies
 * between them, would only stall. Interleaved reads are gathered, so that each byte crosses once,
 * and by rank 0, which is as a rule the home. */
MPI_Info romio_hints(MPI_Info info, enum romio_use use)
{
    typeof(&PMPI_Info_set) set = LIBRARY_CALL(Info_set);
    MPI_Info hints;

    if (info == MPI_INFO_NULL)
        LIBRARY_CALL(Info_create)(&hints);
    else
        LIBRARY_CALL(Info_dup)(info, &hints);
    set(hints, "romio_no_indep_rw", "false");
    if (use == ROMIO_COPY) {
        set(hints, "romio_cb_read", "disable");
        return hints;
    }
    set(hints, "romio_cb_write", "disable");
    set(hints, "romio_ds_write", "disable");
    set(hints, "romio_cb_pfr", "disable");
    set(hints, "romio_cb_read", "automatic");
    set(hints, "cb_nodes", "1");
    return hints;
}

/* The link is idle for a round trip after each buffer of a gathered read. Only rank 0 touches it.
 */
MPI_Info romio_first_hints(MPI_Info info, enum romio_use use)
{
    MPI_Info hints = romio_hints(info, use);
    int length, given;

    LIBRARY_CALL(Info_get_valuelen)(hints, "cb_buffer_size", &length, &given);
    if (!given && use == ROMIO_HOME)
        LIBRARY_CALL(Info_set)(hints, "cb_buffer_size", "67108864");
    return hints;
}
