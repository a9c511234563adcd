#include "launcher/cli/options.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "launcher/cli/describe.h"
#include "launcher/cli/describe_file.h"
#include "rsl/nearest.h"
#include "rsl/template.h"

#include <stdio.h>
#include <string.h>

static bool has_name(const char *names, const char *name, size_t length)
{
    for (const char *at = names; at && *(at += strspn(at, "-, ")); at += strcspn(at, ","))
        if (strcspn(at, ",") == length && strncmp(at, name, length) == 0)
            return true;
    return false;
}

static const struct option_row *find_in(const struct option_row *row, const char *name,
                                        size_t length)
{
    while (row->help && !has_name(row->names, name, length))
        row++;
    return row->help ? row : nullptr;
}

/* Set the row of `use`, if there is one, and the value that a synonym stands for. */
static void find_option(const char *name, size_t length, struct use *use)
{
    const struct option_synonym *synonym = option_synonyms;

    while (synonym->names && !has_name(synonym->names, name, length))
        synonym++;
    if (synonym->names) {
        name = synonym->meaning + strspn(synonym->meaning, "-");
        length = strlen(name);
        use->value = synonym->value;
    }
    use->row = find_in(option_rows, name, length);
    if (!use->row)
        use->row = find_in(foreign_rows, name, length);
}

/* A name of a letter or two is close to many that mean other things, so it gets no suggestion. */
static int refuse_unknown(const char *word, struct error *err)
{
    char *spelling = xstrndup(word, strcspn(word, "="));
    struct nearest nearest = {.wrong = spelling};
    struct strv names = {};

    for (const struct option_row *row = option_rows; row->help; row++)
        if (row->read)
            strv_split(&names, row->names, ", ");
    for (const struct option_row *row = foreign_rows; row->help; row++)
        if (row->read)
            strv_split(&names, row->names, ", ");
    for (const struct option_synonym *synonym = option_synonyms; synonym->names; synonym++)
        strv_split(&names, synonym->names, ", ");
    for (size_t i = 0; i < names.count && strlen(spelling + strspn(spelling, "-")) > 2; i++)
        nearest_offer(&nearest, names.items[i]);
    error_format(err, "there is no option %.100s", spelling);
    nearest_advise(&nearest, "see gridrun --help", err);
    strv_clear(&names);
    free(spelling);
    return -1;
}

/* Fill in the values of `use`, from after the option's "=" or from the words at `*next`. */
static int take_values(struct use *use, char ***next, struct error *err)
{
    const char *wanted = use->row->values;

    if (!wanted)
        return use->value ? error_set(err, "it takes no value; remove the =") : 0;
    if (wanted[0] == '[')
        return 0;
    if (!use->value && **next)
        use->value = *(*next)++;
    /* Hydra takes "NAME=VALUE" for "NAME VALUE" too. */
    bool wants_second = use->value && strchr(wanted, ' ') && !strchr(use->value, '=');
    if (wants_second && **next)
        use->second_value = *(*next)++;
    if (!use->value || !*use->value || (wants_second && !use->second_value))
        return error_set(err, "a value is missing; follow it with %s", wanted);
    return 0;
}

int options_step(char ***next, struct use *use, struct error *err)
{
    const char *word = *(*next)++, *name = word + (word[1] == '-' ? 2 : 1);
    const char *end = strchrnul(name, '=');

    *use = (struct use){};
    find_option(name, (size_t)(end - name), use);
    const struct option_row *row = use->row;
    size_t letters = strcspn(name, "0123456789");
    if (!row && name[letters] && letters && strncmp(name, "np", letters) == 0)
        return error_set(err, "there is no option %.100s; put a space before the number", word);
    if (!row)
        return refuse_unknown(word, err);
    if (!*end && row->values && row->values[0] == '[' && **next && ***next
        && !(**next)[strspn(**next, "0123456789")])
        return error_set(err, "%s: its number must follow an =; write %s=%.20s", word, word,
                         **next);
    snprintf(use->spelling, sizeof use->spelling, "%.*s", (int)(end - word), word);
    if (*end)
        use->value = end + 1;
    return take_values(use, next, err) < 0 ? error_prefix(err, "%s", use->spelling) : 0;
}

int options_read_one(struct command *command, char ***next, struct error *err)
{
    struct use use;

    if (options_step(next, &use, err) < 0)
        return -1;
    command->last_path = nullptr;
    use.command = command;
    use.target = (char *)command + use.row->offset;
    if (!use.row->read)
        error_format(err, "%s is not supported: %s", use.spelling, use.row->help);
    else if (use.row->read(&use, err) < 0)
        error_prefix(err, "%s", use.spelling);
    else
        return 0;
    return OPTION_REFUSED;
}

static bool only_prints(const struct command *command)
{
    return command->action == ACTION_HELP || command->action == ACTION_VERSION;
}

static int read_options(struct command *command, char ***next, struct error *err)
{
    while (**next && (**next)[0] == '-' && (**next)[1] && !only_prints(command)) {
        if (strcmp(**next, "--") == 0) {
            ++*next;
            break;
        }
        int result = options_read_one(command, next, err);
        char *earlier = command->refusals.text;
        if (result < 0)
            error_format(&command->refusals, "%s%s%s", earlier, *earlier ? "\n" : "", err->text);
        if (result == -1)
            return -1;
    }
    return 0;
}

static void end_segment(struct command *command)
{
    *ARRAY_APPEND(command->segments, command->segment_count) = command->current;
    command->current = (struct command_segment){};
}

