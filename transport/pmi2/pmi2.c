/* Stands in for libpmi2.so.0, through which Cray's MPICH and others reach their launcher, and
 * speaks PMI-1 to the node helper. */
#include "transport/pmi2/pmi2.h"

#include "transport/pmi2/wire.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_started;
static struct wire_value job;

/* The start of a request to the job's key-value space. */
struct command {
    char text[sizeof job.text + 32];
};

static struct command in_job(const char *verb)
{
    struct command command;

    snprintf(command.text, sizeof command.text, "cmd=%s kvsname=%s", verb, job.text);
    return command;
}

static int result_of(bool succeeded)
{
    return succeeded ? PMI2_SUCCESS : PMI2_FAIL;
}

int PMI2_Init(int *spawned, int *size, int *rank, int *appnum)
{
    struct wire_value number;

    if (!spawned || !size || !rank || !appnum)
        return PMI2_ERR_INVALID_ARG;
    *spawned = false;
    *size = wire_read_variable("PMI_SIZE");
    *rank = wire_read_variable("PMI_RANK");
    if (*size < 0 || *rank < 0
        || !wire_ask(nullptr, nullptr, "cmd=init pmi_version=1 pmi_subversion=1")
        || !wire_ask("kvsname", &job, "cmd=get_my_kvsname")
        || !wire_ask("appnum", &number, "cmd=get_appnum"))
        return PMI2_ERR_INIT;
    *appnum = (int)strtol(number.text, nullptr, 10);
    is_started = true;
    return PMI2_SUCCESS;
}

int PMI2_Initialized(void)
{
    return is_started;
}

int PMI2_Finalize(void)
{
    bool was_started = is_started;

    is_started = false;
    return result_of(!was_started || wire_ask(nullptr, nullptr, "cmd=finalize"));
}

/* The helper does not answer, but stops the ranks. */
int PMI2_Abort(int, const char *message)
{
    if (message)
        dprintf(STDERR_FILENO, "%s\n", message);
    wire_ask(nullptr, nullptr, "cmd=abort exitcode=%d", EXIT_FAILURE);
    _exit(EXIT_FAILURE);
}

/* Returns whether it fits. */
static bool copy_out(const struct wire_value *value, char *place, int room)
{
    return place && room > 0 && snprintf(place, (size_t)room, "%s", value->text) < room;
}

int PMI2_Job_GetId(char *id, int room)
{
    return is_started ? result_of(copy_out(&job, id, room)) : PMI2_ERR_INIT;
}

int PMI2_Job_GetRank(int *rank)
{
    return result_of(rank && (*rank = wire_read_variable("PMI_RANK")) >= 0);
}

/* Of the node, and not of the job. */
int PMI2_Info_GetSize(int *size)
{
    return result_of(size && (*size = wire_read_variable("MPI_LOCALNRANKS")) >= 0);
}

static int put(const char *command, const char *key, const char *value)
{
    if (!is_started)
        return PMI2_ERR_INIT;
    if (!key || !value)
        return PMI2_ERR_INVALID_ARG;
    if (strlen(value) > PMI2_MAX_VALLEN)
        return PMI2_ERR_INVALID_VAL_LENGTH;
    return result_of(wire_put(command, key, value));
}

int PMI2_KVS_Put(const char *key, const char *value)
{
    return put(in_job("put").text, key, value);
}

int PMI2_KVS_Fence(void)
{
    return is_started ? result_of(wire_ask(nullptr, nullptr, "cmd=barrier_in")) : PMI2_ERR_INIT;
}

static bool find_job_attribute(const char *name, struct wire_value *value)
{
    if (strcmp(name, "universeSize") == 0)
        return wire_ask("size", value, "cmd=get_universe_size");
    return strcmp(name, "PMI_process_mapping") == 0
           && wire_ask("value", value, "%s key=%s", in_job("get").text, name);
}

int PMI2_KVS_Get(const char *id, int, const char *key, char *value, int room, int *length)
{
    struct wire_value got;

    if (!is_started)
        return PMI2_ERR_INIT;
    if (!key || !value || !length || (id && *id && strcmp(id, job.text) != 0))
        return PMI2_ERR_INVALID_ARG;
    if (!wire_get(in_job("get").text, key, &got) && !find_job_attribute(key, &got))
        return PMI2_FAIL;
    *length = copy_out(&got, value, room) ? (int)strlen(got.text) : -(int)strlen(got.text);
    return PMI2_SUCCESS;
}

int PMI2_Info_PutNodeAttr(const char *name, const char *value)
{
    return put("cmd=put_node", name, value);
}

static bool find_node_attribute(const char *name, struct wire_value *value, bool waits)
{
    if (strcmp(name, "localRanksCount") != 0)
        return wire_get(waits ? "cmd=get_node wait=1" : "cmd=get_node", name, value);
    snprintf(value->text, sizeof value->text, "%d", wire_read_variable("MPI_LOCALNRANKS"));
    return true;
}

static int check_query(const char *name, const void *place, const int *found)
{
    if (!is_started)
        return PMI2_ERR_INIT;
    return name && place && found ? PMI2_SUCCESS : PMI2_ERR_INVALID_ARG;
}

int PMI2_Info_GetNodeAttr(const char *name, char *value, int room, int *found, int waits)
{
    struct wire_value got;
    int result = check_query(name, value, found);

    if (result != PMI2_SUCCESS)
        return result;
    *found = find_node_attribute(name, &got, waits);
    return result_of(*found ? copy_out(&got, value, room) : !waits);
}

int PMI2_Info_GetJobAttr(const char *name, char *value, int room, int *found)
{
    struct wire_value got;
    int result = check_query(name, value, found);

    if (result != PMI2_SUCCESS)
        return result;
    *found = find_job_attribute(name, &got);
    return result_of(!*found || copy_out(&got, value, room));
}

/* An array is numbers with commas between. */
static int read_array(const char *text, int *array, int room, int *count)
{
    for (*count = 0; *text && *count < room; (*count)++) {
        char *end;
        array[*count] = (int)strtol(text, &end, 10);
        if (end == text || (*end && *end != ','))
            return PMI2_FAIL;
        text = *end ? end + 1 : end;
    }
    return PMI2_SUCCESS;
}

int PMI2_Info_GetNodeAttrIntArray(const char *name, int *array, int room, int *count, int *found)
{
    struct wire_value got;
    int result = check_query(name, count ? array : nullptr, found);

    if (result != PMI2_SUCCESS || !(*found = find_node_attribute(name, &got, false)))
        return result;
    return read_array(got.text, array, room, count);
}

int PMI2_Info_GetJobAttrIntArray(const char *name, int *array, int room, int *count, int *found)
{
    struct wire_value got;
    int result = check_query(name, count ? array : nullptr, found);

    if (result != PMI2_SUCCESS || !(*found = find_job_attribute(name, &got)))
        return result;
    return read_array(got.text, array, room, count);
}

#define REFUSED(name)                                                                              \
    int PMI2_##name(void)                                                                          \
    {                                                                                              \
        return PMI2_FAIL;                                                                          \
    }

REFUSED(Job_Spawn)
REFUSED(Job_Connect)
REFUSED(Job_Disconnect)
REFUSED(Nameserv_publish)
REFUSED(Nameserv_lookup)
REFUSED(Nameserv_unpublish)
