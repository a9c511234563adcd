/* Tells pace.h whether the program is waiting or polling, which UCX is not told. The calls go on to
 * the MPI library untouched, so only the number of their arguments matters here. */
#include "transport/rank/front/entry.h"
#include "transport/rank/ucx/pace.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WORDS_2(type) type a, type b
#define WORDS_3(type) WORDS_2(type), type c
#define WORDS_4(type) WORDS_3(type), type d
#define WORDS_5(type) WORDS_4(type), type e
#define WORDS_6(type) WORDS_5(type), type f
#define WORDS_7(type) WORDS_6(type), type g
#define WORDS_9(type) WORDS_7(type), type h, type i
#define WORDS_12(type) WORDS_9(type), type j, type k, type l

#define PACED(name, count, kind)                                                                   \
    ENTRY(name, (WORDS_##count(any_handle)), (WORDS_##count()))                                    \
    {                                                                                              \
        enum pace_call outer = pace_begin_call(kind);                                              \
        int result = ENTRY_REAL(name)(WORDS_##count());                                            \
        pace_end_call(outer);                                                                      \
        return result;                                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

PACED(Improbe, 6, PACE_POLLING)
PACED(Iprobe, 5, PACE_POLLING)
PACED(Parrived, 3, PACE_POLLING)
PACED(Request_get_status, 3, PACE_POLLING)
PACED(Test, 3, PACE_POLLING)
PACED(Testall, 4, PACE_POLLING)
PACED(Testany, 5, PACE_POLLING)
PACED(Testsome, 5, PACE_POLLING)
PACED(Win_test, 2, PACE_POLLING)

PACED(Mprobe, 5, PACE_WAITING)
PACED(Probe, 4, PACE_WAITING)
PACED(Recv, 7, PACE_WAITING)
PACED(Recv_c, 7, PACE_WAITING)
PACED(Send, 6, PACE_WAITING)
PACED(Send_c, 6, PACE_WAITING)
PACED(Sendrecv, 12, PACE_WAITING)
PACED(Sendrecv_c, 12, PACE_WAITING)
PACED(Sendrecv_replace, 9, PACE_WAITING)
PACED(Sendrecv_replace_c, 9, PACE_WAITING)
PACED(Ssend, 6, PACE_WAITING)
PACED(Ssend_c, 6, PACE_WAITING)
PACED(Wait, 2, PACE_WAITING)
PACED(Waitall, 3, PACE_WAITING)
PACED(Waitany, 4, PACE_WAITING)
PACED(Waitsome, 5, PACE_WAITING)
PACED(Win_fence, 2, PACE_WAITING)
