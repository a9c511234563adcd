/* How gridcheck runs gridrun-tester, and the lines that rank 0 prints for it.
 *
 *   gridrun-tester survey   every rank exchanges a word with every other
 *   gridrun-tester measure  the same, and then each pair of ranks is timed
 *   gridrun-tester traffic  many kinds of call at once, with all data checked
 *   gridrun-tester carrier  the same on the carrier alone, in a carried job with --route tcp */
#ifndef LAUNCHER_CHECK_TESTER_CONTRACT_H
#define LAUNCHER_CHECK_TESTER_CONTRACT_H

#define TESTER_PROGRAM "gridrun-tester"
/* Starts the line on stderr with which a rank fails: "what went wrong; what to do". */
#define TESTER_FAILURE TESTER_PROGRAM ": "

#define TESTER_EXCHANGED "exchanged " /* the number of ranks */
#define TESTER_MPI "mpi "             /* its name and version */
#define TESTER_ROUTABLE "routable"    /* that MPI can span sites without a carrier */
#define TESTER_BLACS "blacs "         /* the path of BLACS's tester, if there is one for this MPI */
/* Names two ranks. Their one-way latency in seconds and their bytes a second follow. */
#define TESTER_PAIR "pair %zu %zu "

#endif
