/* collective-trials SEED TRIALS MAX-BYTES [OPERATION]: random collectives on random communicators,
 * each compared with its non-blocking form, which is always MPICH's own. Whole buffers are
 * compared, so a write to a gap shows too. MAX-BYTES bounds a block; OPERATION fixes the operation,
 * and gives it all ranks in order and blocks of that size. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Amounts of data are in units, which every type below divides. */
enum { UNIT = 6, MAX_RANKS = 64, MARGIN = 16 };

#define OPERATIONS(X)                                                                              \
    X(Barrier)                                                                                     \
    X(Bcast)                                                                                       \
    X(Gather)                                                                                      \
    X(Gatherv)                                                                                     \
    X(Scatter)                                                                                     \
    X(Scatterv)                                                                                    \
    X(Allgather)                                                                                   \
    X(Allgatherv)                                                                                  \
    X(Alltoall)                                                                                    \
    X(Alltoallv) X(Reduce) X(Allreduce) X(Scan) X(Exscan) X(Reduce_scatter) X(Reduce_scatter_block)
#define AS_CONSTANT(name) name,
#define AS_TEXT(name) #name,
enum operation { OPERATIONS(AS_CONSTANT) OPERATION_COUNT };
static const char *const NAMES[] = {OPERATIONS(AS_TEXT)};

/* Ways to lay out a series of unsigned ints. */
struct type {
    MPI_Datatype handle;
    int values, extent; /* of an element, in ints */
    int offsets[UNIT];
    bool shifted; /* the lowest offset is not 0 */
};

static struct type types[] = {
    {0, 1, 1, {}, false},      {0, 6, 6, {0, 1, 2, 3, 4, 5}, false},
    {0, 2, 2, {1, 0}, false},  {0, 3, 5, {-1, 1, 2}, true},
    {0, 2, -3, {0, 2}, false}, {0, 6, 9, {7, 0, 1, 4, 3, 8}, false},
    {0, 1, 2, {1}, true},
};
enum { TYPE_COUNT = sizeof types / sizeof *types };

struct buffer {
    const struct type *type;
    int counts[MAX_RANKS], offsets[MAX_RANKS];
    size_t length, origin; /* in ints */
    unsigned *memory;
};

struct trial {
    enum operation operation;
    MPI_Comm comm;
    int rank, size, root;
    bool in_place, wide;
    MPI_Op op;
    int units[MAX_RANKS][MAX_RANKS]; /* by source and destination */
    struct buffer in, out;
};

static uint64_t shared_state, own_state; /* the first is in step on all ranks */
static MPI_Op compose_op, add_op;
static int world_rank, world_size;

static unsigned draw(uint64_t *state, unsigned limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*state >> 33) % limit;
}

static unsigned agree(unsigned limit)
{
    return draw(&shared_state, limit);
}

static void create_types(void)
{
    types[0].handle = MPI_UNSIGNED;
    MPI_Type_contiguous(UNIT, MPI_UNSIGNED, &types[1].handle);
    MPI_Type_commit(&types[1].handle);
    for (struct type *type = types + 2; type < types + TYPE_COUNT; type++) {
        MPI_Datatype plain;
        MPI_Type_create_indexed_block(type->values, 1, type->offsets, MPI_UNSIGNED, &plain);
        MPI_Type_create_resized(plain, 0, type->extent * (MPI_Aint)sizeof(int), &type->handle);
        MPI_Type_commit(&type->handle);
        MPI_Type_free(&plain);
    }
}

static void apply(const unsigned *left, unsigned *right, int count, MPI_Datatype handle,
                  unsigned (*combine)(unsigned, unsigned))
{
    const struct type *type = types;

    while (type->handle != handle)
        type++;
    for (long element = 0; element < count; element++) {
        for (int i = 0; i < type->values; i++) {
            long at = element * type->extent + type->offsets[i];
            right[at] = combine(left[at], right[at]);
        }
    }
}

