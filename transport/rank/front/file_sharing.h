/* Whether the ranks of a communicator that spans sites mean one file by their names for it. */
#ifndef TRANSPORT_RANK_FRONT_FILE_SHARING_H
#define TRANSPORT_RANK_FRONT_FILE_SHARING_H

#include <mpi.h>

struct sharing {
    MPI_Comm comm;
    int rank, size;
    const int *site_of; /* by rank */
    const char *path;   /* this rank's name for the file */
    int witness;        /* after a refusal: a rank that does not see what rank 0 does */
};

enum sharing_verdict {
    SHARING_ONE_FILE,     /* or no file at all, which MPI then reports */
    SHARING_EQUAL_COPIES, /* only when reading, as are OTHER_CONTENT and MISSING */
    SHARING_OTHER_FOLDER,
    SHARING_OTHER_CONTENT,
    SHARING_MISSING, /* or unreadable, at the witness, which may be rank 0 */
};

/* Collective, and gives all ranks the same verdict. `mode` is as for MPI_File_open. No file is
 * changed, but with SHARING_ONE_FILE the file may be created if `mode` asks for that. */
enum sharing_verdict sharing_judge(struct sharing *sharing, int mode);

#endif
