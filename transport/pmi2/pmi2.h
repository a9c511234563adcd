/* The interface of libpmi2.so.0, as its clients were built against it. */
#ifndef TRANSPORT_PMI2_PMI2_H
#define TRANSPORT_PMI2_PMI2_H

enum {
    PMI2_SUCCESS = 0,
    PMI2_FAIL = -1,
    PMI2_ERR_INIT = 1,
    PMI2_ERR_INVALID_ARG = 3,
    PMI2_ERR_INVALID_VAL_LENGTH = 7,
    PMI2_MAX_VALLEN = 1024,
};

#pragma GCC visibility push(default)
int PMI2_Init(int *spawned, int *size, int *rank, int *appnum);
int PMI2_Initialized(void);
int PMI2_Finalize(void);
int PMI2_Abort(int is_everyone, const char *message);
int PMI2_Job_GetId(char *id, int room);
int PMI2_Job_GetRank(int *rank);
int PMI2_Info_GetSize(int *size);
int PMI2_KVS_Put(const char *key, const char *value);
int PMI2_KVS_Fence(void);
/* `id` may be nullptr. If `value` is too short, it is cut, and `*length` is negative. */
int PMI2_KVS_Get(const char *id, int source, const char *key, char *value, int room, int *length);
int PMI2_Info_PutNodeAttr(const char *name, const char *value);
int PMI2_Info_GetNodeAttr(const char *name, char *value, int room, int *found, int waits);
int PMI2_Info_GetNodeAttrIntArray(const char *name, int *array, int room, int *count, int *found);
int PMI2_Info_GetJobAttr(const char *name, char *value, int room, int *found);
int PMI2_Info_GetJobAttrIntArray(const char *name, int *array, int room, int *count, int *found);

/* A job's ranks are fixed at its start, so these fail, whatever their arguments. */
int PMI2_Job_Spawn(void);
int PMI2_Job_Connect(void);
int PMI2_Job_Disconnect(void);
int PMI2_Nameserv_publish(void);
int PMI2_Nameserv_lookup(void);
int PMI2_Nameserv_unpublish(void);
#pragma GCC visibility pop

#endif
