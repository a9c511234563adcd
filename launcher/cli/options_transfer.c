/* --in and --out. */
#include "common/util/memory.h"
#include "launcher/cli/options_command.h"
#include "rsl/location.h"

#include <string.h>
#include <unistd.h>

/* PATH[=DEST], with DEST filled in. */
struct ends {
    char *path, *destination;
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

/* Split PATH[=DEST]. Without DEST, a path below the current folder keeps its whole name, and any
 * other keeps its last part. A DEST that ends in a slash gets that last part appended. `equals`
 * points into `text`, or is NULL if there is no DEST. `patterned` says that % is special in
 * DEST. */
static int split_ends(const char *text, const char *equals, bool patterned, struct ends *ends,
                      struct error *err)
{
    const char *given = equals ? equals + 1 : NULL;
    size_t length = equals ? (size_t)(equals - text) : strlen(text);

    while (length > 1 && text[length - 1] == '/')
        length--;
    *ends = (struct ends){.path = xstrndup(text, length), .destination_given = given != NULL};
    if (length == 0 || (given && !*given))
        return error_set(err, "\"%s\" lacks a path; write PATH or PATH=DEST", text);
    if (location_is_url(ends->path) || (given && location_is_url(given)))
        return error_set(
            err, "it takes paths; for a URL, use file_stage_in or file_stage_out in an RSL file");
    if (given && given[strlen(given) - 1] != '/') {
        ends->destination = xstrdup(given);
        return 0;
    }
    const char *name = given || leaves_folder(ends->path) ? basename(ends->path) : ends->path;
    if (!*name || strcmp(name, "..") == 0)
        return error_set(err, "\"%s\" has no name of its own; give it one, as PATH=DEST",
                         ends->path);
    char *escaped = patterned && given ? double_percents(name) : xstrdup(name);
    ends->destination = xasprintf("%s%s", given ? given : "", escaped);
    free(escaped);
    return 0;
}

/* Find the "=" of PATH=DEST. It is part of a name if the whole text is a file and PATH is not. */
static const char *find_input_separator(const char *text)
{
    const char *equals = strrchr(text, '=');
    char *path = equals ? xstrndup(text, (size_t)(equals - text)) : NULL;
    bool is_name = path && access(path, F_OK) < 0 && access(text, F_OK) == 0;

    free(path);
    return is_name ? NULL : equals;
}

int option_read_input(const struct use *use, struct error *err)
{
    struct subjob *subjob = use->target;
    struct ends ends;
    int result = split_ends(use->value, find_input_separator(use->value), false, &ends, err);

    if (result == 0) {
        struct transfer *input = ARRAY_APPEND(subjob->inputs, subjob->input_count);
        input->near = location_quote_site_path(ends.destination);
        result = location_on_submit_host(ends.path, &input->far, err);
    }
    free(ends.path);
    free(ends.destination);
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

/* Refuse patterns early, or the job would run to its end before the name matched nothing. */
static int check_output_name(const char *path, struct error *err)
{
    if (strpbrk(path, "*?"))
        return error_set(err,
                         "\"%s\" is a pattern, and none is expanded; give --out for each file, or "
                         "have the job write them into a folder and name that",
                         path);
    if (strstr(path, "%s") || strstr(path, "%j"))
        return error_set(
            err, "%%s and %%j stand for the site and the job only after the =; write NAME=%s",
            path);
    return 0;
}

int option_read_output(const struct use *use, struct error *err)
{
    struct subjob *subjob = use->target;
    struct ends ends;
    int result = split_ends(use->value, strrchr(use->value, '='), true, &ends, err);

    if (result == 0)
        result = check_output_name(ends.path, err);
    if (result == 0) {
        struct transfer *output = ARRAY_APPEND(subjob->outputs, subjob->output_count);
        output->near = location_quote_site_path(ends.path);
        result = set_output_target(output, &ends, err);
    }
    free(ends.path);
    free(ends.destination);
    return result;
}
