/* What a rank asks of a file's home, in parcels. Each request gets one reply, in order, which is
 * the request itself with `error` and any result filled in. No request holds a path. */
#ifndef TRANSPORT_RANK_FILES_FILE_MESSAGE_H
#define TRANSPORT_RANK_FILES_FILE_MESSAGE_H

#include <stdint.h>

/* A number that is unique in the job: the rank that made it, and a count from 1. */
typedef uint64_t file_id;

static inline uint32_t file_id_rank(file_id id)
{
    return (uint32_t)(id >> 32);
}

struct file_address {
    file_id export;   /* the file's name, as the rank that is its home has exported it */
    file_id opening;  /* one collective MPI_File_open */
    uint64_t pointer; /* nonzero for that opening's shared file pointer, in place of the file */
};

enum file_verb {
    FILE_OPEN, /* with open()'s flags in `number` */
    FILE_CLOSE,
    FILE_READ,  /* `length` bytes from `number` on. Those that exist follow the reply */
    FILE_WRITE, /* `length` bytes follow, of runs */
    FILE_SYNC,
    FILE_GET_SIZE, /* into `number` */
    FILE_SET_SIZE, /* from `number` */
    /* One lock covers the whole of an opening. Until a rank has it, its later requests wait too, so
     * it need not wait for the reply. */
    FILE_LOCK,
    FILE_UNLOCK,
    FILE_DELETE, /* needs no opening */
    FILE_VERBS,
};

struct file_message {
    struct file_address address;
    int64_t number;
    uint32_t length; /* at most FILE_DATA_MAX */
    uint32_t verb;
    int32_t handle; /* the asker's own */
    int32_t error;  /* an errno */
};

/* `count` blocks of `length` bytes, which begin `stride` apart in the file. Their bytes follow,
 * with no padding. */
struct file_run {
    int64_t offset, stride;
    uint32_t length, count;
};

enum { FILE_DATA_MAX = 256 << 10 };

#endif
