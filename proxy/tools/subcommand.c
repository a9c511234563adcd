#include "proxy/tools/subcommand.h"

#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/units.h"

#include <stdio.h>
#include <string.h>

enum { EXIT_MISUSE = 2, HELP_COLUMN = 26 };

static void print_entry(const char *term, const char *help)
{
    printf("  %-*s %s\n", HELP_COLUMN, term, help);
}

static void print_command_help(const struct cli_program *program, const struct subcommand *command)
{
    const struct option_spec *option;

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

/* `command` may be nullptr. */
static void answer(const struct cli_program *program, const struct subcommand *command,
                   enum option_result request)
{
    if (request == OPTIONS_WANT_VERSION)
        printf("%s (%s) %s\n", program->name, PACKAGE_NAME, PACKAGE_VERSION);
    else if (command)
        print_command_help(program, command);
    else
        print_program_help(program);
}

static int check_complete(const struct cli_program *program, const struct subcommand *command,
                          const struct invocation *call, struct error *err)
{
    for (const struct option_spec *option = command->options; option->name; option++)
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

/* Returns 0; 1 if it answered a request for help; or -1. */
static int parse(const struct cli_program *program, const struct subcommand *command, char **argv,
                 struct invocation *call, struct error *err)
{
    enum option_result result = option_table_read(command->options, argv, call, err);

    if (result == OPTIONS_REFUSED)
        return -1;
    if (result == OPTIONS_READ)
        return check_complete(program, command, call, err);
    answer(program, command, result);
    return 1;
}

static int run_command(const struct cli_program *program, const struct subcommand *command,
                       char **argv)
{
    struct invocation call = {};
    struct error err;
    int parsed = parse(program, command, argv, &call, &err);
    int status = parsed == 0 ? command->run(&call, &err) : EXIT_SUCCESS;

    invocation_clear(&call);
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
    if (option_find_request(argv[1]) != OPTIONS_READ) {
        answer(program, nullptr, option_find_request(argv[1]));
        return EXIT_SUCCESS;
    }
    log_line("there is no command \"%s\"; see %s --help", argv[1], program->name);
    return EXIT_MISUSE;
}
