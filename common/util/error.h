/* Errors travel up as text and are printed once, by a program's main. */
#ifndef COMMON_UTIL_ERROR_H
#define COMMON_UTIL_ERROR_H

#include <stdarg.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Text reads "what went wrong; what to do". What does not fit is cut. */
struct error {
    char text[1024];
};

/* Replace the text. Arguments may point into `err`. "%m" works, and errno is left alone. */
void error_format(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* The same as an expression whose value is -1, for `return error_set(...)`. */
#define error_set(err, ...) (error_format(err, __VA_ARGS__), -1)

/* error_format() for use inside a function whose own parameters end in (format, ...). */
#define error_format_rest(err, format)                                                             \
    do {                                                                                           \
        va_list rest;                                                                              \
        va_start(rest, format);                                                                    \
        error_format_list(err, format, rest);                                                      \
        va_end(rest);                                                                              \
    } while (0)
void error_format_list(struct error *err, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Put "CONTEXT: " in front of the text. Returns -1. */
int error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);

#endif
