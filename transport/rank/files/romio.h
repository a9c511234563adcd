/* Making ROMIO, MPICH's MPI-IO, use a file through its home.
 *
 * ROMIO keeps its work: views, datatypes, file pointers and error codes. It is given a name that
 * holds the file's address, and its few calls of the C library are redirected to remote_file.h. */
#ifndef TRANSPORT_RANK_FILES_ROMIO_H
#define TRANSPORT_RANK_FILES_ROMIO_H

#include "transport/rank/files/file_message.h"

#include <mpi.h>

enum romio_use {
    ROMIO_HOME, /* all goes through the home */
    ROMIO_COPY, /* only the shared file pointer does, and the rank reads its own copy */
};

/* The name to give ROMIO for this rank's `path`, to free. */
char *romio_name(const char *path, const struct file_address *address, enum romio_use use);

/* The program's `info`, or MPI_INFO_NULL, with the hints that such a file needs. To free. */
MPI_Info romio_hints(MPI_Info info, enum romio_use use);

/* The same for MPI_File_open, where ROMIO also makes its buffer. */
MPI_Info romio_first_hints(MPI_Info info, enum romio_use use);

#endif
