/* Combined traffic. In each round, messages of mixed sizes, modes and layouts are left in flight
 * while collectives and one-sided calls run, and every word that arrives is checked. All ranks work
 * out the same round from its number, so a failure repeats. */
#include "launcher/check/tester/library.h"
#include "launcher/check/tester/tester.h"

#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 12, MESSAGES = 6, WINDOW_EVERY = 4, WINDOW_WORDS = 3000 };

/* In words: empty, and on both sides of the sizes at which UCX and the gateways change method. */
static const int lengths[] = {0, 1, 25, 511, 2049, 8193, 20000, 66000, 300000};
enum { LENGTH_COUNT = sizeof lengths / sizeof *lengths };

struct group {
    handle comm;
    int rank, size;
};

/* One transfer's data. Each rank sends the same words times its own factor, so sums are known. */
struct traffic_load {
    unsigned seed;
    int length;
};

struct flight {
    struct traffic_load load;
    unsigned *out, *in;
    union held send, receive;
    bool is_posted;
};

static struct group world;

static unsigned mix(unsigned value)
{
    value = (value + 1) * 2654435761u;
    return (value ^ value >> 15) * 2654435761u;
}

static unsigned word(struct traffic_load load, unsigned factor, int index)
{
    return (mix(load.seed + (unsigned)index) | 1) * factor;
}

static unsigned factor_of(int rank)
{
    return (unsigned)rank + 1;
}

static unsigned sum_of_factors(int ranks)
{
    return (unsigned)((unsigned long long)ranks * (ranks + 1) / 2);
}

/* Steps of one round take different lengths, and each step meets every length in turn. */
static struct traffic_load load_for(int round, int step)
{
    return (struct traffic_load){mix(mix(round) + step),
                                 lengths[(round + 2 * step) % LENGTH_COUNT]};
}

static unsigned *make_room(int words)
{
    return tester_allocate((size_t)words, sizeof(unsigned));
}

static void fill(unsigned *words, struct traffic_load load, unsigned factor, int stride)
{
    for (int i = 0; i < load.length; i++)
        words[i * stride] = word(load, factor, i);
}

static void expect(const char *call, const unsigned *words, struct traffic_load load,
                   unsigned factor)
{
    for (int i = 0; i < load.length; i++)
        if (words[i] != word(load, factor, i))
            tester_fail("rank %d got wrong data from %s, at word %d of %d", world.rank, call, i,
                        load.length);
}

static struct group join(handle comm)
{
    struct group group = {.comm = comm};

    mpi.Comm_rank(comm, &group.rank);
    mpi.Comm_size(comm, &group.size);
    return group;
}

static void run_whole_collectives(struct group group, struct traffic_load load, int root)
{
    unsigned *mine = make_room(load.length), *got = make_room(load.length);
    size_t bytes = load.length * sizeof *got;

    fill(mine, load, factor_of(group.rank), 1);
    mpi.Allreduce(mine, got, load.length, mpi.unsigneds, mpi.sum, group.comm);
    expect("MPI_Allreduce", got, load, sum_of_factors(group.size));
    memset(got, 0, bytes);
    mpi.Reduce(mine, got, load.length, mpi.unsigneds, mpi.sum, root, group.comm);
    if (group.rank == root)
        expect("MPI_Reduce", got, load, sum_of_factors(group.size));
    memset(got, 0, bytes);
    mpi.Scan(mine, got, load.length, mpi.unsigneds, mpi.sum, group.comm);
    expect("MPI_Scan", got, load, sum_of_factors(group.rank + 1));
    mpi.Bcast(mine, load.length, mpi.unsigneds, root, group.comm);
    expect("MPI_Bcast", mine, load, factor_of(root));
    free(got);
    free(mine);
}

/* Checks a part from each rank, and wipes them for the next call. */
static void expect_parts(const char *call, unsigned *words, struct traffic_load part, int count,
                         unsigned offset)
{
    for (int i = 0; i < count; i++)
        expect(call, words + i * part.length, part, factor_of(i) + offset);
    memset(words, 0, (size_t)count * part.length * sizeof *words);
}

static void run_parted_collectives(struct group group, struct traffic_load load, int root)
{
    struct traffic_load part = {load.seed, load.length / group.size + 1};
    const int n = part.length;
    unsigned *mine = make_room(n * group.size), *got = make_room(n * group.size);

    for (int i = 0; i < group.size; i++)
        fill(mine + i * n, part, factor_of(group.rank) + (unsigned)i * group.size, 1);
    mpi.Alltoall(mine, n, mpi.unsigneds, got, n, mpi.unsigneds, group.comm);
    expect_parts("MPI_Alltoall", got, part, group.size, (unsigned)group.rank * group.size);
    mpi.Allgather(mine, n, mpi.unsigneds, got, n, mpi.unsigneds, group.comm);
    expect_parts("MPI_Allgather", got, part, group.size, 0);
    mpi.Gather(mine, n, mpi.unsigneds, got, n, mpi.unsigneds, root, group.comm);
    if (group.rank == root)
        expect_parts("MPI_Gather", got, part, group.size, 0);
    mpi.Scatter(mine, n, mpi.unsigneds, got, n, mpi.unsigneds, root, group.comm);
    expect("MPI_Scatter", got, part, factor_of(root) + (unsigned)group.rank * group.size);
    free(got);
    free(mine);
}

