/* gridcheck: test sites layer by layer, and name the layer at fault. */
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/terminal.h"
#include "launcher/check/layer_probes.h"
#include "launcher/check/reach.h"
#include "launcher/check/tester_runs.h"
#include "launcher/check/trial.h"

#include <stdio.h>
#include <stdlib.h>

/* Returns 0, or -1 with `err` set. */
static int walk_up(struct check *check, struct error *err)
{
    const struct options *options = &check->command->options;

    for (size_t i = 0; !options->local && i < check->site_count; i++)
        reach_check(check, &check->sites[i]);
    if (!(check->trials = trials_create(options, err)))
        return -1;
    for (size_t i = 0; i < check->site_count; i++) {
        if (!check->sites[i].has_failed)
            layer_probes_check_site(check, &check->sites[i]);
        check_record_site(check, &check->sites[i]);
    }
    layer_probes_check_pairs(check);
    return tester_runs_check(check, err);
}

/* Returns the exit status, or -1 with `err` set. */
static int conclude(struct check *check, struct error *err)
{
    int interruption = trials_interruption(check->trials);

    /* Clean up before printing, since a closed pipe would kill this process. */
    trials_destroy(check->trials);
    check->trials = nullptr;
    if (interruption)
        return EXIT_BY_SIGNAL + interruption;
    if (check->command->json)
        findings_print_json(&check->findings);
    else
        findings_print_table(&check->findings);
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_set(err, "cannot write to stdout: %m");
    return findings_fault(&check->findings) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int, char **argv)
{
    struct check_command command;
    struct check *check = nullptr;
    struct error err;

    process_fill_standard_fds();
    terminal_find();
    int status = check_command_parse(argv, &command, &err);
    if (status > 0) {
        check = check_create(&command, &err);
        status = check && walk_up(check, &err) == 0 ? conclude(check, &err) : -1;
    }
    check_destroy(check);
    check_command_clear(&command);
    if (status >= 0)
        return status;
    log_error(&err);
    return EXIT_GRIDRUN;
}
