/* MPI_Comm_split_type by site. */
#include "transport/mpichx/mpichx.h"
#include "transport/rank/front/entry.h"
#include "transport/rank/front/mpi_library.h"

#include <string.h>

/* MPI_COMM_TYPE_RESOURCE_GUIDED, which the headers of MPICH 4.0 lack. */
enum { RESOURCE_GUIDED = 4 };

static bool asks_for_sites(int type, MPI_Info info)
{
    char resource[MPI_MAX_INFO_VAL + 1];
    int found;

    if (type == MPICHX_COMM_TYPE_SITE)
        return true;
    return (type == MPI_COMM_TYPE_HW_GUIDED || type == RESOURCE_GUIDED) && info != MPI_INFO_NULL
           && library_has_mpich_abi()
           && LIBRARY_CALL(Info_get)(info, "mpi_hw_resource_type", MPI_MAX_INFO_VAL, resource,
                                     &found)
                  == MPI_SUCCESS
           && found && strcmp(resource, "site") == 0;
}

/* A rank that gives MPI_UNDEFINED cannot know what the others ask for, and goes to MPICH. There it
 * takes part in just one split of `comm`, which is what the others do here. */
ENTRY(Comm_split_type, (any_handle comm, int type, int key, any_handle info, void *part),
      (comm, type, key, info, part))
{
    if (!asks_for_sites(type, (MPI_Info)info))
        return ENTRY_REAL(Comm_split_type)(comm, type, key, info, part);
    const struct rank_layout *layout = process_layout();
    int site = layout ? (int)layout->site_of[process_page()->rank] : 0;
    int result = LIBRARY_CALL(Comm_split)((MPI_Comm)comm, site, key, part);
    MPI_Comm *made = part;
    if (result == MPI_SUCCESS && (MPI_Info)info != MPI_INFO_NULL && *made != MPI_COMM_NULL)
        result = LIBRARY_CALL(Comm_set_info)(*made, (MPI_Info)info);
    return result;
}