/* A value is the map x -> a x + b, with an odd a in its upper half. These do not commute. */
static unsigned compose_maps(unsigned f, unsigned g)
{
    unsigned a = f >> 16 | 1, c = g >> 16 | 1;

    return a * c << 16 | ((c * f + g) & 0xffff);
}

static unsigned add_values(unsigned a, unsigned b)
{
    return a + b;
}

static void compose(void *left, void *right, int *count, MPI_Datatype *type)
{
    apply(left, right, *count, *type, compose_maps);
}

static void add(void *left, void *right, int *count, MPI_Datatype *type)
{
    apply(left, right, *count, *type, add_values);
}

/* `scattered` puts the blocks in reverse order, with room between them. */
static void fill_buffer(struct buffer *buffer, const int *units, int blocks, bool scattered)
{
    int elements = 0;

    for (int i = 0; i < blocks; i++) {
        int block = scattered ? blocks - 1 - i : i;
        buffer->counts[block] = units[block] * UNIT / buffer->type->values;
        buffer->offsets[block] = elements;
        elements += buffer->counts[block] + scattered;
    }
    buffer->length = (size_t)elements * abs(buffer->type->extent) + 2 * MARGIN;
    buffer->origin = buffer->type->extent > 0 ? MARGIN : buffer->length - MARGIN;
    buffer->memory = malloc(buffer->length * sizeof(unsigned));
    for (size_t i = 0; i < buffer->length; i++)
        buffer->memory[i] = draw(&own_state, ~0U);
}

static bool varies(enum operation operation)
{
    return operation == Gatherv || operation == Scatterv || operation == Allgatherv
           || operation == Alltoallv || operation == Reduce_scatter;
}

/* Small sizes are as likely as large ones. */
static int draw_units(int most)
{
    return agree(12) ? 1 + (int)agree(1 + (most >> agree(32 - __builtin_clz(most | 1)))) : 0;
}

static void choose_sizes(struct trial *t, int most, bool fixed)
{
    int equal = fixed ? most : draw_units(most);

    for (int i = 0; i < t->size; i++) {
        for (int j = 0; j < t->size; j++) {
            t->units[i][j] = varies(t->operation) && !fixed ? draw_units(most) : equal;
            if (t->in_place && j < i)
                t->units[i][j] = t->units[j][i];
        }
    }
}

static void create_buffers(struct trial *t)
{
    enum operation op = t->operation;
    bool scatters = op == Scatter || op == Scatterv, swaps = op == Alltoall || op == Alltoallv;
    bool gathers = op == Gather || op == Gatherv || op == Allgather || op == Allgatherv;
    int column[MAX_RANKS], *row = t->units[swaps ? t->rank : 0];

    for (int i = 0; i < t->size; i++)
        column[i] = t->units[i][t->rank];
    if (op >= Reduce_scatter) {
        fill_buffer(&t->in, row, t->size, false);
        fill_buffer(&t->out, row, t->size, false);
        return;
    }
    bool in_each = scatters || swaps, out_each = gathers || swaps;
    fill_buffer(&t->in, in_each ? row : row + t->rank, in_each ? t->size : 1, varies(op));
    fill_buffer(&t->out,
                swaps     ? column
                : gathers ? row
                          : row + t->rank,
                out_each ? t->size : 1, varies(op));
}

static void choose_types(struct trial *t)
{
    if (t->operation < Reduce) {
        t->in.type = &types[draw(&own_state, TYPE_COUNT)];
        t->out.type = &types[draw(&own_state, TYPE_COUNT)];
        return;
    }
    t->op = (MPI_Op[]){compose_op, compose_op, add_op, MPI_SUM, MPI_BXOR}[agree(5)];
    /* MPICH's own reductions overrun their buffers if the extent is negative, and its
     * Reduce_scatter if the lowest value is not at offset 0. */
    do
        t->in.type = &types[t->op == compose_op || t->op == add_op ? agree(TYPE_COUNT) : 0];
    while (t->in.type->extent < 0 || (t->operation >= Reduce_scatter && t->in.type->shifted));
    t->out.type = t->in.type;
}

