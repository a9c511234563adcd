#include "transport/rank/ucx/mpi_context.h"

#include "transport/rank/core/gateway_socket.h"
#include "transport/rank/pmi_client.h"
#include "transport/rank/rank_process.h"

#include <dlfcn.h>
#include <endian.h>
#include <float.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct mpi_context mpi_context;

/* Judged by the parameters and not by the caller's name, which a static MPICH does not have. */
static bool is_mpich(const ucp_params_t *parameters)
{
    const uint64_t fields = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_REQUEST_SIZE
                            | UCP_PARAM_FIELD_REQUEST_INIT | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS;
    const uint64_t features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_AM;

    return (parameters->field_mask & fields) == fields
           && (parameters->features & features) == features
           && parameters->estimated_num_eps == process_layout()->size;
}

static long ranks_on_node(void)
{
    const char *count = getenv("MPI_LOCALNRANKS");

    return count ? strtol(count, nullptr, 10) : 1;
}

/* A build for UCX and nothing else leaves shared memory to UCX, unless it was told otherwise. */
static bool is_ucx_alone(const char *version_text)
{
    return strstr(version_text, "ch4:ucx\n") && !strstr(version_text, "shmmods");
}

/* `inside` is an address in the MPI library, whose name differs from build to build. */
static void identify(void *inside)
{
    int (*get_version)(char *, int *) = nullptr;
    char *text = process_allocate(MPI_MAX_LIBRARY_VERSION_STRING);
    Dl_info library;
    int length;

    text[0] = '\0';
    memset(mpi_context.version, 0, sizeof mpi_context.version);
    if (dladdr(inside, &library))
        get_version = process_find("PMPI_Get_library_version", library.dli_fname);
    if (!get_version || get_version(text, &length) != MPI_SUCCESS
        || sscanf(text, "%*[^:]: %23s", mpi_context.version) != 1)
        strcpy(mpi_context.version, "unknown");
    mpi_context.has_own_shared_memory = !is_ucx_alone(text);
    free(text);
}

/* Versions of MPICH differ even in how they exchange addresses, and none converts numbers, so the
 * node helper compares these values. */
static void declare_formats(void)
{
    char value[64];

    snprintf(value, sizeof value, "%s(%s-endian)", mpi_context.version,
             BYTE_ORDER == LITTLE_ENDIAN ? "little" : "big");
    pmi_put(RANK_MPI_KEY, value);
    snprintf(value, sizeof value, "%d", LDBL_MANT_DIG);
    pmi_put(RANK_LONG_DOUBLE_KEY, value);
}

/* The other ranks must not wait for this one in steps that it will not take. */
static void declare_start(void)
{
    if (mpi_context.start != START_INIT)
        pmi_put(CONTEXT_NO_INIT_KEY, "1");
    if (mpi_context.start == START_UNSEEN)
        pmi_put(CONTEXT_UNSEEN_KEY, "1");
}

PROCESS_EXPORT ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version,
                                             const ucp_params_t *params, const ucp_config_t *config,
                                             ucp_context_h *context_p)
{
    real_load();
    ucs_status_t status =
        real.ucp_init_version(api_major_version, api_minor_version, params, config, context_p);
    if (status != UCS_OK || mpi_context.handle || !process_layout() || !is_mpich(params))
        return status;
    /* Beneath a carrier, the program's MPI serves its site alone. */
    if (process_layout()->is_carried && !process_is_carried())
        return status;

    mpi_context.handle = *context_p;
    mpi_context.request_size = params->request_size;
    mpi_context.request_init = params->request_init;
    identify(params->request_init);
    mpi_context.shares_node = ranks_on_node() > 1 && !process_layout()->route_tcp;
    mpi_context.hides_traffic = mpi_context.has_own_shared_memory && mpi_context.shares_node;
    declare_formats();
    if (process_layout()->site_count > 1)
        declare_start();
    gateway_open();
    mpi_context.paced = gateway_is_open() || (process_page()->flags & RANK_CROWDED);
    process_page()->flags = (process_page()->flags & ~RANK_FINALIZED) | RANK_ROUTED;
    return UCS_OK;
}

bool context_owns(const void *code)
{
    Dl_info its, mpis;

    return mpi_context.handle && dladdr(code, &its) && dladdr(mpi_context.request_init, &mpis)
           && its.dli_fbase == mpis.dli_fbase;
}

void context_end(void)
{
    mpi_context.handle = nullptr;
    mpi_context.one_thread = false;
}
