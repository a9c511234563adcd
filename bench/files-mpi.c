/* files-mpi WHAT COUNT BLOCK: time MPI-IO on the file "data". Each rank has COUNT blocks of BLOCK
 * bytes, and the ranks' blocks alternate. Rank 0 prints the seconds that MPI_File_open took, and
 * those from the first access to the end of MPI_File_close.
 *
 *   write_all, read_all   one collective call
 *   write, read           an independent call for each block
 *
 * What is read is checked, and must have been written with the same numbers. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Does not compress. */
static uint64_t word_at(size_t place, int rank)
{
    uint64_t word = (place * 1000 + rank + 1) * 0x9e3779b97f4a7c15;

    return (word ^ word >> 29) * 0xbf58476d1ce4e5b9;
}

static void view_blocks(MPI_File file, int block, int rank, int size)
{
    MPI_Datatype bytes, type;

    MPI_Type_contiguous(block, MPI_BYTE, &bytes);
    MPI_Type_create_resized(bytes, 0, (MPI_Aint)size * block, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file, (MPI_Offset)rank * block, MPI_BYTE, type, "native", MPI_INFO_NULL);
}

int main(int argc, char **argv)
{
    const int count = atoi(argv[2]), block = atoi(argv[3]);
    const bool writes = argv[1][0] == 'w', together = strstr(argv[1], "_all");
    const size_t words = (size_t)count * block / sizeof(uint64_t);
    uint64_t *data = calloc(words, sizeof *data);
    int rank, size, wrong = 0;
    MPI_File file;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    for (size_t i = 0; i < words; i++)
        data[i] = writes ? word_at(i, rank) : 0;
    MPI_Barrier(MPI_COMM_WORLD);
    const double begun = MPI_Wtime();
    MPI_File_open(MPI_COMM_WORLD, "data",
                  writes ? MPI_MODE_CREATE | MPI_MODE_WRONLY : MPI_MODE_RDONLY, MPI_INFO_NULL,
                  &file);
    const double opened = MPI_Wtime();
    if (together)
        view_blocks(file, block, rank, size);
    const double started = MPI_Wtime();
    if (together && writes)
        MPI_File_write_all(file, data, count * block, MPI_BYTE, MPI_STATUS_IGNORE);
    else if (together)
        MPI_File_read_all(file, data, count * block, MPI_BYTE, MPI_STATUS_IGNORE);
    for (MPI_Offset i = 0; !together && i < count; i++) {
        const MPI_Offset at = (i * size + rank) * block;

        if (writes)
            MPI_File_write_at(file, at, (char *)data + i * block, block, MPI_BYTE,
                              MPI_STATUS_IGNORE);
        else
            MPI_File_read_at(file, at, (char *)data + i * block, block, MPI_BYTE,
                             MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
    if (rank == 0)
        printf("%f %f\n", opened - begun, MPI_Wtime() - started);
    for (size_t i = 0; i < words; i++)
        wrong |= data[i] != word_at(i, rank);
    free(data);
    MPI_Finalize();
    return wrong;
}
