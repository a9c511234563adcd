// The parts of the C++ bindings that reach into their MPI.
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

static int forget(MPI::Comm &comm, int, void *, void *size)
{
    *static_cast<int *>(size) = comm.Get_size();
    return MPI::SUCCESS;
}

static int handled, handler_calls;

static void note_error(MPI::Comm &comm, int *code, ...)
{
    handler_calls++;
    handled = comm.Get_size() > 0 ? MPI::Get_error_class(*code) : MPI::SUCCESS;
}

static bool callbacks_run()
{
    MPI::Intracomm comm = MPI::COMM_WORLD.Dup();
    int size = 0;

    comm.Set_attr(MPI::Comm::Create_keyval(MPI::Comm::NULL_COPY_FN, forget, &size), nullptr);
    comm.Set_errhandler(MPI::Comm::Create_errhandler(note_error));
    comm.Call_errhandler(MPI::ERR_TOPOLOGY);
    const bool was_called = handled == MPI::ERR_TOPOLOGY;
    handler_calls = 0;
    comm.Iprobe(comm.Get_size(), 0);
    comm.Free();
    return size == MPI::COMM_WORLD.Get_size() && was_called && handler_calls == 1;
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
        MPI::Comm::Create_errhandler(note_error).Free();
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
    if (sum != world.Get_size() || caught != MPI::ERR_RANK || !callbacks_run())
        world.Abort(1);
    world.Barrier();
    if (world.Get_rank() == 0)
        std::puts("C++ ok");
    MPI::Finalize();
}
