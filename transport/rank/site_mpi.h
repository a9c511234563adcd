/* Getting the program's own MPI ready to start under the node helper, in a direct job or a carried
 * one. */
#ifndef TRANSPORT_RANK_SITE_MPI_H
#define TRANSPORT_RANK_SITE_MPI_H

/* Clear the environment of what would keep the program's MPI from starting. Returns false if
 * another launcher started the process, which is then no part of the job. */
bool site_mpi_admit(void);

enum { SITE_MPI_WHY_MAX = 256 };

/* Whether the MPICH that has this version text will use UCX, as a shared library. If not, `why` is
 * a message for the user. */
bool site_mpi_uses_ucx(const char *version, char why[static SITE_MPI_WHY_MAX]);

/* Tell the helper whether this MPI could be routed directly, and wait until the layout has the
 * mode. Returns at once if a wrapper took the socket away. `find` is as below. */
void site_mpi_await_mode(void *(*find)(const char *symbol));

/* Tell the helper which MPI this is. If it `will_start` and needs PMIx, have the helper start a
 * server, and put what leads to it in the environment. `find` gives a symbol of that MPI, or
 * nullptr. Call before the MPI starts, and only where process_page() is not nullptr. Later calls do
 * nothing. */
void site_mpi_prepare(void *(*find)(const char *symbol), bool will_start);

/* In a carried rank, call these around the start of that MPI, for which PMI_RANK and PMI_SIZE are
 * those of the site. */
void site_mpi_narrow(void);
void site_mpi_restore(void);

#endif