/* The arguments for one buffer. Those of an array depend on the form of the call. */
#define ONE(side, form) side, narrow_##side##_counts[0], side##_type
#define EACH(side, form) side, form##_##side##_counts, form##_##side##_offsets, side##_type
#define COUNTS(side, form) side, form##_##side##_counts
#define BARE(side, form) side

/* Runs MPICH's form if there is a `request`. */
#define CASE(name, reference, send, receive, ...)                                                  \
    case name:                                                                                     \
        if (request)                                                                               \
            return MPI_##reference(send(in, narrow), receive(out, narrow), __VA_ARGS__, request);  \
        return t->wide ? PMPI_##name##_c(send(in, wide), receive(out, wide), __VA_ARGS__)          \
                       : MPI_##name(send(in, narrow), receive(out, narrow), __VA_ARGS__)

static int run(const struct trial *t, void *in, void *out, MPI_Request *request)
{
    const int *narrow_in_counts = t->in.counts, *narrow_in_offsets = t->in.offsets;
    const int *narrow_out_counts = t->out.counts, *narrow_out_offsets = t->out.offsets;
    MPI_Count wide_in_counts[MAX_RANKS], wide_out_counts[MAX_RANKS];
    MPI_Aint wide_in_offsets[MAX_RANKS], wide_out_offsets[MAX_RANKS];
    MPI_Datatype in_type = t->in.type->handle, out_type = t->out.type->handle;

    for (int i = 0; i < t->size; i++) {
        wide_in_counts[i] = t->in.counts[i], wide_in_offsets[i] = t->in.offsets[i];
        wide_out_counts[i] = t->out.counts[i], wide_out_offsets[i] = t->out.offsets[i];
    }
    switch (t->operation) {
        CASE(Gather, Igather, ONE, ONE, t->root, t->comm);
        CASE(Gatherv, Igatherv, ONE, EACH, t->root, t->comm);
        CASE(Scatter, Iscatter, ONE, ONE, t->root, t->comm);
        CASE(Scatterv, Iscatterv, EACH, ONE, t->root, t->comm);
        CASE(Allgather, Iallgather, ONE, ONE, t->comm);
        CASE(Allgatherv, Iallgatherv, ONE, EACH, t->comm);
        CASE(Alltoall, Ialltoall, ONE, ONE, t->comm);
        CASE(Alltoallv, Ialltoallv, EACH, EACH, t->comm);
        CASE(Reduce, Ireduce, BARE, ONE, t->op, t->root, t->comm);
        CASE(Allreduce, Iallreduce, BARE, ONE, t->op, t->comm);
        CASE(Scan, Iscan, BARE, ONE, t->op, t->comm);
        CASE(Exscan, Iexscan, BARE, ONE, t->op, t->comm);
        CASE(Reduce_scatter, Ireduce_scatter, BARE, COUNTS, out_type, t->op, t->comm);
        CASE(Reduce_scatter_block, Ireduce_scatter_block, BARE, ONE, t->op, t->comm);
    case Bcast:
        if (request)
            return MPI_Ibcast(ONE(out, narrow), t->root, t->comm, request);
        return t->wide ? PMPI_Bcast_c(ONE(out, wide), t->root, t->comm)
                       : MPI_Bcast(ONE(out, narrow), t->root, t->comm);
    default:
        return request ? MPI_Ibarrier(t->comm, request) : MPI_Barrier(t->comm);
    }
}

static unsigned *copy_of(const struct buffer *buffer)
{
    size_t bytes = buffer->length * sizeof(unsigned);

    return memcpy(malloc(bytes), buffer->memory, bytes);
}

