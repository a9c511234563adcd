#include "common/util/units.h"

#include "common/util/memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"

static const struct {
    const char *plural;
    double seconds;
} time_units[] = {
    {"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86400}, {"weeks", 604800}};
enum { LARGEST_SHOWN_UNIT = 3 }; /* days */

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

/* Reads plain decimal notation only. Returns what follows the number and its blanks, or nullptr. */
static const char *read_amount(const char *text, double *amount)
{
    char *end;

    *amount = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return nullptr;
    return end + strspn(end, " \t");
}

/* The unit that the `length` bytes at `word` abbreviate, in seconds; 0 if there is none. */
static double find_time_unit(const char *word, size_t length)
{
    for (size_t i = 0; length > 0 && i < COUNT_OF(time_units); i++)
        if (strncasecmp(word, time_units[i].plural, length) == 0)
            return time_units[i].seconds;
    return 0;
}

/* "90", "1h30m" or "2 days, 12 hours". Returns -1 for anything else. */
static double read_amounts(const char *text, double bare_unit)
{
    double total = 0, amount;
    const char *at = text;

    do {
        const char *word = read_amount(at, &amount);
        size_t length = word ? strcspn(word, "0123456789., \t") : 0;
        double unit = at == text && word && !*word ? bare_unit : find_time_unit(word, length);
        if (unit == 0)
            return -1;
        total += amount * unit;
        at = word + length + strspn(word + length, ", \t");
    } while (*at);
    return total;
}

/* "[DAYS-]HOURS:MINUTES:SECONDS", or two fields of which the second counts `pair_unit` seconds.
 * Returns -1 for anything else. */
static double read_clock_time(const char *text, double pair_unit)
{
    size_t day_digits = strspn(text, DIGITS), fields = 0;
    bool has_days = day_digits > 0 && text[day_digits] == '-';
    double total = 0;

    for (const char *at = has_days ? text + day_digits + 1 : text;; at++) {
        size_t digits = strspn(at, DIGITS);
        double field = (double)strtoul(at, nullptr, 10);
        if (digits == 0 || (fields > 0 && field > 60))
            return -1;
        total = total * 60 + field;
        fields++;
        at += digits;
        if (*at == ':')
            continue;
        if (*at || (fields != 3 && (fields != 2 || has_days || pair_unit == 0)))
            return -1;
        return fields == 2 ? total * pair_unit
                           : total + (has_days ? (double)strtoul(text, nullptr, 10) * 86400 : 0);
    }
}

int duration_parse_as(const char *text, struct duration_style style, double *seconds,
                      struct error *err)
{
    double total = strchr(text, ':') ? read_clock_time(text, style.pair_unit)
                                     : read_amounts(text, style.bare_unit);

    if (total < 0)
        return error_set(err, "\"%.100s\" is not a time; write %s90s, 20m, 72h, 3d or 1:30:00",
                         text,
                         style.bare_unit == 1    ? "seconds, or "
                         : style.bare_unit == 60 ? "minutes, or "
                                                 : "");
    if (total > (style.longest ? style.longest : 1e9))
        return error_set(err, "\"%.100s\" is too long a time", text);
    *seconds = total;
    return 0;
}

int duration_parse(const char *text, double *seconds, struct error *err)
{
    return duration_parse_as(text, (struct duration_style){.bare_unit = 1}, seconds, err);
}

int port_range_parse(const char *text, struct port_range *range, struct error *err)
{
    char *end;

    range->first = range->last = strtol(text, &end, 10);
    end += strspn(end, " ");
    if (*end == '-')
        range->last = strtol(end + 1, &end, 10);
    if (*end || range->first < 1 || range->last < range->first || range->last > UINT16_MAX)
        return error_set(err, "\"%.100s\" is not a range of ports, such as 60000-60100", text);
    return 0;
}

int moment_parse(const char *text, double *since_epoch, struct error *err)
{
    static const char *const formats[] = {"%FT%T", "%FT%R", "%F %T", "%F %R", "%F", "%T", "%R"};
    time_t now = time(nullptr);
    struct tm local;

    if (text[0] == '+') {
        int result = duration_parse(text + 1, since_epoch, err);
        *since_epoch += time_now();
        return result;
    }
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        localtime_r(&now, &local);
        local = (struct tm){.tm_year = local.tm_year,
                            .tm_mon = local.tm_mon,
                            .tm_mday = local.tm_mday,
                            .tm_isdst = -1};
        const char *end = strptime(text, formats[i], &local);
        if (!end || *end)
            continue;
        struct tm today = local;
        local.tm_mday += formats[i][1] != 'F' && mktime(&today) < now;
        *since_epoch = (double)mktime(&local);
        return 0;
    }
    return error_set(err, "\"%.100s\" is not a moment; write +2h, 18:00 or 2027-03-01T18:00", text);
}

int size_parse(const char *text, uint64_t bare_unit, uint64_t *bytes, struct error *err)
{
    const double largest = 1e18;
    double amount, scale = (double)bare_unit;
    const char *unit = read_amount(text, &amount);
    const char *known = unit && *unit ? strchr(size_units, toupper((unsigned char)*unit)) : nullptr;

    if (known && (!unit[1] || !strcasecmp(unit + 1, "B") || !strcasecmp(unit + 1, "iB")))
        scale = (double)(1ULL << (10 * (known - size_units + 1)));
    else if (!unit || *unit)
        return error_set(err, "\"%s\" is not a size; write it as 512K, 200M or 4G", text);
    if (amount * scale > largest)
        return error_set(err, "\"%s\" is too large a size", text);
    *bytes = (uint64_t)(amount * scale);
    return 0;
}

int rate_parse(const char *text, uint64_t *bytes_per_second, struct error *err)
{
    if (size_parse(text, 1, bytes_per_second, err) < 0 || *bytes_per_second < RATE_MIN)
        return error_set(
            err, "\"%.40s\" is not a rate; write bytes a second, from 16K up, such as 200M", text);
    return 0;
}

struct short_text duration_format(double seconds)
{
    struct short_text formatted;
    size_t unit = LARGEST_SHOWN_UNIT;

    while (unit > 0 && seconds < 2 * time_units[unit].seconds)
        unit--;
    double amount = seconds / time_units[unit].seconds;
    if (amount >= 2)
        amount = (double)(long)(amount + 0.5);
    snprintf(formatted.text, sizeof formatted.text, amount < 2 ? "%.2g %s" : "%.0f %s", amount,
             time_units[unit].plural);
    if (amount == 1)
        formatted.text[strlen(formatted.text) - 1] = '\0';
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
    struct tm fields = {};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &fields) : nullptr;

    return rest ? (double)timegm(&fields) + strtod(rest, nullptr) : 0;
}

double time_now(void)
{
    return read_clock(CLOCK_REALTIME);
}

double time_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}
