/* Refuses one-sided calls between sites that use a GPU's memory. MPICH would copy their data
 * itself, to or from its active messages, where the rest of the library cannot see whose memory it
 * is. */
#include "transport/mpichx/sites.h"
#include "transport/rank/core/gateway_socket.h"
#include "transport/rank/front/entry.h"
#include "transport/rank/front/mpi_library.h"
#include "transport/rank/gpu_memory.h"

#include <stdlib.h>

enum { PAGE_SHIFT = 12, KNOWN_PAGES = 1024 };

/* Within a site these calls can be quicker than a system call, so pages that were found to be the
 * host's are remembered. */
static bool is_on_device(const void *base, any_handle type)
{
    static _Atomic uintptr_t host_pages[KNOWN_PAGES];
    uintptr_t page = (uintptr_t)base >> PAGE_SHIFT;

    if (!gateway_is_open() || host_pages[page % KNOWN_PAGES] == page)
        return false;
    if (device_holds(base, MPI_BYTE))
        return device_holds(base, (MPI_Datatype)type);
    host_pages[page % KNOWN_PAGES] = page;
    return false;
}

/* Whether rank `target` of the group, or with MPI_ANY_SOURCE any rank, is at another site. Frees
 * the group. */
static bool is_elsewhere(MPI_Group group, int target)
{
    const uint32_t here = process_layout()->site_of[process_page()->rank];
    int size, *sites = sites_of_group(group, &size);
    bool found = false;

    for (int rank = 0; rank < size; rank++)
        if ((target == MPI_ANY_SOURCE || target == rank) && (uint32_t)sites[rank] != here)
            found = true;
    free(sites);
    LIBRARY_CALL(Group_free)(&group);
    return found;
}

static void check(const void *base, MPI_Count count, any_handle type, int target, any_handle win)
{
    MPI_Group group;

    if (count > 0 && is_on_device(base, type)
        && LIBRARY_CALL(Win_get_group)((MPI_Win)win, &group) == MPI_SUCCESS
        && is_elsewhere(group, target))
        device_refuse();
}

static void check_operand(const void *base, MPI_Count count, any_handle type, any_handle op,
                          int target, any_handle win)
{
    if ((MPI_Op)op != MPI_NO_OP)
        check(base, count, type, target, win);
}

static void check_new_window(const void *base, MPI_Aint size, any_handle comm)
{
    MPI_Group group;

    if (size > 0 && is_on_device(base, MPI_BYTE)
        && LIBRARY_CALL(Comm_group)((MPI_Comm)comm, &group) == MPI_SUCCESS
        && is_elsewhere(group, MPI_ANY_SOURCE))
        device_refuse();
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DATA(name, Count) void *name, Count name##_count, any_handle name##_type
#define PASS(name) name, name##_count, name##_type
#define TARGET(Count) int target, MPI_Aint place, Count target_count, any_handle target_type
#define PASS_TARGET target, place, target_count, target_type

/* Each call has a form with a request, and both have a form with large counts. */
#define FORMS(define, name, with_request)                                                          \
    define(name, int, (any_handle win), (win)) define(name##_c, MPI_Count, (any_handle win),       \
                                                      (win))                                       \
        define(with_request, int, (any_handle win, void *request), (win, request))                 \
            define(with_request##_c, MPI_Count, (any_handle win, void *request), (win, request))
#define LIST(...) __VA_ARGS__

#define TRANSFER(name, Count, last, pass_last)                                                     \
    ENTRY(name, (DATA(origin, Count), TARGET(Count), LIST last),                                   \
          (PASS(origin), PASS_TARGET, LIST pass_last))                                             \
    {                                                                                              \
        check(PASS(origin), target, win);                                                          \
        return ENTRY_REAL(name)(PASS(origin), PASS_TARGET, LIST pass_last);                        \
    }

#define ACCUMULATE(name, Count, last, pass_last)                                                   \
    ENTRY(name, (DATA(origin, Count), TARGET(Count), any_handle op, LIST last),                    \
          (PASS(origin), PASS_TARGET, op, LIST pass_last))                                         \
    {                                                                                              \
        check_operand(PASS(origin), op, target, win);                                              \
        return ENTRY_REAL(name)(PASS(origin), PASS_TARGET, op, LIST pass_last);                    \
    }

#define GET_ACCUMULATE(name, Count, last, pass_last)                                               \
    ENTRY(name,                                                                                    \
          (DATA(origin, Count), DATA(result, Count), TARGET(Count), any_handle op, LIST last),     \
          (PASS(origin), PASS(result), PASS_TARGET, op, LIST pass_last))                           \
    {                                                                                              \
        check_operand(PASS(origin), op, target, win);                                              \
        check(PASS(result), target, win);                                                          \
        return ENTRY_REAL(name)(PASS(origin), PASS(result), PASS_TARGET, op, LIST pass_last);      \
    }

#define CREATE(name, Unit)                                                                         \
    ENTRY(name,                                                                                    \
          (void *base, MPI_Aint size, Unit unit, any_handle info, any_handle comm, void *win),     \
          (base, size, unit, info, comm, win))                                                     \
    {                                                                                              \
        check_new_window(base, size, comm);                                                        \
        return ENTRY_REAL(name)(base, size, unit, info, comm, win);                                \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

FORMS(TRANSFER, Put, Rput)
FORMS(TRANSFER, Get, Rget)
FORMS(ACCUMULATE, Accumulate, Raccumulate)
FORMS(GET_ACCUMULATE, Get_accumulate, Rget_accumulate)
CREATE(Win_create, int)
CREATE(Win_create_c, MPI_Aint)

ENTRY(Win_attach, (any_handle win, void *base, MPI_Aint size), (win, base, size))
{
    check(base, size, MPI_BYTE, MPI_ANY_SOURCE, win);
    return ENTRY_REAL(Win_attach)(win, base, size);
}

ENTRY(Fetch_and_op,
      (void *origin, void *result, any_handle type, int target, MPI_Aint place, any_handle op,
       any_handle win),
      (origin, result, type, target, place, op, win))
{
    check_operand(origin, 1, type, op, target, win);
    check(result, 1, type, target, win);
    return ENTRY_REAL(Fetch_and_op)(origin, result, type, target, place, op, win);
}

ENTRY(Compare_and_swap,
      (void *origin, void *compared, void *result, any_handle type, int target, MPI_Aint place,
       any_handle win),
      (origin, compared, result, type, target, place, win))
{
    check(origin, 1, type, target, win);
    check(compared, 1, type, target, win);
    check(result, 1, type, target, win);
    return ENTRY_REAL(Compare_and_swap)(origin, compared, result, type, target, place, win);
}
