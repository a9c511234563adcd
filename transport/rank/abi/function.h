/* A function that the front exports, and the way of a call through it.
 *
 * Every parameter of MPI is an integer or a pointer, which 64-bit machines pass in a whole register
 * or stack slot. So a call is an array of words, and any function can be given the longest. */
#ifndef TRANSPORT_RANK_ABI_FUNCTION_H
#define TRANSPORT_RANK_ABI_FUNCTION_H

#include <stdatomic.h>
#include <stdint.h>

typedef intptr_t word;
static_assert(sizeof(word) == 8, "a count or an offset fits in a word");

enum { PARAMETERS_MAX = 13 };

/* What a parameter means, as far as ABIs differ on it. */
enum kind {
    NONE = 1, /* the function has no parameters */
    INT,
    LONG,
    PTR,
    BUFFER,   /* may be MPI_IN_PLACE */
    SENTINEL, /* may be MPI_UNWEIGHTED, or another constant that is a variable in MPICH */
    STATUS,
    NAME_TEXT, /* room for an object's name */
    ERROR_TEXT,
    KEY_TEXT,
    LENGTH, /* of the text before it, if there is one */

    /* Integers */
    ASSERT,
    BLOCKING, /* the argument of a distribution */
    CODE,
    COMBINER,
    DISTRIBUTION,
    INDEX,
    KEY,
    LOCK,
    MODEL,
    ORDER,
    RANK,
    SPLIT,
    TOPOLOGY,
    TYPECLASS,

    /* Handles */
    COMM,
    ERRHANDLER,
    FH,
    GROUP,
    INFO,
    MESSAGE,
    OP,
    REQUEST,
    SESSION,
    TYPE,
    WIN,
    KIND_COUNT,
};

/* A parameter is a kind, passed by value unless one of these is added. */
enum {
    KIND_MASK = 0x3f,
    IS_READ = 0x40,      /* through a pointer */
    IS_WRITTEN = 0x80,   /* through a pointer */
    IS_CALLBACK = 0x100, /* an operation on a TYPE, or else an error handler of that kind */

    /* For an array, what gives its length. */
    EACH_MASK = 0x1e00,
    EACH_ARGUMENT = 0x200,
    EACH_PEER = 0x1000,
    EACH_RECEIVER = 0x1200, /* the same, but none with MPI_IN_PLACE */
    EACH_SOURCE = 0x1400,   /* in the topology */
    EACH_DESTINATION = 0x1600,
};

#define IN(kind) ((kind) | IS_READ)
#define OUT(kind) ((kind) | IS_WRITTEN)
#define INOUT(kind) ((kind) | IS_READ | IS_WRITTEN)
#define CALLBACK(kind) ((kind) | IS_CALLBACK)
#define EACH(argument) (((argument) + 1) * EACH_ARGUMENT)

enum language { LANGUAGE_C, LANGUAGE_FORTRAN };

struct function;

/* Serves a call. `arguments` has PARAMETERS_MAX words, which it may change. */
typedef word adapter(struct function *function, word *arguments);

/* A list of these ends with a nullptr pattern. */
struct named_adapter {
    const char *pattern; /* of functions' names, as for fnmatch() */
    adapter *serve;
};

struct function {
    const char *name, *unprofiled_name;
    const struct function *twin; /* the function that it stands for, or itself */
    enum language language;
    uint16_t parameters[PARAMETERS_MAX + 1]; /* up to a 0; only its twin's are set */

    /* Found at the first call. */
    atomic_bool is_bound;
    void *own;  /* the definition in the program's own MPI */
    void *tool; /* a profiling tool's, which the front hides */
    void *carried;
    adapter *serve;
    adapter *translate; /* for Fortran: all of `serve` but the error code */
    adapter *carry;     /* takes arguments in the carrier's ABI */
};

/* A call by the name that a profiling tool may define, and one by the other. */
word function_call_profiled(struct function *function, word *arguments);
word function_call(struct function *function, word *arguments);

/* Call the definition in the program's own MPI. */
adapter function_call_own;

/* The first adapter in `list` for the function's twin, or nullptr. */
adapter *function_find_adapter(const struct function *function, const struct named_adapter *list);

static inline word function_invoke(void *code, const word *a)
{
    return ((word (*)(word, word, word, word, word, word, word, word, word, word, word, word,
                      word))code)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
                                  a[11], a[12]);
}

static inline unsigned function_parameter(const struct function *function, unsigned index)
{
    return function->twin->parameters[index];
}

#endif
