/* The members of struct subjob as a table, from which freeing, copying and JSON all work. */
#ifndef RSL_MEMBERS_H
#define RSL_MEMBERS_H

#include "rsl/job.h"

enum member_type {
    MEMBER_TEXT,      /* char * */
    MEMBER_NUMBER,    /* long, from 0 to `max` */
    MEMBER_BYTES,     /* uint64_t */
    MEMBER_SECONDS,   /* double */
    MEMBER_FLAG,      /* bool */
    MEMBER_START,     /* enum start_type */
    MEMBER_WORDS,     /* struct strv */
    MEMBER_LOCATION,  /* struct location */
    MEMBER_LOCATIONS, /* struct location *, with a size_t at `count_offset` */
    MEMBER_TRANSFERS, /* struct transfer *, likewise */
};

struct member {
    const char *name;
    enum member_type type;
    size_t offset, count_offset;
    long max;
};

/* Ends with a nullptr name. */
extern const struct member subjob_members[];

/* The member of `object` that is `offset` bytes in, as an lvalue. */
#define MEMBER_AT(type, object, offset) (*(type *)((char *)(object) + (offset)))

/* DUROC's names for enum start_type. Ends with nullptr. */
extern const char *const start_type_names[];

#endif
