#include "transport/rank/abi/ompi/attributes.h"

#include "transport/rank/abi/carrier_library.h"
#include "transport/rank/abi/ompi/translate.h"
#include "transport/rank/abi/ompi/values.h"
#include "transport/rank/heap.h"

#include <pthread.h>
#include <string.h>

#define uthash_fatal(message) heap_exhausted()
#include <uthash.h>

/* MPICH's interface for its own bindings, which keeps the rules for attributes between languages.
 * MPI-1's Fortran routines have integers where later ones have addresses. */
enum form { FORM_POINTER = 0, FORM_ADDRESS = 1, FORM_INTEGER = 3 };
typedef int getter(int handle, int key, void *value, int *found, enum form form);
typedef int setter(int handle, int key, word value, enum form form);
getter MPII_Comm_get_attr, MPII_Type_get_attr, MPII_Win_get_attr;
setter MPII_Comm_set_attr, MPII_Type_set_attr, MPII_Win_set_attr;
void MPII_Keyval_set_proxy(int key, void *copy_proxy, void *delete_proxy);

enum { OMPI_KEY_FT = 12 };

struct callbacks {
    void *copy, *delete;
    word state;
    enum kind kind;
    enum form form;
};

/* An attribute can outlive its keyval, so these are kept, and equal ones shared. */
static struct callbacks *intern(const struct callbacks *wanted)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct kept {
        struct callbacks callbacks;
        UT_hash_handle hh;
    } *all;
    struct kept *kept;

    pthread_mutex_lock(&lock);
    HASH_FIND(hh, all, wanted, sizeof *wanted, kept);
    if (!kept) {
        kept = heap_zeroed(1, sizeof *kept);
        kept->callbacks = *wanted;
        HASH_ADD(hh, all, callbacks, sizeof *wanted, kept);
    }
    pthread_mutex_unlock(&lock);
    return &kept->callbacks;
}

static enum form form_of(const struct function *function)
{
    const char *name = function->twin->name;

    if (function->language == LANGUAGE_C)
        return FORM_POINTER;
    return strstr(name, "_Attr_") || strstr(name, "_Keyval_") ? FORM_INTEGER : FORM_ADDRESS;
}

/* One of Fortran's values, in either form. */
union value {
    int integer;
    word address;
};

static union value wrap(enum form form, word value)
{
    return form == FORM_INTEGER ? (union value){.integer = (int)value}
                                : (union value){.address = value};
}

static word read_value(enum form form, const void *place)
{
    return form == FORM_INTEGER ? *(const int *)place : *(const word *)place;
}

static int code_in(int code)
{
    return (int)ompi_value_in(CODE, LANGUAGE_C, code);
}

static int copy_in_c(int handle, int key, void *state, void *value, void *copied, int *keeps)
{
    const struct callbacks *callbacks = state;
    int (*copy)(word, int, word, void *, void *, int *) = callbacks->copy;

    return code_in(copy(ompi_value_out(callbacks->kind, LANGUAGE_C, handle), key, callbacks->state,
                        value, copied, keeps));
}

static int delete_in_c(int handle, int key, void *value, void *state)
{
    const struct callbacks *callbacks = state;
    int (*delete)(word, int, void *, word) = callbacks->delete;

    return code_in(
        delete(ompi_value_out(callbacks->kind, LANGUAGE_C, handle), key, value, callbacks->state));
}

static int copy_in_fortran(void *unused, int handle, int key, const struct callbacks *callbacks,
                           enum form stored, word value, word *copied, int *keeps)
{
    void (*copy)(int *, int *, void *, void *, void *, int *, int *) = callbacks->copy;
    union value state = wrap(callbacks->form, callbacks->state), old = wrap(callbacks->form, value);
    union value new = {.address = 0};
    int own = (int)ompi_value_out(callbacks->kind, LANGUAGE_FORTRAN, handle), code = MPI_SUCCESS;

    (void)unused, (void)stored;
    copy(&own, &key, &state, &old, &new, keeps, &code);
    *copied = read_value(callbacks->form, &new);
    return code_in(code);
}

static int delete_in_fortran(void *unused, int handle, int key, enum form stored, word value,
                             const struct callbacks *callbacks)
{
    void (*delete)(int *, int *, void *, void *, int *) = callbacks->delete;
    union value state = wrap(callbacks->form, callbacks->state), old = wrap(callbacks->form, value);
    int own = (int)ompi_value_out(callbacks->kind, LANGUAGE_FORTRAN, handle), code = MPI_SUCCESS;

    (void)unused, (void)stored;
    delete(&own, &key, &old, &state, &code);
    return code_in(code);
}

