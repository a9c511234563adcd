#include "gass/transfer/filter.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"

#include <fnmatch.h>
#include <string.h>

struct rule {
    struct strv parts;
    bool is_anchored; /* else its one part is matched with an entry's name, at any depth */
    bool only_folders, takes_back;
};

struct filter {
    char *pattern, *name;
    struct strv parts; /* of the pattern; empty if only its text counts */
    struct rule *rules;
    size_t rule_count;
    bool only_changes;
};

/* How a pattern stands to a path. */
struct outcome {
    bool matches, matches_parent, may_match_below;
};

static bool is_any_depth(const char *part)
{
    return part[0] == '*' && part[1] == '*' && !part[strspn(part, "*")];
}

/* At the end, "**" stands for at least one name. */
static void split_pattern(struct strv *parts, const char *pattern)
{
    strv_split(parts, pattern, "/");
    if (parts->count && is_any_depth(parts->items[parts->count - 1])) {
        parts->items[parts->count - 1][1] = '\0';
        strv_add(parts, "**");
    }
}

static void skip_any_depth(const struct strv *parts, bool *reached)
{
    for (size_t i = 0; i < parts->count; i++)
        if (reached[i] && is_any_depth(parts->items[i]))
            reached[i + 1] = true;
}

/* reached[i] says that the first i parts match the names so far. Take one more name. */
static void step(const struct strv *parts, bool *reached, const char *name, int flags)
{
    reached[parts->count] = false;
    for (size_t i = parts->count; i--;) {
        bool fits = reached[i] && fnmatch(parts->items[i], name, flags) == 0;
        reached[i] = fits && is_any_depth(parts->items[i]);
        reached[i + 1] |= fits;
    }
    skip_any_depth(parts, reached);
}

/* All ways to match are followed at once, so that no pattern takes long. */
static struct outcome follow(const struct strv *parts, const char *path, int flags)
{
    bool *reached = xcalloc(parts->count + 1, sizeof *reached);
    char *names = xstrdup(path), *rest = names;
    struct outcome outcome = {};

    reached[0] = true;
    skip_any_depth(parts, reached);
    for (const char *name; (name = strsep(&rest, "/"));) {
        outcome.matches_parent |= outcome.matches;
        step(parts, reached, name, flags);
        outcome.matches = reached[parts->count];
    }
    for (size_t i = 0; i < parts->count; i++)
        outcome.may_match_below |= reached[i];
    free(names);
    free(reached);
    return outcome;
}

/* The length of the line without the spaces at its end, but for one that a backslash keeps. */
static size_t trimmed_length(const char *line)
{
    size_t length = 0;

    for (size_t i = 0; line[i]; i++) {
        bool is_escape = line[i] == '\\' && line[i + 1];
        if (is_escape)
            i++;
        if (is_escape || line[i] != ' ')
            length = i + 1;
    }
    return length;
}

static void add_rule(struct filter *filter, const char *line)
{
    struct rule rule = {.takes_back = line[0] == '!'};
    const char *start = rule.takes_back ? line + 1 : line;
    size_t length = trimmed_length(start);

    /* As in git, no path has two slashes in a row. */
    if (strstr(start, "//"))
        return;
    rule.only_folders = length && start[length - 1] == '/';
    if (rule.only_folders)
        length--;
    if (line[0] == '#' || !length)
        return;
    char *pattern = xstrndup(start, length);
    rule.is_anchored = strchr(pattern, '/');
    if (rule.is_anchored)
        split_pattern(&rule.parts, pattern);
    else
        strv_add(&rule.parts, pattern);
    *ARRAY_APPEND(filter->rules, filter->rule_count) = rule;
    free(pattern);
}

struct filter *filter_create(const json_t *description)
{
    struct strv lines = {};

    if (!json_is_object(description))
        return nullptr;
    struct filter *filter = xcalloc(1, sizeof *filter);
    filter->pattern = json_get_bytes(description, "match");
    filter->name = json_get_bytes(description, "name");
    filter->only_changes = json_get_flag(description, "only_changes");
    if (filter->pattern)
        split_pattern(&filter->parts, filter->pattern);
    json_strv_value(json_object_get(description, "exclude"), &lines);
    for (size_t i = 0; i < lines.count; i++)
        add_rule(filter, lines.items[i]);
    strv_clear(&lines);
    return filter;
}

void filter_destroy(struct filter *filter)
{
    if (!filter)
        return;
    for (size_t i = 0; i < filter->rule_count; i++)
        strv_clear(&filter->rules[i].parts);
    strv_clear(&filter->parts);
    free(filter->rules);
    free(filter->pattern);
    free(filter->name);
    free(filter);
}

void filter_prefer_name(struct filter *filter, const char *folder)
{
    struct stat status;

    if (!filter_pattern(filter))
        return;
    char *path = path_join(folder, filter->pattern);
    file_refresh(path);
    if (file_lstat_fresh(path, &status) == 0)
        strv_clear(&filter->parts);
    free(path);
}

const char *filter_pattern(const struct filter *filter)
{
    return filter ? filter->pattern : nullptr;
}

bool filter_wants_only_changes(const struct filter *filter)
{
    return filter && filter->only_changes;
}

static bool rule_matches(const struct filter *filter, const struct rule *rule, const char *path)
{
    if (!rule->is_anchored)
        return fnmatch(rule->parts.items[0], basename(path), 0) == 0;
    if (follow(&rule->parts, path, 0).matches)
        return true;
    if (!filter->name)
        return false;
    char *named = path_join(filter->name, path);
    bool matches = follow(&rule->parts, named, 0).matches;
    free(named);
    return matches;
}

/* The last rule that matches decides. */
static bool is_excluded(const struct filter *filter, const char *path, bool is_folder)
{
    for (size_t i = filter->rule_count; i--;) {
        const struct rule *rule = &filter->rules[i];
        if ((is_folder || !rule->only_folders) && rule_matches(filter, rule, path))
            return !rule->takes_back;
    }
    return false;
}

enum filter_verdict filter_judge(const struct filter *filter, const char *path, bool is_folder)
{
    if (filter && is_excluded(filter, path, is_folder))
        return FILTER_OUT;
    if (!filter_pattern(filter) || path_lies_within(path, filter->pattern))
        return FILTER_IN;
    struct outcome outcome = follow(&filter->parts, path, FNM_PERIOD);
    if (outcome.matches || outcome.matches_parent)
        return FILTER_IN;
    if (is_folder && (outcome.may_match_below || path_lies_within(filter->pattern, path)))
        return FILTER_SEARCH;
    return FILTER_OUT;
}

char *filter_key(const char *text, const json_t *description)
{
    char *printed = description ? json_print(description) : nullptr;
    char *key = xasprintf("%s\n%s", printed ? printed : "", text);

    free(printed);
    return key;
}
