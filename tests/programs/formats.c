/* Cases that use c.h5, c.nc and c.cdf through parallel HDF5, netCDF-4 and PnetCDF:
 *
 *   create   a table in which the ranks' columns interleave, written collectively
 *   update   each rank changes a row of it by itself
 *   check    each rank reads all of it */
#include "cases.h"

#include <hdf5.h>
#include <netcdf.h>
#include <netcdf_par.h>
#include <pnetcdf.h>

enum { ROWS = 300, EACH = 50 };
enum step { CREATE, UPDATE, READ };

/* The part of the table that this rank uses in a step. */
struct part {
    size_t start[2], count[2], columns;
    ptrdiff_t stride[2];
    int *values;
};

static int value_at(size_t row, size_t column, enum step step)
{
    return (int)(row * 1000 + column) * (step != CREATE && row < (size_t)size ? -1 : 1);
}

static int expected_at(const struct part *part, size_t i, enum step step)
{
    return value_at(part->start[0] + i / part->count[1],
                    part->start[1] + i % part->count[1] * part->stride[1], step);
}

static struct part part_for(enum step step)
{
    struct part part = {.count = {ROWS, EACH * size}, .columns = EACH * size, .stride = {1, 1}};

    if (step == CREATE)
        part.start[1] = rank, part.count[1] = EACH, part.stride[1] = size;
    if (step == UPDATE)
        part.start[0] = rank, part.count[0] = 1;
    part.values = zeroed(ROWS * part.columns * sizeof(int));
    for (size_t i = 0; step != READ && i < part.count[0] * part.count[1]; i++)
        part.values[i] = expected_at(&part, i, step);
    return part;
}

static void use_hdf5(enum step step, const struct part *part)
{
    const hsize_t shape[] = {ROWS, part->columns}, count[] = {part->count[0], part->count[1]};
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), transfer = H5Pcreate(H5P_DATASET_XFER);
    hid_t space = H5Screate_simple(2, shape, nullptr), memory = H5Screate_simple(2, count, nullptr);

    H5Pset_fapl_mpio(access, WORLD, MPI_INFO_NULL);
    H5Pset_dxpl_mpio(transfer, step == UPDATE ? H5FD_MPIO_INDEPENDENT : H5FD_MPIO_COLLECTIVE);
    hid_t file = step == CREATE
                     ? H5Fcreate("c.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access)
                     : H5Fopen("c.h5", step == READ ? H5F_ACC_RDONLY : H5F_ACC_RDWR, access);
    hid_t table = step == CREATE ? H5Dcreate2(file, "table", H5T_NATIVE_INT, space, H5P_DEFAULT,
                                              H5P_DEFAULT, H5P_DEFAULT)
                                 : H5Dopen2(file, "table", H5P_DEFAULT);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){part->start[0], part->start[1]},
                        (hsize_t[]){1, part->stride[1]}, count, nullptr);
    CHECK((step == READ ? H5Dread(table, H5T_NATIVE_INT, memory, space, transfer, part->values)
                        : H5Dwrite(table, H5T_NATIVE_INT, memory, space, transfer, part->values))
          >= 0);
    CHECK(H5Dclose(table) >= 0 && H5Fclose(file) >= 0);
}

static void use_netcdf(enum step step, const struct part *part)
{
    int file, table = 0, dimensions[2];

    if (step == CREATE)
        CHECK(!nc_create_par("c.nc", NC_NETCDF4, WORLD, MPI_INFO_NULL, &file)
              && !nc_def_dim(file, "row", NC_UNLIMITED, &dimensions[0])
              && !nc_def_dim(file, "column", part->columns, &dimensions[1])
              && !nc_def_var(file, "table", NC_INT, 2, dimensions, &table) && !nc_enddef(file));
    else
        CHECK(!nc_open_par("c.nc", step == READ ? NC_NOWRITE : NC_WRITE, WORLD, MPI_INFO_NULL,
                           &file));
    CHECK(!nc_var_par_access(file, table, step == UPDATE ? NC_INDEPENDENT : NC_COLLECTIVE));
    CHECK(step == READ ? !nc_get_vara_int(file, table, part->start, part->count, part->values)
                       : !nc_put_vars_int(file, table, part->start, part->count, part->stride,
                                          part->values));
    CHECK(!nc_close(file));
}

static void use_pnetcdf(enum step step, const struct part *part)
{
    const MPI_Offset start[] = {part->start[0], part->start[1]}, stride[] = {1, part->stride[1]};
    const MPI_Offset count[] = {part->count[0], part->count[1]};
    int file, table = 0, dimensions[2];

    if (step == CREATE)
        CHECK(!ncmpi_create(WORLD, "c.cdf", NC_64BIT_DATA, MPI_INFO_NULL, &file)
              && !ncmpi_def_dim(file, "row", NC_UNLIMITED, &dimensions[0])
              && !ncmpi_def_dim(file, "column", part->columns, &dimensions[1])
              && !ncmpi_def_var(file, "table", NC_INT, 2, dimensions, &table) && !ncmpi_enddef(file)
              && !ncmpi_put_vars_int_all(file, table, start, count, stride, part->values));
    else
        CHECK(!ncmpi_open(WORLD, "c.cdf", step == READ ? NC_NOWRITE : NC_WRITE, MPI_INFO_NULL,
                          &file));
    /* A longer header moves all the data, which the ranks share out among them. */
    if (step == UPDATE)
        CHECK(!ncmpi_redef(file)
              && !ncmpi_put_att_int(file, NC_GLOBAL, "note", NC_INT, 1000, (int[1000]){1})
              && !ncmpi_enddef(file) && !ncmpi_begin_indep_data(file)
              && !ncmpi_put_vara_int(file, table, start, count, part->values));
    if (step == READ)
        CHECK(!ncmpi_get_vara_int_all(file, table, start, count, part->values));
    CHECK(!ncmpi_close(file));
}

static void use_all(enum step step)
{
    void (*const uses[])(enum step, const struct part *) = {use_hdf5, use_netcdf, use_pnetcdf};

    for (int i = 0; i < COUNT_OF(uses); i++) {
        struct part part = part_for(step);

        uses[i](step, &part);
        for (size_t k = 0; step == READ && k < ROWS * part.columns; k++)
            CHECK(part.values[k] == expected_at(&part, k, step));
        free(part.values);
    }
}

static void create(void)
{
    use_all(CREATE);
}

static void update(void)
{
    use_all(UPDATE);
}

static void check(void)
{
    use_all(READ);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(create), CASE(update), CASE(check)};

    return run_cases(argc, argv, MPI_THREAD_SINGLE, cases, COUNT_OF(cases));
}
