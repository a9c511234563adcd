/* One message of over 4 GiB from rank 0 to rank 1, in little real memory. */
#include "cases.h"

#include <sys/mman.h>

enum { TILE = 8 * MIB, TILES = 513 };

/* The first and the last tile are memory of their own. All those between are one and the same. */
static unsigned char *map_tiles(void)
{
    unsigned char *all = mmap(nullptr, (size_t)TILES * TILE, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int fd = memfd_create("tile", 0);

    CHECK(all != MAP_FAILED && fd >= 0 && ftruncate(fd, TILE) == 0);
    for (size_t i = 1; i < TILES - 1; i++)
        CHECK(mmap(all + i * TILE, TILE, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd, 0)
              != MAP_FAILED);
    return all;
}

static void past_32_bits(void)
{
    static const size_t checked[] = {0, 1, TILES - 1};
    MPI_Count length = (MPI_Count)TILES * TILE, count;
    unsigned char *all = map_tiles();
    MPI_Status status;

    if (rank == 0) {
        for (int i = 0; i < COUNT_OF(checked); i++)
            for (size_t k = 0; k < TILE; k++)
                all[checked[i] * TILE + k] = pattern_at(k, i);
        MPI_Send_c(all, length, MPI_BYTE, 1, 0, WORLD);
    } else if (rank == 1) {
        MPI_Probe(0, 0, WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &count);
        CHECK(count == length);
        MPI_Recv_c(all, length, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < COUNT_OF(checked); i++)
            CHECK(has_pattern(all + checked[i] * TILE, TILE, i));
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(past_32_bits)};

    return run_cases(argc, argv, MPI_THREAD_SINGLE, cases, COUNT_OF(cases));
}
