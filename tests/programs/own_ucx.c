/* While MPI runs, rank 0 sends itself a number through a UCX context of its own. */
#include "cases.h"

#include <ucp/api/ucp.h>

static void await(ucp_worker_h worker, ucs_status_ptr_t request)
{
    CHECK(!UCS_PTR_IS_ERR(request));
    if (!request)
        return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS)
        ucp_worker_progress(worker);
    ucp_request_free(request);
}

static int send_to_self(int out)
{
    ucp_params_t wanted = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    ucp_ep_params_t self = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS};
    ucp_request_param_t plain = {};
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_address_t *address;
    ucp_ep_h endpoint;
    size_t length;
    int in = 0;

    CHECK(ucp_init(&wanted, nullptr, &context) == UCS_OK);
    CHECK(ucp_worker_create(context, &(ucp_worker_params_t){}, &worker) == UCS_OK);
    CHECK(ucp_worker_get_address(worker, &address, &length) == UCS_OK);
    self.address = address;
    CHECK(ucp_ep_create(worker, &self, &endpoint) == UCS_OK);
    await(worker, ucp_tag_send_nbx(endpoint, &out, sizeof out, 1, &plain));
    await(worker, ucp_tag_recv_nbx(worker, &in, sizeof in, 1, -1, &plain));
    await(worker, ucp_disconnect_nb(endpoint));
    ucp_worker_release_address(worker, address);
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
    return in;
}

int main(int argc, char **argv)
{
    int number = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (rank == 0)
        number = send_to_self(42);
    MPI_Bcast(&number, 1, MPI_INT, 0, WORLD);
    if (rank == 1)
        printf("got %d\n", number);
    return MPI_Finalize();
}
