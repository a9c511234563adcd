#include "transport/rank/collectives/contribution.h"

#include <sys/param.h>

static MPI_Count stage_offset(const struct contribution *contribution, int position)
{
    size_t offset =
        MAX(contribution->offsets[position], contribution->stage_start) - contribution->stage_start;

    return MIN((MPI_Count)offset, contribution->stage.count);
}

struct part contribution_room(const struct contribution *contribution, const struct team *team,
                              int low, int high)
{
    if (contribution->op != MPI_OP_NULL)
        return (struct part){segment_scratch(contribution->segment, contribution->held.data), true};
    if (!contribution->offsets)
        return (struct part){data_bytes(nullptr, 0), true};
    MPI_Count start = stage_offset(contribution, team_position(team, low));
    MPI_Count end = stage_offset(contribution, team_position(team, high));
    return (struct part){data_slice(contribution->stage, start, end - start), true};
}

struct part contribution_merge(const struct contribution *contribution, struct part left,
                               struct part right)
{
    if (contribution->op == MPI_OP_NULL) {
        left.data.count += right.data.count;
        return left;
    }
    /* Swapping the operands would save this copy, but can change the sign of a zero. */
    if (!right.writable) {
        struct data copy = segment_scratch(contribution->segment, right.data);
        segment_copy(contribution->segment, copy, right.data);
        right = (struct part){copy, true};
    }
    segment_reduce(contribution->segment, left.data, right.data, contribution->op);
    return right;
}