static enum kind kind_of_keyval(const char *function)
{
    if (strstr(function, "_Type_"))
        return TYPE;
    return strstr(function, "_Win_") ? WIN : COMM;
}

word ompi_create_keyval(struct function *function, word *arguments)
{
    const enum form form = form_of(function);
    const struct callbacks callbacks = {
        .copy = (void *)arguments[0],
        .delete = (void *)arguments[1],
        .state = form == FORM_POINTER ? arguments[3] : read_value(form, (void *)arguments[3]),
        .kind = kind_of_keyval(function->twin->name),
        .form = form,
    };

    arguments[0] = callbacks.copy ? (word)copy_in_c : 0;
    arguments[1] = callbacks.delete ? (word)delete_in_c : 0;
    arguments[3] = (word)intern(&callbacks);

    const word code = ompi_translate(function, arguments);
    if (code == MPI_SUCCESS && form != FORM_POINTER)
        CARRIER(MPII_Keyval_set_proxy)(*(int *)arguments[2], copy_in_fortran, delete_in_fortran);
    return code;
}

word ompi_set_attribute(struct function *function, word *arguments)
{
    const enum kind kind = function_parameter(function, 0);
    const enum form form = form_of(function);
    setter *set = CARRIER(MPII_Comm_set_attr);

    if (form == FORM_POINTER)
        return ompi_translate(function, arguments);
    if (kind != COMM)
        set = kind == TYPE ? CARRIER(MPII_Type_set_attr) : CARRIER(MPII_Win_set_attr);
    return ompi_code_out(set((int)ompi_argument(function, arguments, 0),
                             (int)ompi_argument(function, arguments, 1),
                             read_value(form, (void *)arguments[2]), form));
}

/* A predefined attribute, as C gets it. Some lead to constants. */
static const void *translate_predefined(int key, const void *value)
{
    static const int constants[] = {-2, -1, 0, 1}, *const zero = constants + 2;

    if (key == MPI_WIN_MODEL)
        return zero + ompi_value_out(MODEL, LANGUAGE_C, *(const int *)value);
    if ((key == MPI_HOST || key == MPI_IO) && *(const int *)value < 0)
        return zero + ompi_value_out(RANK, LANGUAGE_C, *(const int *)value);
    return value;
}

static word predefined_for_fortran(int key, const void *value)
{
    if (key == MPI_WIN_BASE)
        return (word)value;
    return key == MPI_WIN_SIZE ? *(const MPI_Aint *)value : *(const int *)value;
}

static int get_for_fortran(struct function *function, word *arguments, int key, bool is_predefined)
{
    const enum kind kind = function_parameter(function, 0);
    const enum form form = form_of(function);
    getter *get = CARRIER(MPII_Comm_get_attr);
    int *found = (int *)arguments[3];
    word value = 0;

    if (kind != COMM)
        get = kind == TYPE ? CARRIER(MPII_Type_get_attr) : CARRIER(MPII_Win_get_attr);
    const int code = get((int)ompi_argument(function, arguments, 0), key, &value, found,
                         is_predefined ? FORM_POINTER : form);
    if (code != MPI_SUCCESS || !*found)
        return ompi_code_out(code);
    if (is_predefined)
        value = predefined_for_fortran(key, translate_predefined(key, (void *)value));
    if (form == FORM_INTEGER)
        *(int *)arguments[2] = (int)value;
    else
        *(word *)arguments[2] = value;
    return MPI_SUCCESS;
}

word ompi_get_attribute(struct function *function, word *arguments)
{
    const int key = (int)ompi_argument(function, arguments, 1);
    const void **value = (const void **)arguments[2];
    int *found = (int *)arguments[3];

    if (key == OMPI_KEY_FT && found) {
        *found = false;
        return MPI_SUCCESS;
    }
    if (function->language == LANGUAGE_FORTRAN)
        return get_for_fortran(function, arguments, key, key != *(int *)arguments[1]);

    const word code = ompi_translate(function, arguments);
    if (code == MPI_SUCCESS && found && *found)
        *value = translate_predefined(key, *value);
    return code;
}
