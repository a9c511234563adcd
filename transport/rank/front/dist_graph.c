/* MPICH's MPI_Dist_graph_create probes for a list of edges from any rank, and then receives one
 * from any rank. If one is within the node and another is not, those can be different lists, and
 * the graph is wrong. So the edges are exchanged here. */
#include "transport/rank/front/entry.h"
#include "transport/rank/front/mpi_library.h"
#include "transport/rank/heap.h"

#include <stdlib.h>

/* An edge, as one of its two ranks sees it. */
struct edge_end {
    int peer, weight, is_outgoing;
};

enum { END_INTS = sizeof(struct edge_end) / sizeof(int) };

struct edges {
    int source_count;
    const int *sources, *degrees, *destinations;
    const int *weights; /* nullptr if there are none */
};

/* Ends of edges, in the order of the ranks that they go to or came from. */
struct exchange {
    struct edge_end *ends;
    int *counts, *offsets; /* by rank, in ints */
    int total;             /* of ends */
};

static bool are_valid(const struct edges *edges, int size)
{
    if (edges->source_count < 0 || (edges->source_count && (!edges->sources || !edges->degrees)))
        return false;
    for (int i = 0, edge = 0; i < edges->source_count; i++) {
        if ((unsigned)edges->sources[i] >= (unsigned)size || edges->degrees[i] < 0)
            return false;
        for (int k = 0; k < edges->degrees[i]; k++, edge++)
            if (!edges->destinations || (unsigned)edges->destinations[edge] >= (unsigned)size)
                return false;
    }
    return true;
}

/* Without room for the ends, this only counts them. */
static void add_end(struct exchange *out, int rank, struct edge_end end)
{
    if (out->ends)
        out->ends[(out->offsets[rank] + out->counts[rank]) / END_INTS] = end;
    out->counts[rank] += END_INTS;
}

static void sort_ends(const struct edges *edges, int size, struct exchange *out)
{
    free(out->counts);
    out->counts = heap_zeroed(size, sizeof(int));
    for (int i = 0, edge = 0; i < edges->source_count; i++) {
        for (int k = 0; k < edges->degrees[i]; k++, edge++) {
            const int from = edges->sources[i], to = edges->destinations[edge];
            const int weight = edges->weights ? edges->weights[edge] : 0;

            add_end(out, from, (struct edge_end){to, weight, true});
            add_end(out, to, (struct edge_end){from, weight, false});
        }
    }
}

static void make_room(struct exchange *exchange, int size)
{
    exchange->offsets = heap_zeroed(size, sizeof(int));
    for (int rank = 0; rank < size; rank++) {
        exchange->offsets[rank] = exchange->total * END_INTS;
        exchange->total += exchange->counts[rank] / END_INTS;
    }
    exchange->ends = heap_zeroed(exchange->total + 1, sizeof *exchange->ends);
}

static void clear_exchange(struct exchange *exchange)
{
    free(exchange->ends);
    free(exchange->counts);
    free(exchange->offsets);
}

static int exchange_ends(const struct edges *edges, MPI_Comm comm, int size, struct exchange *in)
{
    struct exchange out = {};

    sort_ends(edges, size, &out);
    make_room(&out, size);
    sort_ends(edges, size, &out);
    in->counts = heap_zeroed(size, sizeof(int));
    int code = LIBRARY_CALL(Alltoall)(out.counts, 1, MPI_INT, in->counts, 1, MPI_INT, comm);
    if (code == MPI_SUCCESS) {
        make_room(in, size);
        code = LIBRARY_CALL(Alltoallv)(out.ends, out.counts, out.offsets, MPI_INT, in->ends,
                                       in->counts, in->offsets, MPI_INT, comm);
    }
    clear_exchange(&out);
    return code;
}

/* `unweighted` is MPI_UNWEIGHTED for such a graph, and else nullptr. */
static int create_adjacent(const struct exchange *in, const int *unweighted, MPI_Comm comm,
                           MPI_Info info, int reorder, MPI_Comm *created)
{
    const size_t room = (size_t)in->total + 1;
    int *all = heap_zeroed(4 * room, sizeof(int)), degrees[2] = {};
    int *peers[2] = {all, all + room}, *weights[2] = {all + 2 * room, all + 3 * room};

    for (const struct edge_end *end = in->ends; end < in->ends + in->total; end++) {
        const int index = degrees[end->is_outgoing]++;

        peers[end->is_outgoing][index] = end->peer;
        weights[end->is_outgoing][index] = end->weight;
    }
    const int code = LIBRARY_CALL(Dist_graph_create_adjacent)(
        comm, degrees[0], peers[0], unweighted ? unweighted : weights[0], degrees[1], peers[1],
        unweighted ? unweighted : weights[1], info, reorder, created);
    free(all);
    return code;
}

/* 0 where the call is left to the MPI, which also reports any wrong argument. */
static int count_ranks(any_handle comm)
{
    const struct rank_layout *layout = process_layout();
    int size = 0, is_inter = true;

    if (!layout || (layout->site_count == 1 && !process_is_carried()) || !library_has_mpich_abi()
        || (MPI_Comm)comm == MPI_COMM_NULL)
        return 0;
    if (LIBRARY_CALL(Comm_test_inter)((MPI_Comm)comm, &is_inter) == MPI_SUCCESS && !is_inter)
        LIBRARY_CALL(Comm_size)((MPI_Comm)comm, &size);
    return size;
}

ENTRY(Dist_graph_create,
      (any_handle comm, int count, const int *sources, const int *degrees, const int *destinations,
       const int *weights, any_handle info, int reorder, void *created),
      (comm, count, sources, degrees, destinations, weights, info, reorder, created))
{
    struct edges edges = {count, sources, degrees, destinations, weights};
    struct exchange in = {};
    const int size = count_ranks(comm);

    if (!size || !are_valid(&edges, size))
        return ENTRY_REAL(Dist_graph_create)(comm, count, sources, degrees, destinations, weights,
                                             info, reorder, created);
    const bool is_unweighted = weights == *(int *const *)library_require("MPI_UNWEIGHTED");
    if (is_unweighted)
        edges.weights = nullptr;
    int code = exchange_ends(&edges, (MPI_Comm)comm, size, &in);
    if (code == MPI_SUCCESS)
        code = create_adjacent(&in, is_unweighted ? weights : nullptr, (MPI_Comm)comm,
                               (MPI_Info)info, reorder, created);
    clear_exchange(&in);
    return code;
}
