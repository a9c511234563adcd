/* Whether the ranks of a communicator that spans sites mean one file by their names for it. */
#ifndef TRANSPORT_RANK_FILES_FILE_SHARING_H
#define TRANSPORT_RANK_FILES_FILE_SHARING_H

#include <mpi.h>

struct sharing {
    MPI_Comm comm;
    int rank, size;
    const int *site_of; /* by rank */
    const char *path;   /* this rank's name for the file */
    int witness;        /* with the last two verdicts: a rank that has another copy */
};

enum sharing_verdict {
    SHARING_ONE_FILE,     /* or no file at all, which MPI then reports */
    SHARING_APART,        /* some rank does not see rank 0's file */
    SHARING_EQUAL_COPIES, /* only when reading, as are the two below */
    SHARING_OTHER_CONTENT,
    SHARING_NOT_AT_FIRST, /* rank 0 has no such file, and another has */
};

static inline bool sharing_changes(int mode)
{
    return !(mode & MPI_MODE_RDONLY) || mode & MPI_MODE_DELETE_ON_CLOSE;
}

/* Collective, and gives all ranks the same verdict. `mode` is as for MPI_File_open. No file is
 * changed, but with SHARING_ONE_FILE the file may be created if `mode` asks for that. */
enum sharing_verdict sharing_judge(struct sharing *sharing, int mode);

#endif
