/* The front's exports: functions.def, expanded. */
#include "transport/rank/abi/function.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/words.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOURTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, ...) n
#define COUNT(...) FOURTEENTH(__VA_ARGS__, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)

#define EXPORT_COUNTED(symbol, call, function, count)                                              \
    PROCESS_EXPORT word symbol(WORDS_##count(word));                                               \
    word symbol(WORDS_##count(word))                                                               \
    {                                                                                              \
        return call(&function, (word[PARAMETERS_MAX]){WORDS_##count()});                           \
    }
#define EXPORT(symbol, call, function, count) EXPORT_COUNTED(symbol, call, function, count)
#define ALIAS(symbol, other) PROCESS_EXPORT typeof(other) symbol __attribute__((alias(#other)));

#define EXPORT_BOTH(symbol, count)                                                                 \
    EXPORT(symbol, function_call_profiled, function_##symbol, count)                               \
    EXPORT(P##symbol, function_call, function_##symbol, count)

#define FUNCTION(symbol, ...)                                                                      \
    static struct function function_##symbol = {.name = #symbol,                                   \
                                                .unprofiled_name = "P" #symbol,                    \
                                                .twin = &function_##symbol,                        \
                                                .parameters = {__VA_ARGS__}};                      \
    EXPORT_BOTH(symbol, COUNT(__VA_ARGS__))

#define AND_LARGE(symbol, ...) FUNCTION(symbol, __VA_ARGS__) FUNCTION(symbol##_c, __VA_ARGS__)

#define SYNONYM(symbol, other, count)                                                              \
    static struct function function_##symbol = {                                                   \
        .name = #symbol, .unprofiled_name = "P" #symbol, .twin = &function_##other};               \
    EXPORT_BOTH(symbol, count)

#define INTERNAL(symbol, ...)                                                                      \
    static struct function function_##symbol = {.name = #symbol,                                   \
                                                .unprofiled_name = #symbol,                        \
                                                .twin = &function_##symbol,                        \
                                                .parameters = {__VA_ARGS__}};                      \
    EXPORT(symbol, function_call, function_##symbol, COUNT(__VA_ARGS__))

#define INTERNAL_SYNONYM(symbol, other, count)                                                     \
    static struct function function_##symbol = {                                                   \
        .name = #symbol, .unprofiled_name = #symbol, .twin = &function_##other};                   \
    EXPORT(symbol, function_call, function_##symbol, count)

/* Open MPI's mpi_f08 calls ompi_X_f, or pmpi_X_ wherever a LOGICAL is passed. */
#define FORTRAN(symbol, other, count)                                                              \
    static struct function function_##symbol = {.name = #symbol "_",                               \
                                                .unprofiled_name = "p" #symbol "_",                \
                                                .twin = &function_##other,                         \
                                                .language = LANGUAGE_FORTRAN};                     \
    EXPORT(symbol##_, function_call_profiled, function_##symbol, count)                            \
    EXPORT(p##symbol##_, function_call, function_##symbol, count)                                  \
    ALIAS(symbol##__, symbol##_)                                                                   \
    ALIAS(p##symbol##__, p##symbol##_)                                                             \
    ALIAS(o##symbol##_f, p##symbol##_)
/* NOLINTEND(bugprone-macro-parentheses) */

#include "transport/rank/abi/functions.def"