/* Options may follow a job file, since it takes no arguments. */
static int read_after_job_file(struct command *command, char **next, struct error *err)
{
    if (read_options(command, &next, err) < 0)
        return -1;
    if (only_prints(command))
        return 0;
    if (*next || command->segment_count > 0)
        return error_set(
            err, "a job file describes the whole job; remove \"%.100s\", or put it in the file",
            *next ? *next : command->segments[0].program);
    end_segment(command);
    return 0;
}

/* Returns whether a ":" follows. */
static bool read_program(struct command *command, char ***next)
{
    command->current.program = *(*next)++;
    for (; **next && strcmp(**next, ":") != 0; ++*next)
        strv_take(&command->current.subjob.arguments, template_quote(**next));
    end_segment(command);
    return **next != nullptr;
}

/* Each line of the file is a segment. Returns its words, which last as long as the process. */
static char **read_segments_file(const char *path, struct error *err)
{
    static struct strv words;
    char *text = file_read_text(path, SOURCE_MAX_BYTES, err), *rest = text;

    if (!text)
        return nullptr;
    strv_clear(&words);
    for (char *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        if (!*line || *line == '#')
            continue;
        if (words.count)
            strv_add(&words, ":");
        strv_split(&words, line, " \t");
    }
    free(text);
    if (!words.count)
        error_format(err, "%s names no program; write a line such as: -n 4 ./app", path);
    return words.items;
}

/* Read a segment's options. With -configfile, go on in that file. */
static int read_leading_options(struct command *command, char ***next, struct error *err)
{
    const char *earlier = command->segments_file;

    if (read_options(command, next, err) < 0)
        return -1;
    const char *path = command->segments_file;
    if (path == earlier || only_prints(command))
        return 0;
    if (**next || command->segment_count)
        return error_set(err, "-configfile names every program; put the others in %s too", path);
    if (!(*next = read_segments_file(path, err)) || read_options(command, next, err) < 0)
        return -1;
    return command->segments_file == path
               ? 0
               : error_set(err, "%s cannot name another such file", path);
}

static int read_command(struct command *command, char **next, struct error *err)
{
    for (;; next++) {
        if (read_leading_options(command, &next, err) < 0)
            return -1;
        if (only_prints(command))
            return 0;
        if (!command->job_file && *next
            && (command->action == ACTION_PARSE_TREE || describe_is_job_file(*next))) {
            if (command->current.subjob.count)
                return error_set(err,
                                 "-n goes with a program, and %.100s is a job file; give its ranks "
                                 "with (count=N)",
                                 *next);
            command->job_file = *next++;
        }
        if (command->job_file)
            return read_after_job_file(command, next, err);
        if (!*next || !**next || strcmp(*next, ":") == 0)
            return error_set(err, "%s; see gridrun --help",
                             command->segment_count
                                 ? "a program must follow each \":\""
                                 : "name a job file, or a program as in: gridrun -n 4 ./app");
        if (options_check_expansion(command->last_path, *next, err) < 0)
            return -1;
        command->last_path = nullptr;
        if (!read_program(command, &next))
            return 0;
    }
}

static void segment_clear(struct command_segment *segment)
{
    subjob_clear(&segment->subjob);
    machines_clear(&segment->hosts);
}

void options_clear_command(struct command *command)
{
    for (size_t i = 0; i < command->segment_count; i++)
        segment_clear(&command->segments[i]);
    free(command->segments);
    segment_clear(&command->current);
    subjob_clear(&command->shared);
    free(command->long_run.signal);
    batch_job_clear(&command->batch);
    strv_clear(&command->notes);
}

static int read_defaults(struct options *options, struct error *err)
{
    const char *timeout = getenv("MPIEXEC_TIMEOUT");

    *options = (struct options){.connect_timeout = 10, .start_timeout = 600, .lease = 300};
    /* To Hydra, a negative time is no limit. */
    if (timeout && !strchr("-", *timeout) && duration_parse(timeout, &options->timeout, err) < 0)
        return error_prefix(err, "MPIEXEC_TIMEOUT");
    return 0;
}

static int act(struct command *command, struct job **job, struct error *err)
{
    if (command->again && !only_prints(command))
        return error_set(err, "--again runs the program that the job ran; give it only options");
    switch (command->action) {
    case ACTION_HELP:
        options_print_help();
        return 0;
    case ACTION_VERSION:
        puts(PACKAGE_STRING);
        return 0;
    case ACTION_PARSE_TREE:
        if (!command->job_file)
            return error_set(err, "--parse-tree reads an RSL file; name one");
        return describe_print_tree(command->job_file, err);
    case ACTION_DUMP_RSL:
        return describe_print_rsl(command, err);
    default:
        return (*job = describe_job(command, err)) ? 1 : -1;
    }
}

int options_parse(int argc, char **argv, struct options *options, struct job **job,
                  struct error *err)
{
    struct command command = {.local_sites = 1};
    int result = read_defaults(&command.options, err) < 0
                     ? -1
                     : read_command(&command, argv + (argc > 0), err);

    *job = nullptr;
    if (command.refusals.text[0])
        result = error_set(err, "%s", command.refusals.text);
    if (result == 0)
        result = act(&command, job, err);
    if (result == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        result = error_set(err, "cannot write to stdout: %m");
    *options = command.options;
    options->words = argv + (argc > 0);
    options_clear_command(&command);
    return result;
}
