/* Getting the program's own MPI ready to start under the node helper, in a direct job or a carried
 * one. */
#ifndef TRANSPORT_RANK_SITE_MPI_H
#define TRANSPORT_RANK_SITE_MPI_H

/* Tell the helper which MPI this is. If it `will_start` and needs PMIx, have the helper start a
 * server, and put what leads to it in the environment. `find` gives a symbol of that MPI, or
 * nullptr. Call before the MPI starts, and only where process_page() is not nullptr. Later calls do
 * nothing. */
void site_mpi_prepare(void *(*find)(const char *symbol), bool will_start);

/* In a carried rank, call when that MPI has started: PMI_RANK and PMI_SIZE become the whole world's
 * again. */
void site_mpi_restore(void);

#endif
