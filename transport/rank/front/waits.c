/* Tells pace.h whether the program is waiting or polling, which UCX is not told, and
 * remote_file.h when it may send or have received. */
#include "transport/rank/files/remote_file.h"
#include "transport/rank/front/entry.h"
#include "transport/rank/ucx/pace.h"
#include "transport/rank/words.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define PACED_AFTER(first, name, count, kind)                                                      \
    ENTRY(name, (WORDS_##count(any_handle)), (WORDS_##count()))                                    \
    {                                                                                              \
        first;                                                                                     \
        enum pace_call outer = pace_begin_call(kind);                                              \
        int result = ENTRY_REAL(name)(WORDS_##count());                                            \
        pace_end_call(outer);                                                                      \
        remote_acquire();                                                                          \
        return result;                                                                             \
    }
#define PACED(name, count, kind) PACED_AFTER(, name, count, kind)
#define SENDS(name, count) PACED_AFTER(remote_release(), name, count, PACE_WAITING)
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
PACED(Wait, 2, PACE_WAITING)
PACED(Waitall, 3, PACE_WAITING)
PACED(Waitany, 4, PACE_WAITING)
PACED(Waitsome, 5, PACE_WAITING)

SENDS(Send, 6)
SENDS(Send_c, 6)
SENDS(Sendrecv, 12)
SENDS(Sendrecv_c, 12)
SENDS(Sendrecv_replace, 9)
SENDS(Sendrecv_replace_c, 9)
SENDS(Ssend, 6)
SENDS(Ssend_c, 6)
SENDS(Win_fence, 2)
