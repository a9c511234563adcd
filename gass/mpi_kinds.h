/* The MPIs that gridrun knows, and which of them a program would use. No code of the program or of
 * its MPI runs. */
#ifndef GASS_MPI_KINDS_H
#define GASS_MPI_KINDS_H

#include "common/util/error.h"
#include "gass/libraries.h"

struct mpi_kind {
    const char *name;
    /* It is the first kind for which the program has a library that starts with one of `sonames`,
     * and one that starts with `companion`, and whose constants hold `mark`. Either of the last two
     * may be nullptr. */
    const char *sonames[7], *companion, *mark;
    const char *before_version; /* a constant that its version follows; nullptr for its device */
    /* Why it cannot run at all, and why not across sites; nullptr if it can. */
    const char *refusal, *routed_refusal;
    bool needs_carrier;   /* to span sites, however it was built */
    bool is_rooted;       /* it needs its plug-ins and files, so its libraries cannot be staged */
    const char *unwanted; /* a variable that would make it look for another launcher */
    /* Variables, as "NAME=value". Every rank of a larger world gets `guards`, which make this MPI
     * fail where it would start as a world of one. `with_pmix` come with a PMIx server, and so do
     * `when_crowded` if the ranks outnumber the processors, and `folder_names`, which are given the
     * server's folder. */
    const char *guards[3], *with_pmix[7], *when_crowded[2], *folder_names[3];
};

/* It ends in a kind without a name. */
extern const struct mpi_kind mpi_kinds[];

struct mpi_identity {
    const struct mpi_kind *kind; /* nullptr if the program has no shared MPI */
    const char *path;            /* in `libraries`; nullptr if the library is missing */
    /* The rest is filled in by mpi_inspect(). */
    char name[64];    /* with its version: "MPICH 4.0.2" */
    bool is_routable; /* libgridrun-rank.so can route its messages without a carrier */
};

/* Judges by the libraries' names alone, so it takes all that share MPICH's name for MPICH. */
struct mpi_identity mpi_identify(const struct libraries *libraries);

/* The same, but also reads the library, which takes about a millisecond. */
struct mpi_identity mpi_inspect(const struct libraries *libraries, const struct strv *environment);

/* Returns -1 with `err` set if the MPI of `program` cannot run, in a job that `routes` messages or
 * in one that does not. */
int mpi_check(const struct libraries *libraries, const char *program, bool routes,
              struct error *err);

/* The same from the program's file alone, which takes no time and needs none of its libraries. This
 * also finds an MPI that is linked in statically. A file that is no program passes. */
int mpi_check_file(const char *path, bool routes, bool may_carry, struct error *err);

/* The version of the MPICH in this file, such as "5.0.2", to free. nullptr if there is none, or
 * `path` is nullptr. */
char *mpi_read_mpich_version(const char *path);

/* The oldest glibc that the library in this file runs on, such as "2.34", to free. It is "" if the
 * file names none. */
char *mpi_read_needed_libc(const char *path);

#endif
