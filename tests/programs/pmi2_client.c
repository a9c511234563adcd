/* Uses PMI-2 as an MPI's start does, and prints "RANK of SIZE: MAPPING, led by RANK" if every
 * answer is right. With an argument, rank 0 aborts. */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) require(condition, #condition)

static void require(int holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "not so: %s\n", condition);
    exit(3);
}

/* The longest value, with every character that PMI-1 gives a meaning. */
static void make_value(int rank, char value[PMI2_MAX_VALLEN])
{
    memset(value, 'a' + rank, PMI2_MAX_VALLEN - 1);
    memcpy(value, " =\\\n%;", 6);
    value[PMI2_MAX_VALLEN - 1] = '\0';
}

static void exchange(int rank, int size)
{
    char key[PMI2_MAX_KEYLEN], value[PMI2_MAX_VALLEN], got[PMI2_MAX_VALLEN], job[256];
    int length;

    REQUIRE(PMI2_Job_GetId(job, sizeof job) == 0);
    snprintf(key, sizeof key, "address of %d", rank);
    make_value(rank, value);
    REQUIRE(PMI2_KVS_Put(key, value) == 0 && PMI2_KVS_Fence() == 0);
    for (int peer = 0; peer < size; peer++) {
        snprintf(key, sizeof key, "address of %d", peer);
        make_value(peer, value);
        REQUIRE(PMI2_KVS_Get(peer % 2 ? job : nullptr, peer, key, got, sizeof got, &length) == 0);
        REQUIRE(length == PMI2_MAX_VALLEN - 1 && strcmp(got, value) == 0);
    }
    REQUIRE(PMI2_KVS_Get(nullptr, PMI2_ID_NULL, key, got, 4, &length) == 0 && length < 0);
    REQUIRE(PMI2_KVS_Get(nullptr, PMI2_ID_NULL, "absent", got, sizeof got, &length) != 0);
}

int main(int argc, char **argv)
{
    char mapping[PMI2_MAX_VALLEN], leader[16];
    const char *local = getenv("MPI_LOCALRANKID");
    int spawned, size, rank, appnum, found;

    REQUIRE(!PMI2_Initialized() && PMI2_Init(&spawned, &size, &rank, &appnum) == 0 && !spawned);
    if (argc > 1 && rank == 0)
        PMI2_Abort(1, argv[1]);
    REQUIRE(PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found) == 0);
    REQUIRE(found);
    REQUIRE(PMI2_Info_GetNodeAttr("absent", leader, sizeof leader, &found, 0) == 0 && !found);
    if (local && strcmp(local, "0") == 0) {
        usleep(100000); /* so that the others are likely to wait */
        snprintf(leader, sizeof leader, "%d", rank);
        REQUIRE(PMI2_Info_PutNodeAttr("leader", leader) == 0);
    }
    REQUIRE(PMI2_Info_GetNodeAttr("leader", leader, sizeof leader, &found, 1) == 0 && found);
    exchange(rank, size);
    REQUIRE(PMI2_Info_GetNodeAttr("leader", leader, sizeof leader, &found, 0) == 0 && found);
    printf("%d of %d: %s, led by %s\n", rank, size, mapping, leader);
    return PMI2_Finalize();
}
