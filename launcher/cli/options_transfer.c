/* --in, --out, --checkpoint and --sync. */
#include "common/util/memory.h"
#include "launcher/cli/options_command.h"
#include "rsl/location.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* PATH[=DEST], with DEST filled in. For a pattern, both are folders. */
struct ends {
    char *path, *destination, *match;
    bool destination_given;
};

static bool leaves_folder(const char *path)
{
    char *padded = xasprintf("/%s/", path);
    bool leaves = path[0] == '/' || location_starts_at_home(path) || strstr(padded, "/../");

    free(padded);
    return leaves;
}

static char *double_percents(const char *text)
{
    char *doubled = xcalloc(2 * strlen(text) + 1, 1), *to = doubled;

    for (; *text; text++) {
        if (*text == '%')
            *to++ = '%';
        *to++ = *text;
    }
    return doubled;
}

static void ends_clear(struct ends *ends)
{
    free(ends->path);
    free(ends->destination);
    free(ends->match);
}

/* What matches keeps its path below the pattern's fixed start, and that start is a folder like any
 * other, except that its last part is not kept. */
static int split_pattern(struct ends *ends, const char *given, struct error *err)
{
    char *folder = nullptr;

    ends->match = location_split_match(ends->path, &folder);
    replace_text(&ends->path, folder);
    if (given)
        ends->destination = xstrdup(given);
    else
        ends->destination = xstrdup(leaves_folder(ends->path) ? "." : ends->path);
    return location_check_match(ends->match, err);
}

/* An input that has the very name wins. An output is not there to ask, so with a DEST that may be a
 * file's name, brackets alone make no pattern. */
static bool is_pattern(const char *path, const char *given, bool is_output)
{
    struct location location = {};
    struct error ignored;
    struct stat status;

    if (!strpbrk(path, "*?["))
        return false;
    if (is_output)
        return strpbrk(path, "*?") || !given || given[strlen(given) - 1] == '/';
    bool exists = location_on_submit_host(path, &location, &ignored) == 0
                  && lstat(location.path, &status) == 0;
    free(location.path);
    return !exists;
}

/* Split PATH[=DEST]. Without DEST, a path below the current folder keeps its whole name, and any
 * other keeps its last part. A DEST that ends in a slash gets that last part appended. `equals`
 * points into `text`, or is nullptr if there is no DEST. In the DEST of an output, % is special. */
static int split_ends(const char *text, const char *equals, bool is_output, struct ends *ends,
                      struct error *err)
{
    const char *given = equals ? equals + 1 : nullptr;
    size_t length = equals ? (size_t)(equals - text) : strlen(text);

    while (length > 1 && text[length - 1] == '/')
        length--;
    *ends = (struct ends){.path = xstrndup(text, length), .destination_given = given != nullptr};
    if (length == 0 || (given && !*given))
        return error_set(err, "\"%s\" lacks a path; write PATH or PATH=DEST", text);
    if (location_is_url(ends->path) || (given && location_is_url(given)))
        return error_set(
            err, "it takes paths; for a URL, use file_stage_in or file_stage_out in an RSL file");
    if (is_pattern(ends->path, given, is_output))
        return split_pattern(ends, given, err);
    if (given && given[strlen(given) - 1] != '/') {
        ends->destination = xstrdup(given);
        return 0;
    }
    const char *name = given || leaves_folder(ends->path) ? basename(ends->path) : ends->path;
    if (!*name || strcmp(name, "..") == 0)
        return error_set(err, "\"%s\" has no name of its own; give it one, as PATH=DEST",
                         ends->path);
    char *escaped = is_output && given ? double_percents(name) : xstrdup(name);
    ends->destination = xasprintf("%s%s", given ? given : "", escaped);
    free(escaped);
    return 0;
}

/* Find the "=" of PATH=DEST. It is part of a name if the whole text is a file and PATH is not. */
static const char *find_input_separator(const char *text)
{
    const char *equals = strrchr(text, '=');
    char *path = equals ? xstrndup(text, (size_t)(equals - text)) : nullptr;
    bool is_name = path && access(path, F_OK) < 0 && access(text, F_OK) == 0;

    free(path);
    return is_name ? nullptr : equals;
}

