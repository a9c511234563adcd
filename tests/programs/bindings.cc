// The parts of the C++ bindings that reach into their MPI. With an argument, also a keyval.
#include <cstdio>
#include <mpi.h>

#if defined OPEN_MPI && !OMPI_HAVE_CXX_EXCEPTION_SUPPORT
// Where such a build leaves the code that it would have thrown.
namespace MPI
{
extern int mpi_errno;
}
#endif

static void add(const void *in, void *inout, int, const MPI::Datatype &type)
{
    if (type == MPI::INT)
        *static_cast<int *>(inout) += *static_cast<const int *>(in);
}

static int forget(MPI::Comm &, int, void *, void *)
{
    return MPI::SUCCESS;
}

int main(int argc, char **argv)
{
    MPI::Init(argc, argv);
    MPI::Intracomm world = MPI::COMM_WORLD.Dup();
    int one = 1, sum = 0, caught = MPI::SUCCESS;
    MPI::Op op;

    for (int i = 0; i < 2000; i++) {
        op.Init(add, true);
        op.Free();
    }
    op.Init(add, true);
    world.Allreduce(&one, &sum, 1, MPI::INT, op);
    world.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        world.Send(&one, 1, MPI::INT, world.Get_size(), 0);
    } catch (MPI::Exception &exception) {
        caught = exception.Get_error_class();
    }
#if defined OPEN_MPI && !OMPI_HAVE_CXX_EXCEPTION_SUPPORT
    caught = MPI::mpi_errno;
#endif
    if (argc > 1)
        MPI::Comm::Create_keyval(MPI::Comm::NULL_COPY_FN, forget, nullptr);
    if (sum != world.Get_size() || caught != MPI::ERR_RANK)
        world.Abort(1);
    world.Barrier();
    if (world.Get_rank() == 0)
        std::puts("C++ ok");
    MPI::Finalize();
}
