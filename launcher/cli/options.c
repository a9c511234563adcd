#include "launcher/cli/options.h"

#include "common/util/memory.h"
#include "common/util/units.h"
#include "launcher/cli/describe.h"
#include "launcher/cli/describe_file.h"
#include "rsl/nearest.h"
#include "rsl/template.h"

#include <stdio.h>
#include <string.h>

static bool has_name(const struct option_row *row, const char *name, size_t length)
{
    for (const char *at = row->names; at && *(at += strspn(at, "-, ")); at += strcspn(at, ","))
        if (strcspn(at, ",") == length && strncmp(at, name, length) == 0)
            return true;
    return false;
}

static int refuse_unknown(const char *word, struct error *err)
{
    char *spelling = xstrndup(word, strcspn(word, "="));
    struct nearest nearest = {.wrong = spelling};
    struct strv names = {};

    for (const struct option_row *row = option_rows; row->help; row++)
        if (row->read)
            strv_split(&names, row->names, ", ");
    for (size_t i = 0; i < names.count; i++)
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
    const struct option_row *row = option_rows;

    while (row->help && !has_name(row, name, (size_t)(end - name)))
        row++;
    size_t letters = strcspn(name, "0123456789");
    if (!row->help && name[letters] && letters && strncmp(name, "np", letters) == 0)
        return error_set(err, "there is no option %.100s; put a space before the number", word);
    if (!row->help)
        return refuse_unknown(word, err);
    if (!row->read)
        return error_set(err, "%.*s is not supported: %s", (int)(end - word), word, row->help);
    if (!*end && row->values && row->values[0] == '[' && **next && ***next
        && !(**next)[strspn(**next, "0123456789")])
        return error_set(err, "%s: its number must follow an =; write %s=%.20s", word, word,
                         **next);
    *use = (struct use){.row = row, .value = *end ? end + 1 : nullptr};
    return take_values(use, next, err) < 0 ? error_prefix(err, "%.*s", (int)(end - word), word) : 0;
}

int options_read_one(struct command *command, char ***next, struct error *err)
{
    const char *word = **next;
    struct use use = {};

    if (options_step(next, &use, err) < 0 || !use.row)
        return -1;
    command->last_path = nullptr;
    use.command = command;
    use.target = (char *)command + use.row->offset;
    if (use.row->read(&use, err) < 0)
        return error_prefix(err, "%.*s", (int)strcspn(word, "="), word);
    return 0;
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
        if (options_read_one(command, next, err) < 0)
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

static int read_command(struct command *command, char **next, struct error *err)
{
    for (;; next++) {
        if (read_options(command, &next, err) < 0)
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
    int result = -1;

    *job = nullptr;
    if (read_defaults(&command.options, err) == 0
        && read_command(&command, argv + (argc > 0), err) == 0)
        result = act(&command, job, err);
    if (result == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        result = error_set(err, "cannot write to stdout: %m");
    *options = command.options;
    options->words = argv + (argc > 0);
    options_clear_command(&command);
    return result;
}
