/* The calls on an open file that has a home, from after MPI_File_open to MPI_File_close. */
#ifndef TRANSPORT_RANK_FILES_FILE_CALLS_H
#define TRANSPORT_RANK_FILES_FILE_CALLS_H

#include "transport/rank/files/romio.h"

/* Collective: `file` has just been opened on `comm`, with this `mode`. `path` is copied. */
void file_calls_adopt(MPI_File file, MPI_Comm comm, int mode, const char *path,
                      const struct file_address *address, enum romio_use use);

/* Print a note on a file now, and again when the job ends. */
[[gnu::format(printf, 1, 2)]] void file_tell_user(const char *format, ...);

/* Before the ranks meet at the end of MPI. Fails the job if a file that was left open has lost a
 * write. */
void file_calls_finish(void);

#endif
