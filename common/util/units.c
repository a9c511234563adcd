#include "common/util/units.h"

#include "common/util/memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static const struct {
    const char *name;
    double seconds;
} time_units[] = {{"second", 1}, {"minute", 60}, {"hour", 3600}, {"day", 86400}};

static const char size_units[] = "KMGT";

int number_parse(const char *text, long min, long max, long *value, struct error *err)
{
    char *end;

    errno = 0;
    long parsed = strtol(text, &end, 10);
    if (end == text || *end || errno || parsed < min || parsed > max)
        return error_set(err, "\"%s\" is not a whole number from %ld to %ld", text, min, max);
    *value = parsed;
    return 0;
}

/* Reads plain decimal notation only. Returns what follows the number and its blanks, or NULL. */
static const char *read_amount(const char *text, double *amount)
{
    char *end;

    *amount = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return NULL;
    return end + strspn(end, " \t");
}

int duration_parse(const char *text, double *seconds, struct error *err)
{
    const double longest = 1e9;
    double amount;
    const char *unit = read_amount(text, &amount);

    for (size_t i = 0; unit && i < COUNT_OF(time_units); i++) {
        if (unit[0] && (unit[1] || tolower((unsigned char)unit[0]) != time_units[i].name[0]))
            continue;
        if (amount * time_units[i].seconds > longest)
            return error_set(err, "\"%s\" is too long a time", text);
        *seconds = amount * time_units[i].seconds;
        return 0;
    }
    return error_set(err, "\"%s\" is not a time; write seconds, or 90s, 20m, 72h or 3d", text);
}

int size_parse(const char *text, uint64_t bare_unit, uint64_t *bytes, struct error *err)
{
    const double largest = 1e18;
    double amount, scale = (double)bare_unit;
    const char *unit = read_amount(text, &amount);
    const char *known = unit && *unit ? strchr(size_units, toupper((unsigned char)*unit)) : NULL;

    if (known && (!unit[1] || !strcasecmp(unit + 1, "B") || !strcasecmp(unit + 1, "iB")))
        scale = (double)(1ULL << (10 * (known - size_units + 1)));
    else if (!unit || *unit)
        return error_set(err, "\"%s\" is not a size; write it as 512K, 200M or 4G", text);
    if (amount * scale > largest)
        return error_set(err, "\"%s\" is too large a size", text);
    *bytes = (uint64_t)(amount * scale);
    return 0;
}

struct short_text duration_format(double seconds)
{
    struct short_text formatted;
    size_t unit = COUNT_OF(time_units) - 1;

    while (unit > 0 && seconds < 2 * time_units[unit].seconds)
        unit--;
    double amount = seconds / time_units[unit].seconds;
    if (amount >= 2)
        amount = (double)(long)(amount + 0.5);
    snprintf(formatted.text, sizeof formatted.text, amount < 2 ? "%.2g %s%s" : "%.0f %s%s", amount,
             time_units[unit].name, amount == 1 ? "" : "s");
    return formatted;
}

struct short_text size_format(uint64_t bytes)
{
    struct short_text formatted;
    double amount = (double)bytes;

    snprintf(formatted.text, sizeof formatted.text, "%.0f B", amount);
    for (const char *unit = size_units; *unit && amount >= 1024; unit++) {
        amount /= 1024;
        snprintf(formatted.text, sizeof formatted.text, "%.4g %ciB", amount, *unit);
    }
    return formatted;
}

struct short_text time_format(double since_epoch)
{
    struct short_text formatted;
    time_t whole = (time_t)since_epoch;
    struct tm parts;

    size_t length =
        strftime(formatted.text, sizeof formatted.text, "%FT%T", gmtime_r(&whole, &parts));
    snprintf(formatted.text + length, sizeof formatted.text - length, ".%03dZ",
             (int)((since_epoch - (double)whole) * 1000));
    return formatted;
}

static double read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double time_parse(const char *text)
{
    struct tm fields = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &fields) : NULL;

    return rest ? (double)timegm(&fields) + strtod(rest, NULL) : 0;
}

double time_now(void)
{
    return read_clock(CLOCK_REALTIME);
}

double time_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}
