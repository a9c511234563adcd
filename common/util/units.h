/* Numbers, times and sizes, as users write and read them. */
#ifndef COMMON_UTIL_UNITS_H
#define COMMON_UTIL_UNITS_H

#include "common/util/error.h"

#include <stdint.h>

/* Returned by value, so that `time_format(t).text` can be an argument. */
struct short_text {
    char text[40];
};

/* Each parser takes all of `text`, and returns 0, or -1 with `err` saying what it expects. */
int number_parse(const char *text, long min, long max, long *value, struct error *err);

/* "60000-60100", or one port. */
struct port_range {
    long first, last;
};
int port_range_parse(const char *text, struct port_range *range, struct error *err);

/* Amounts with units, as in "90s", "1h30m" and "2 days, 12 hours"; or
 * "[DAYS-]HOURS:MINUTES:SECONDS". A bare number and a pair such as "1:30" mean different things in
 * different programs: the style gives their units, and a unit of 0 refuses that form. */
struct duration_style {
    double bare_unit; /* the unit of a bare number, in seconds */
    double pair_unit; /* the unit of the second field of "1:30" */
    double longest;   /* the longest time accepted; 0 means about 30 years */
};
int duration_parse_as(const char *text, struct duration_style style, double *seconds,
                      struct error *err);

/* The same where a number by itself is seconds. */
int duration_parse(const char *text, double *seconds, struct error *err);

/* A moment, in seconds since the epoch: "+" and a duration; a local date, with or without a time;
 * or a time of day, which is the next such. */
int moment_parse(const char *text, double *since_epoch, struct error *err);

/* A number with one of the units K, M, G and T (powers of 1024; "B" or "iB" may follow).
 * A bare number counts in `bare_unit` bytes. */
int size_parse(const char *text, uint64_t bare_unit, uint64_t *bytes, struct error *err);

/* Bytes a second, written as a size: "200M". Refuses less than RATE_MIN, at which even heartbeats
 * would queue. */
int rate_parse(const char *text, uint64_t *bytes_per_second, struct error *err);
enum { RATE_MIN = 16 << 10 };

/* "45 seconds", "3 hours": rounded, for messages. */
struct short_text duration_format(double seconds);

/* "512 B", "1.5 MiB". */
struct short_text size_format(uint64_t bytes);

/* RFC 3339, in UTC, to the millisecond. */
struct short_text time_format(double since_epoch);

/* The reverse; 0 for nullptr or any other text. */
double time_parse(const char *text);

/* Seconds since the epoch. */
double time_now(void);

/* Seconds on a clock that never steps. */
double time_monotonic(void);

#endif