int option_read_input(const struct use *use, struct error *err)
{
    struct subjob *subjob = use->target;
    struct ends ends;
    int result = split_ends(use->value, find_input_separator(use->value), false, &ends, err);

    if (result == 0) {
        struct transfer *input = ARRAY_APPEND(subjob->inputs, subjob->input_count);
        input->near = location_quote_site_path(ends.destination);
        input->match = xstrdup(ends.match);
        result = location_on_submit_host(ends.path, &input->far, err);
    }
    use->command->last_path = use->value;
    ends_clear(&ends);
    return result;
}

int option_read_checkpoint(const struct use *use, struct error *err)
{
    struct subjob *subjob = use->target;
    struct ends ends;
    int result = split_ends(use->value, nullptr, false, &ends, err);

    if (result == 0 && leaves_folder(ends.path))
        result = error_set(err,
                           "%s is not below the current folder; name the path at which the program "
                           "saves, from its working directory",
                           ends.path);
    if (result == 0) {
        struct transfer *checkpoint = ARRAY_APPEND(subjob->checkpoints, subjob->checkpoint_count);
        checkpoint->near = location_quote_site_path(ends.path);
        checkpoint->match = xstrdup(ends.match);
        result = location_on_submit_host(ends.path, &checkpoint->far, err);
    }
    use->command->last_path = use->value;
    ends_clear(&ends);
    return result;
}

static int set_output_target(struct transfer *output, const struct ends *ends, struct error *err)
{
    if (!ends->destination_given || !strchr(ends->destination, '%'))
        return location_on_submit_host(ends->destination, &output->far, err);
    if (location_check_pattern(ends->destination, err) < 0
        || location_on_submit_host(ends->destination, &output->far, err) < 0)
        return -1;
    /* A percent sign in the current folder's name is no pattern. */
    char *path = output->far.path;
    const char *own = strchr(ends->destination, '%');
    path[strlen(path) - strlen(own)] = '\0';
    char *folder = double_percents(path);
    output->far.path = xasprintf("%s%s", folder, own);
    output->patterned = true;
    free(folder);
    free(path);
    return 0;
}

/* The target of a pattern is always of the kind in which % is special. */
static void set_output_match(struct transfer *output, const char *match)
{
    output->match = xstrdup(match);
    if (!output->patterned)
        replace_text(&output->far.path, double_percents(output->far.path));
    output->patterned = true;
}

static int check_output_name(const char *path, struct error *err)
{
    if (strstr(path, "%s") || strstr(path, "%j"))
        return error_set(err,
                         "%%s and %%j stand for the site and the job only after the =; write "
                         "NAME=%s, or %s=./ if that is the very name",
                         path, path);
    return 0;
}

int option_read_output(const struct use *use, struct error *err)
{
    struct subjob *subjob = use->target;
    struct ends ends;
    int result = split_ends(use->value, strrchr(use->value, '='), true, &ends, err);

    if (result == 0 && !ends.destination_given)
        result = check_output_name(use->value, err);
    if (result == 0) {
        struct transfer *output = ARRAY_APPEND(subjob->outputs, subjob->output_count);
        output->near = location_quote_site_path(ends.path);
        result = set_output_target(output, &ends, err);
        if (result == 0 && ends.match)
            set_output_match(output, ends.match);
    }
    use->command->last_path = use->value;
    ends_clear(&ends);
    return result;
}

int option_read_sync(const struct use *use, struct error *err)
{
    struct location *folder = use->target;

    return folder->path ? 0 : location_on_submit_host(".", folder, err);
}

/* In gitignore's syntax a leading "#" would make a comment, and "./" match nothing. */
int option_read_exclude(const struct use *use, struct error *)
{
    const char *pattern = strncmp(use->value, "./", 2) == 0 ? use->value + 1 : use->value;

    strv_take(use->target, xasprintf("%s%s", pattern[0] == '#' ? "\\" : "", pattern));
    return 0;
}

int options_check_expansion(const char *path, const char *word, struct error *err)
{
    const char *suffix = path ? strrchr(path, '.') : nullptr, *other = strrchr(word, '.');
    struct stat status;

    if (!suffix || !other || strcmp(suffix, other) != 0 || stat(word, &status) < 0
        || !S_ISREG(status.st_mode) || access(word, X_OK) == 0)
        return 0;
    return error_set(err,
                     "%.200s is not a program; if the shell expanded a pattern, put that in "
                     "quotes, as in '*%.20s'",
                     word, suffix);
}