/* Returns the receive buffer. Ends the job if the send buffer was changed. */
static unsigned *outcome(const struct trial *t, bool reference)
{
    enum operation op = t->operation;
    unsigned *in = copy_of(&t->in), *out = copy_of(&t->out);
    void *send = in + t->in.origin, *receive = out + t->out.origin;
    bool scatters = op == Scatter || op == Scatterv;
    bool rooted = scatters || op == Gather || op == Gatherv || op == Reduce;
    MPI_Request request = MPI_REQUEST_NULL;

    if (t->in_place && (!rooted || t->rank == t->root))
        *(scatters ? &receive : &send) = MPI_IN_PLACE;
    run(t, send, receive, reference ? &request : nullptr);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (memcmp(in, t->in.memory, t->in.length * sizeof *in) != 0) {
        fprintf(stderr, "%s changed its send buffer\n", NAMES[op]);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    free(in);
    return out;
}

static bool results_agree(const struct trial *t)
{
    unsigned *ours = outcome(t, false), *expected = outcome(t, true);
    size_t length = t->out.length;

    /* The standard leaves these open: what follows the result in place, and rank 0's Exscan. */
    if (t->operation >= Reduce_scatter && t->in_place)
        length = MARGIN - 1 + (size_t)t->out.counts[t->rank] * t->out.type->extent;
    if (t->operation == Exscan && t->rank == 0)
        length = 0;
    bool agreed = memcmp(ours, expected, length * sizeof *ours) == 0;
    free(ours);
    free(expected);
    return agreed;
}

/* One or two communicators, with their ranks in order or shuffled. */
static MPI_Comm draw_communicator(void)
{
    unsigned colours = agree(3) ? 1 : 5, keys = agree(2) ? 1 : 1000;
    MPI_Comm comm;

    MPI_Comm_split(MPI_COMM_WORLD, draw(&own_state, colours) > 0, (int)draw(&own_state, keys),
                   &comm);
    return comm;
}

static void run_trial(int number, MPI_Comm comm, int most, int fixed_operation)
{
    static struct trial t;
    bool fixed = fixed_operation < OPERATION_COUNT;

    t = (struct trial){.comm = comm, .operation = fixed ? fixed_operation : agree(OPERATION_COUNT)};
    MPI_Comm_rank(comm, &t.rank);
    MPI_Comm_size(comm, &t.size);
    t.root = (int)agree(t.size);
    t.in_place = agree(3) == 0;
    t.wide = draw(&own_state, 2);
    choose_types(&t);
    choose_sizes(&t, most, fixed);
    create_buffers(&t);
    if (!results_agree(&t)) {
        fprintf(stderr, "trial %d: %s differs at rank %d of %d: root %d, types %d %d, %d units%s\n",
                number, NAMES[t.operation], t.rank, t.size, t.root, (int)(t.in.type - types),
                (int)(t.out.type - types), t.units[0][0], t.in_place ? ", in place" : "");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    free(t.in.memory);
    free(t.out.memory);
}

int main(int argc, char **argv)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    int fixed = 0;

    /* MPICH's ring cuts blocks by element, and hangs if the ranks' types differ. */
    setenv("MPIR_CVAR_IALLGATHERV_INTRA_ALGORITHM", "sched_brucks", 1);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    while (fixed < OPERATION_COUNT && (argc < 5 || strcmp(argv[4], NAMES[fixed]) != 0))
        fixed++;
    if (argc != (fixed < OPERATION_COUNT ? 5 : 4) || world_size > MAX_RANKS)
        MPI_Abort(MPI_COMM_WORLD, 2);
    uint64_t seed = strtoul(argv[1], nullptr, 10) * 1000003;
    int trials = atoi(argv[2]), most = atoi(argv[3]) / (int)(UNIT * sizeof(int));

    create_types();
    MPI_Op_create(compose, false, &compose_op);
    MPI_Op_create(add, true, &add_op);
    for (int number = 0; number < trials; number++) {
        shared_state = (seed + number) * 0x9e3779b97f4a7c15U;
        own_state = (shared_state + world_rank + 1) * 0xbf58476d1ce4e5b9U;
        if (number % 10 == 9 && fixed == OPERATION_COUNT) {
            if (comm != MPI_COMM_WORLD)
                MPI_Comm_free(&comm);
            comm = draw_communicator();
        }
        run_trial(number, comm, most, fixed);
    }
    for (int i = 1; i < TYPE_COUNT; i++)
        MPI_Type_free(&types[i].handle);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        printf("%d trials agree\n", trials);
    MPI_Finalize();
    return 0;
}
