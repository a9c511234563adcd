/* A file as a rank uses it through its home. The calls are those of POSIX, and fail as they do,
 * with -1 and errno. Any thread may make them.
 *
 * Writes return before they have arrived, and short reads fetch more than was asked. MPI lets that
 * show until MPI_File_sync, but HDF5 and many programs count on a barrier or a message being
 * enough, as it is on a parallel file system. So the library calls remote_release() before a rank
 * can tell another anything, and remote_acquire() when it may have been told. */
#ifndef TRANSPORT_RANK_FILES_REMOTE_FILE_H
#define TRANSPORT_RANK_FILES_REMOTE_FILE_H

#include "transport/rank/files/file_message.h"

#include <stdatomic.h>
#include <sys/types.h>

/* Descriptors from here on are these files'. The kernel gives out none so high. */
enum { REMOTE_FD_MIN = 1 << 30 };

int remote_open(const struct file_address *address, int flags);
int remote_close(int fd);
ssize_t remote_read(int fd, void *data, size_t length, int64_t offset);
/* Once the home has refused a write or a sync, every later write and sync of that descriptor fails
 * too. */
ssize_t remote_write(int fd, const void *data, size_t length, int64_t offset);
int remote_sync(int fd);
int64_t remote_get_size(int fd);
int remote_set_size(int fd, int64_t size);
/* What is done between these two is atomic among the ranks of the opening. */
int remote_lock(int fd);
int remote_unlock(int fd);
/* While this is set for an opening, so is each read and write outside those two. */
void remote_set_atomic(file_id opening, bool atomic);
int remote_delete(file_id export);

/* Wait for this rank's writes, and return the errno of one that was refused, or 0. Only the files
 * of this opening count or, with 0, all that are open. */
int remote_refusal(file_id opening);

/* Sync every file that is open, so that remote_refusal() knows all. */
void remote_sync_all(void);

/* For MPI_Abort: give the writes a few seconds to arrive, unless a call is under way. */
void remote_last_writes(void);

extern atomic_bool remote_has_writes, remote_has_cache;
void remote_finish_writes(void);

/* Forget what was read ahead. */
static inline void remote_acquire(void)
{
    if (remote_has_cache)
        remote_has_cache = false;
}

/* Wait until the home has all that this rank wrote. That needs no other rank to be in MPI. Do not
 * hold the gateway lock. */
static inline void remote_release(void)
{
    if (remote_has_writes)
        remote_finish_writes();
    remote_acquire();
}

#endif
