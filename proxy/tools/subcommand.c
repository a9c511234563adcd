#include "proxy/tools/subcommand.h"

#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/units.h"

#include <stdio.h>
#include <string.h>

enum { EXIT_MISUSE = 2, HELP_COLUMN = 26 };

const char *option_value(const struct invocation *call, const char *name)
{
    for (size_t i = call->names.count; i-- > 0;)
        if (strcmp(call->names.items[i], name) == 0)
            return call->values.items[i];
    return NULL;
}

void option_values(const struct invocation *call, const char *name, struct strv *values)
{
    for (size_t i = 0; i < call->names.count; i++)
        if (strcmp(call->names.items[i], name) == 0)
            strv_add(values, call->values.items[i]);
}

int option_number(const struct invocation *call, const char *name, long min, long max, long *number,
                  struct error *err)
{
    const char *text = option_value(call, name);

    if (text && number_parse(text, min, max, number, err) < 0)
        return error_prefix(err, "option %s", name);
    return 0;
}

static void print_entry(const char *term, const char *help)
{
    printf("  %-*s %s\n", HELP_COLUMN, term, help);
}

static void print_command_help(const struct cli_program *program, const struct subcommand *command)
{
    const struct subcommand_option *option;

    printf("Usage: %s %s", program->name, command->name);
    for (option = command->options; option->name; option++)
        if (option->required)
            printf(" %s%s %s", program->dashes, option->name, option->value);
    printf(" [options]%s%s\n%s\n", *command->operands ? " " : "", command->operands,
           command->summary);
    for (option = command->options; option->name; option++) {
        char *term =
            xasprintf("%s%s%s%s %s", program->dashes, option->name, option->alias ? ", -" : "",
                      option->alias ? option->alias : "", option->value ? option->value : "");
        if (option->help)
            print_entry(term, option->help);
        free(term);
    }
}

static void print_program_help(const struct cli_program *program)
{
    printf("Usage: %s COMMAND [options]\n%s\n", program->name, program->summary);
    for (const struct subcommand *const *command = program->commands; *command; command++) {
        putchar('\n');
        print_command_help(program, *command);
    }
    printf("\nOptions take one dash or two. Every command takes --help and --version.\n");
}

/* An option's name, or NULL for an operand. */
static const char *without_dashes(const char *argument)
{
    if (argument[0] != '-' || !argument[1])
        return NULL;
    return argument + (argument[1] == '-' ? 2 : 1);
}

/* Print what a request for help or for the version asks for. `command` may be NULL. */
static bool answer(const struct cli_program *program, const struct subcommand *command,
                   const char *name)
{
    if (strcmp(name, "version") == 0)
        printf("%s (%s) %s\n", program->name, PACKAGE_NAME, PACKAGE_VERSION);
    else if (strcmp(name, "help") != 0 && strcmp(name, "usage") != 0 && strcmp(name, "h") != 0)
        return false;
    else if (command)
        print_command_help(program, command);
    else
        print_program_help(program);
    return true;
}

static bool spells(const char *given, const char *name)
{
    size_t length = strcspn(given, "=");

    return name && strlen(name) == length && strncmp(given, name, length) == 0;
}

static const struct subcommand_option *find_option(const struct subcommand *command,
                                                   const char *given)
{
    for (const struct subcommand_option *option = command->options; option->name; option++)
        if (spells(given, option->name) || spells(given, option->alias))
            return option;
    return NULL;
}

/* Record the option at `*argv`, moving on to its value if that is the next argument. */
static int take_option(const struct subcommand_option *option, char ***argv,
                       struct invocation *call, struct error *err)
{
    const char *given = **argv, *equals = strchr(given, '='), *value = "";

    if (!option)
        return error_set(err, "there is no option %s", given);
    if (equals && !option->value)
        return error_set(err, "%.*s takes no value", (int)(equals - given), given);
    if (option->value)
        value = equals ? equals + 1 : *++*argv;
    if (option->value && (!value || !*value))
        return error_set(err, "%s needs a value, %s", given, option->value);
    strv_add(&call->names, option->name);
    strv_add(&call->values, value);
    return 0;
}

static int check_complete(const struct cli_program *program, const struct subcommand *command,
                          const struct invocation *call, struct error *err)
{
    for (const struct subcommand_option *option = command->options; option->name; option++)
        if (option->required && !option_value(call, option->name))
            return error_set(err, "%s%s %s is missing", program->dashes, option->name,
                             option->value);
    if (call->operand_count > command->max_operands)
        return error_set(err, "\"%s\" is one argument too many; quote any that holds spaces",
                         call->operands[command->max_operands]);
    for (int i = 0; i < command->min_operands; i++)
        if (i >= call->operand_count || !*call->operands[i])
            return error_set(err, "%s needs %s", command->name, command->operands);
    return 0;
}

/* Returns 0; 1 if it answered a request for help; or -1. Gathers the operands at the front. */
static int parse(const struct cli_program *program, const struct subcommand *command, char **argv,
                 struct invocation *call, struct error *err)
{
    bool options_ended = false;

    for (call->operands = argv; *argv; argv++) {
        const char *name = options_ended ? NULL : without_dashes(*argv);
        const struct subcommand_option *option = name ? find_option(command, name) : NULL;
        if (!name)
            call->operands[call->operand_count++] = *argv;
        else if (!*name)
            options_ended = true;
        else if (!option && answer(program, command, name))
            return 1;
        else if (take_option(option, &argv, call, err) < 0)
            return -1;
    }
    return check_complete(program, command, call, err);
}

static int run_command(const struct cli_program *program, const struct subcommand *command,
                       char **argv)
{
    struct invocation call = {0};
    struct error err;
    int parsed = parse(program, command, argv, &call, &err);
    int status = parsed == 0 ? command->run(&call, &err) : EXIT_SUCCESS;

    strv_clear(&call.names);
    strv_clear(&call.values);
    if (parsed < 0) {
        log_line("%s; see %s %s --help", err.text, program->name, command->name);
        return EXIT_MISUSE;
    }
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = error_set(&err, "cannot write the output: %m");
    if (status < 0)
        log_line("%s", err.text);
    return status < 0 ? EXIT_FAILURE : status;
}

int program_run(const struct cli_program *program, int argc, char **argv)
{
    if (argc < 2) {
        log_line("a command is missing; see %s --help", program->name);
        return EXIT_MISUSE;
    }
    for (const struct subcommand *const *command = program->commands; *command; command++)
        if (strcmp(argv[1], (*command)->name) == 0)
            return run_command(program, *command, argv + 2);
    const char *name = without_dashes(argv[1]);
    if (answer(program, NULL, name ? name : argv[1]))
        return EXIT_SUCCESS;
    log_line("there is no command \"%s\"; see %s --help", argv[1], program->name);
    return EXIT_MISUSE;
}
