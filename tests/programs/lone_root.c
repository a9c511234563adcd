/* Long reductions among all of four ranks on two nodes but the first. */
#include "cases.h"

static void reduce(void)
{
    enum { COUNT = 1000 };
    int out[COUNT], sums[COUNT];
    MPI_Comm rest;

    MPI_Comm_split(WORLD, rank > 0, rank, &rest);
    for (int root = 0; rank > 0 && root < size - 1; root++) {
        for (int i = 0; i < COUNT; i++) {
            out[i] = i;
            sums[i] = -1;
        }
        MPI_Reduce(out, sums, COUNT, MPI_INT, MPI_SUM, root, rest);
        for (int i = 0; rank - 1 == root && i < COUNT; i++)
            CHECK(sums[i] == i * (size - 1));
    }
    MPI_Comm_free(&rest);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(reduce)};

    return run_cases(argc, argv, MPI_THREAD_SINGLE, cases, COUNT_OF(cases));
}
