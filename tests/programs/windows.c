/* One-sided calls between every pair of two or more ranks. */
#include "cases.h"

enum { LENGTH = 700 * KIB + 8 };

static void put_and_get_with_fences(int to, int from)
{
    unsigned char *exposed = zeroed(LENGTH), *out = patterned(LENGTH, rank), *in = zeroed(LENGTH);
    MPI_Win window;

    MPI_Win_create(exposed, LENGTH, 1, MPI_INFO_NULL, WORLD, &window);
    for (int length = 8; length <= LENGTH; length += LENGTH - 8) {
        MPI_Win_fence(0, window);
        MPI_Put(out, length, MPI_BYTE, to, 0, length, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        CHECK(has_pattern(exposed, length, from));
        MPI_Get(in, length, MPI_BYTE, to, 0, length, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        CHECK(has_pattern(in, length, rank));
    }
    MPI_Win_free(&window);
    free(exposed);
    free(out);
    free(in);
}

static void fences(void)
{
    for_all_pairs(put_and_get_with_fences);
}

/* The window of all ranks but the first is empty. */
static void counter(void)
{
    enum { EACH = 50 };
    int *count, before, previous = -1;
    MPI_Win window;

    MPI_Win_allocate(rank == 0 ? sizeof *count : 0, sizeof *count, MPI_INFO_NULL, WORLD, &count,
                     &window);
    if (rank == 0)
        *count = 0;
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, window);
    for (int i = 0; i < EACH; i++) {
        MPI_Fetch_and_op(&(int){1}, &before, MPI_INT, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
        CHECK(before > previous);
        previous = before;
    }
    MPI_Win_unlock_all(window);
    MPI_Barrier(WORLD);
    CHECK(rank != 0 || *count == EACH * size);
    MPI_Win_free(&window);
}

/* Accumulations to one place apply in order, and all before the unlock returns. */
static void replace_in_order(int to, int from)
{
    enum { COUNT = 1000, ROUNDS = 20 };
    int *exposed = zeroed(2 * COUNT * sizeof(int)), *out = zeroed(sizeof(int[ROUNDS][COUNT]));
    MPI_Datatype alternate;
    MPI_Win window;

    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &alternate);
    MPI_Type_commit(&alternate);
    MPI_Win_create(exposed, 2 * COUNT * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, to, 0, window);
    for (int i = 0; i < ROUNDS * COUNT; i++)
        out[i] = rank + i;
    for (int i = 0; i < ROUNDS; i++)
        MPI_Accumulate(out + i * COUNT, COUNT, MPI_INT, to, 0, 1, alternate, MPI_REPLACE, window);
    MPI_Win_unlock(to, window);
    MPI_Barrier(WORLD);
    for (int i = 0; i < COUNT; i++)
        CHECK(exposed[2 * i] == from + (ROUNDS - 1) * COUNT + i && exposed[2 * i + 1] == 0);
    MPI_Win_free(&window);
    MPI_Type_free(&alternate);
    free(exposed);
    free(out);
}

static void locks(void)
{
    for_all_pairs(replace_in_order);
}

/* Each rank adds its number to the next rank's `*exposed`, by way of `window`, and frees that. */
static void add_to_next(int *exposed, MPI_Win window)
{
    int before = -1, found, *base;

    MPI_Win_get_attr(window, MPI_WIN_BASE, &base, &found);
    CHECK(found && base == exposed);
    *exposed = 100 * rank;
    MPI_Win_fence(0, window);
    MPI_Fetch_and_op(&rank, &before, MPI_INT, (rank + 1) % size, 0, MPI_SUM, window);
    MPI_Win_fence(0, window);
    CHECK(before == 100 * ((rank + 1) % size));
    CHECK(*exposed == 100 * rank + (rank + size - 1) % size);
    MPI_Win_free(&window);
}

static void add_at_each_place(int *values, int count)
{
    for (int *value = values; value < values + count; value++) {
        MPI_Win window;

        MPI_Win_create(value, sizeof *value, sizeof *value, MPI_INFO_NULL, WORLD, &window);
        add_to_next(value, window);
    }
}

/* Windows that begin at any address: alone, inside another, and beside those of a node's ranks. */
static void any_base(void)
{
    int values[6], *allocated;
    MPI_Win window;

    add_at_each_place(values, COUNT_OF(values));
    MPI_Win_create(values, sizeof values, 1, MPI_INFO_NULL, WORLD, &window);
    add_at_each_place(values, COUNT_OF(values));
    MPI_Win_free(&window);
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &allocated, &window);
    add_to_next(allocated, window);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(fences), CASE(counter), CASE(locks),
                                             CASE(any_base)};

    return run_cases(argc, argv, MPI_THREAD_SINGLE, cases, COUNT_OF(cases));
}
