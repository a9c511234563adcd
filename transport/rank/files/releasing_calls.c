/* The calls by which a rank can tell another something, and which this library has no other reason
 * to take the place of. Its writes must arrive first: see remote_file.h. Sends through UCX see to
 * that themselves, but MPICH's own shared memory passes them by. */
#include "transport/rank/files/remote_file.h"
#include "transport/rank/front/entry.h"
#include "transport/rank/words.h"

#define RELEASES(name, count)                                                                      \
    ENTRY(name, (WORDS_##count(any_handle)), (WORDS_##count()))                                    \
    {                                                                                              \
        remote_release();                                                                          \
        return ENTRY_REAL(name)(WORDS_##count());                                                  \
    }
#define AND_LARGE(name, count) RELEASES(name, count) RELEASES(name##_c, count)

AND_LARGE(Alltoallw, 9)
AND_LARGE(Bsend, 6)
AND_LARGE(Iallgather, 8)
AND_LARGE(Iallgatherv, 9)
AND_LARGE(Iallreduce, 7)
AND_LARGE(Ialltoall, 8)
AND_LARGE(Ialltoallv, 10)
AND_LARGE(Ialltoallw, 10)
AND_LARGE(Ibcast, 6)
AND_LARGE(Ibsend, 7)
AND_LARGE(Iexscan, 7)
AND_LARGE(Igather, 9)
AND_LARGE(Igatherv, 10)
AND_LARGE(Ireduce, 8)
AND_LARGE(Ireduce_scatter, 7)
AND_LARGE(Ireduce_scatter_block, 7)
AND_LARGE(Irsend, 7)
AND_LARGE(Iscan, 7)
AND_LARGE(Iscatter, 9)
AND_LARGE(Iscatterv, 10)
AND_LARGE(Isend, 7)
AND_LARGE(Isendrecv, 12)
AND_LARGE(Isendrecv_replace, 9)
AND_LARGE(Issend, 7)
AND_LARGE(Neighbor_allgather, 7)
AND_LARGE(Neighbor_allgatherv, 8)
AND_LARGE(Neighbor_alltoall, 7)
AND_LARGE(Neighbor_alltoallv, 9)
AND_LARGE(Neighbor_alltoallw, 9)
AND_LARGE(Rsend, 6)

RELEASES(Comm_create, 3)
RELEASES(Comm_dup, 2)
RELEASES(Comm_split, 4)
RELEASES(Ibarrier, 2)
RELEASES(Pready, 2)
RELEASES(Pready_list, 3)
RELEASES(Pready_range, 3)
RELEASES(Start, 1)
RELEASES(Startall, 2)
RELEASES(Win_complete, 1)
RELEASES(Win_flush, 2)
RELEASES(Win_flush_all, 1)
RELEASES(Win_post, 3)
RELEASES(Win_sync, 1)
RELEASES(Win_unlock, 2)
RELEASES(Win_unlock_all, 1)
RELEASES(Win_wait, 1)
