/* Whether the ranks of a communicator that spans sites mean one file by their names for it. */
#ifndef TRANSPORT_RANK_FRONT_FILE_SHARING_H
#define TRANSPORT_RANK_FRONT_FILE_SHARING_H

#include <mpi.h>

struct sharing {
    MPI_Comm comm;
    int rank, size;
    const int *site_of; /* by rank */
    const char *path;   /* this rank's name for the file */
    int witness;        /* set with a verdict against: a rank that does not see what rank 0 does */
};

enum sharing_verdict {
    SHARING_ONE_FILE,     /* or none at all, which MPI then reports */
    SHARING_EQUAL_COPIES, /* this and the last two only for reading */
    SHARING_OTHER_FOLDER,
    SHARING_OTHER_CONTENT,
    SHARING_MISSING, /* or unreadable, at the witness, which may be rank 0 */
};

/* Collective, and gives all ranks the same verdict. It changes no file, but may create the one that
 * `mode`, as for MPI_File_open, asks for, if the verdict is SHARING_ONE_FILE. */
enum sharing_verdict sharing_judge(struct sharing *sharing, int mode);

#endif
