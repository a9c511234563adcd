#include "proxy/signing_policy.h"

#include "common/util/memory.h"
#include "proxy/name.h"
#include "proxy/subject.h"

#include <string.h>

static const char spaces[] = " \t\n";

/* The file is a run of "KEYWORD AUTHORITY VALUE", laid out freely. */
struct scanner {
    const char *at;
    int line;
};

static void skip(struct scanner *scanner, size_t length)
{
    for (; length > 0; length--)
        if (*scanner->at++ == '\n')
            scanner->line++;
}

static bool at_end(struct scanner *scanner)
{
    skip(scanner, strspn(scanner->at, spaces));
    while (*scanner->at == '#') {
        skip(scanner, strcspn(scanner->at, "\n"));
        skip(scanner, strspn(scanner->at, spaces));
    }
    return !*scanner->at;
}

static bool ends_value(const char *rest)
{
    rest += strspn(rest, " \t");
    return !*rest || strchr("\n#", *rest) || !strncasecmp(rest, "access_id_", 10)
           || !strncasecmp(rest, "pos_rights", 10) || !strncasecmp(rest, "cond_subjects", 13);
}

/* The quote that closes the one at `open`, or nullptr. Names can hold apostrophes, so a closing
 * quote must lie outside any inner double quotes, and be followed by a line's end, a comment or a
 * keyword. */
static const char *closing_quote(const char *open)
{
    bool inner = false;

    for (const char *at = open + 1; *at; at++) {
        if (*at == *open && !inner && ends_value(at + 1))
            return at;
        inner ^= *at == '"';
    }
    return nullptr;
}

/* The next word without its quotes, to free, or nullptr if it is missing or is not closed. */
static char *next_word(struct scanner *scanner)
{
    if (at_end(scanner))
        return nullptr;
    const char *start = scanner->at;
    size_t quotes = *start == '\'' || *start == '"';
    const char *end = quotes ? closing_quote(start) : start + strcspn(start, spaces);
    if (!end)
        return nullptr;
    skip(scanner, (size_t)(end - start) + quotes);
    return xstrndup(start + quotes, (size_t)(end - start) - quotes);
}

/* `list` is patterns in double quotes, or a single bare one. */
static void add_patterns(struct strv *patterns, const char *list)
{
    const char *open = strchr(list, '"'), *close;

    if (!open)
        strv_add(patterns, list);
    for (; open && (close = strchr(open + 1, '"')); open = strchr(close + 1, '"'))
        strv_take(patterns, xstrndup(open + 1, (size_t)(close - open - 1)));
}

struct policy_reading {
    const char *ca;
    bool about_ca, may_sign;
    struct strv *patterns;
};

static int apply(struct policy_reading *reading, const char *keyword, const char *value,
                 struct error *err)
{
    if (strcasecmp(keyword, "access_id_CA") == 0) {
        reading->about_ca = subject_equal(value, reading->ca);
        reading->may_sign = false;
    } else if (strcasecmp(keyword, "pos_rights") == 0) {
        reading->may_sign |= strcasecmp(value, "CA:sign") == 0;
    } else if (strcasecmp(keyword, "cond_subjects") != 0) {
        /* An unknown keyword may be a restriction, so it cannot be skipped. */
        return error_set(err, "\"%.40s\" is unknown; use access_id_CA, pos_rights or cond_subjects",
                         keyword);
    } else if (reading->about_ca && reading->may_sign) {
        add_patterns(reading->patterns, value);
    }
    return 0;
}

int signing_policy_parse(const char *text, const char *ca, struct strv *patterns, int *line,
                         struct error *err)
{
    struct scanner scanner = {.at = text, .line = 1};
    struct policy_reading reading = {.ca = ca, .patterns = patterns};
    int result = 0;

    while (result == 0 && !at_end(&scanner)) {
        *line = scanner.line;
        char *keyword = next_word(&scanner), *authority = next_word(&scanner);
        char *value = next_word(&scanner);
        if (keyword && authority && value)
            result = apply(&reading, keyword, value, err);
        else
            result = error_set(err, "a word or a closing quote is missing; write three words, as "
                                    "in: cond_subjects globus '\"/O=Example/*\"'");
        free(keyword);
        free(authority);
        free(value);
    }
    if (result < 0)
        return -1;
    *line = 0;
    if (patterns->count == 0)
        return error_set(err,
                         "it lets \"%s\" sign nothing; give that name in access_id_CA, followed "
                         "by pos_rights globus CA:sign and by cond_subjects",
                         ca);
    return 0;
}

/* Not fnmatch(), to which the brackets and backslashes in names mean something. */
static bool matches(const char *pattern, const char *text)
{
    const char *after_star = nullptr, *resume = nullptr;

    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = text;
        } else if (*pattern == *text || *pattern == '?') {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++resume;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

bool signing_policy_allows(const struct strv *patterns, const char *subject)
{
    char *normal = subject_normalize(subject);
    bool allowed = false;

    for (size_t i = 0; !allowed && i < patterns->count; i++) {
        char *pattern = subject_normalize(patterns->items[i]);
        allowed = matches(pattern, normal);
        free(pattern);
    }
    free(normal);
    return allowed;
}

char *signing_policy_format(const char *ca, const struct strv *patterns)
{
    char *text = nullptr;
    size_t size;
    FILE *out = xcheck(open_memstream(&text, &size));

    fprintf(out, "access_id_CA   X509    '%s'\n", ca);
    fputs("pos_rights     globus  CA:sign\n", out);
    fputs("cond_subjects  globus  '", out);
    for (size_t i = 0; i < patterns->count; i++)
        fprintf(out, "%s\"%s\"", i ? " " : "", patterns->items[i]);
    fputs("'\n", out);
    fclose(out);
    return text;
}