/* Odd rounds use every other rank, in reverse order. */
static void run_collectives(int round)
{
    struct group group = world;
    union held half;

    if (round % 2) {
        mpi.Comm_split(world.comm, world.rank % 2, -world.rank, &half);
        group = join(handle_in(half));
    }
    int root = (int)(mix(round) >> 8) % group.size;
    run_whole_collectives(group, load_for(round, MESSAGES), root);
    run_parted_collectives(group, load_for(round, MESSAGES + 1), root);
    if (round % 2)
        mpi.Comm_free(&half);
}

static void run_window(int round, int to, int from)
{
    struct traffic_load load = {mix(round), WINDOW_WORDS};
    unsigned *memory = make_room(2 * WINDOW_WORDS), *mine = make_room(WINDOW_WORDS);
    union held window;

    fill(mine, load, factor_of(world.rank), 1);
    mpi.Win_create(memory, sizeof *memory * 2 * WINDOW_WORDS, sizeof *memory, mpi.no_info,
                   world.comm, &window);
    mpi.Win_fence(0, handle_in(window));
    mpi.Put(mine, WINDOW_WORDS, mpi.unsigneds, to, 0, WINDOW_WORDS, mpi.unsigneds,
            handle_in(window));
    mpi.Accumulate(mine, WINDOW_WORDS, mpi.unsigneds, 0, WINDOW_WORDS, WINDOW_WORDS, mpi.unsigneds,
                   mpi.sum, handle_in(window));
    mpi.Win_fence(0, handle_in(window));
    expect("MPI_Put", memory, load, factor_of(from));
    if (world.rank == 0)
        expect("MPI_Accumulate", memory + WINDOW_WORDS, load, sum_of_factors(world.size));
    mpi.Win_free(&window);
    free(mine);
    free(memory);
}

/* A round's messages share its tag, so only MPI's ordering tells them apart. The first half find a
 * wildcard receive waiting, and the rest arrive unexpected. */
static void start_flight(struct flight *flight, int round, int index, int to)
{
    const struct traffic_load load = load_for(round, index);
    const int stride = index % 3 == 2 ? 2 : 1;
    union held layout;

    *flight = (struct flight){load,
                              make_room(load.length * stride),
                              make_room(load.length),
                              {},
                              {},
                              index < MESSAGES / 2};
    if (flight->is_posted)
        mpi.Irecv(flight->in, load.length, mpi.unsigneds, mpi.any_source, round, world.comm,
                  &flight->receive);
    fill(flight->out, load, factor_of(world.rank), stride);
    mpi.Type_vector(load.length, 1, stride, mpi.unsigneds, &layout);
    mpi.Type_commit(&layout);
    if (index % 2)
        mpi.Issend(flight->out, 1, handle_in(layout), to, round, world.comm, &flight->send);
    else
        mpi.Isend(flight->out, 1, handle_in(layout), to, round, world.comm, &flight->send);
    mpi.Type_free(&layout);
}

static void expect_envelope(const struct status *status, int from, struct traffic_load load)
{
    int length;

    mpi.Get_count(status, mpi.unsigneds, &length);
    if (source_of(status) != from || length != load.length)
        tester_fail("rank %d expected %d words from rank %d, and got %d from rank %d", world.rank,
                    load.length, from, length, source_of(status));
}

static void receive_flight(struct flight *flight, int round, int from)
{
    struct status status;
    bool was_posted = flight->is_posted;

    if (was_posted)
        mpi.Wait(&flight->receive, &status);
    else
        mpi.Probe(mpi.any_source, round, world.comm, &status);
    expect_envelope(&status, from, flight->load);
    if (!was_posted)
        mpi.Recv(flight->in, flight->load.length, mpi.unsigneds, from, round, world.comm, &status);
    expect(was_posted ? "MPI_Irecv" : "MPI_Recv", flight->in, flight->load, factor_of(from));
}

/* The distance from sender to receiver. The rounds try every distance in a small job, and an even
 * spread in a large one. */
static int shift_for(int round)
{
    if (world.size > ROUNDS)
        return 1 + round * (world.size - 2) / (ROUNDS - 1);
    return world.size > 1 ? 1 + round % (world.size - 1) : 0;
}

static void run_round(int round)
{
    const int to = (world.rank + shift_for(round)) % world.size;
    const int from = (world.rank + world.size - shift_for(round)) % world.size;
    struct flight flights[MESSAGES];

    for (int i = 0; i < MESSAGES; i++)
        start_flight(&flights[i], round, i, to);
    run_collectives(round);
    if (round % WINDOW_EVERY == WINDOW_EVERY - 1)
        run_window(round, to, from);
    for (int i = 0; i < MESSAGES; i++)
        receive_flight(&flights[i], round, from);
    for (int i = 0; i < MESSAGES; i++) {
        mpi.Wait(&flights[i].send, mpi.no_status);
        free(flights[i].out);
        free(flights[i].in);
    }
}

void traffic_run(void)
{
    world = join(mpi.world);
    for (int round = 0; round < ROUNDS; round++)
        run_round(round);
}
