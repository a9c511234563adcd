#include "transport/rank/mpi/cargo.h"

#include <sys/param.h>

static MPI_Count stage_offset(const struct cargo *cargo, int position)
{
    size_t offset = MAX(cargo->offsets[position], cargo->stage_start) - cargo->stage_start;

    return MIN((MPI_Count)offset, cargo->stage.count);
}

struct part cargo_room(const struct cargo *cargo, const struct team *team, int low, int high)
{
    if (cargo->op != MPI_OP_NULL)
        return (struct part){segment_scratch(cargo->segment, cargo->held.data), true};
    if (!cargo->offsets)
        return (struct part){data_bytes(NULL, 0), true};
    MPI_Count start = stage_offset(cargo, team_position(team, low));
    MPI_Count end = stage_offset(cargo, team_position(team, high));
    return (struct part){data_slice(cargo->stage, start, end - start), true};
}

struct part cargo_merge(const struct cargo *cargo, struct part left, struct part right)
{
    if (cargo->op == MPI_OP_NULL) {
        left.data.count += right.data.count;
        return left;
    }
    /* Swapping the operands would save this copy, but can change the sign of a zero. */
    if (!right.writable) {
        struct data copy = segment_scratch(cargo->segment, right.data);
        segment_copy(cargo->segment, copy, right.data);
        right = (struct part){copy, true};
    }
    segment_reduce(cargo->segment, left.data, right.data, cargo->op);
    return right;
}
