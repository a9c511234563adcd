/* A program that suits several versions of MPI, as mpi4py does, refers to the newer functions
 * weakly and calls those that it finds. The front makes it find all. */
#ifndef TRANSPORT_RANK_ABI_WEAK_REFERENCES_H
#define TRANSPORT_RANK_ABI_WEAK_REFERENCES_H

/* In a process that is not carried, have the loaded objects find only what their own MPI has. */
void weak_references_correct(void);

#endif
