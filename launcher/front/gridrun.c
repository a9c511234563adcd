/* gridrun: run one MPI job across several sites. */
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/terminal.h"
#include "launcher/coordinator/report.h"
#include "launcher/front/front_end.h"
#include "launcher/front/prune.h"
#include "launcher/record/repeat_job.h"

#include <string.h>

/* Under mpiexec's names, gridrun takes hosts for nodes, as mpiexec does. */
static void copy_command(char **argv, struct strv *command)
{
    if (!*argv)
        return;
    strv_add(command, *argv);
    if (strcmp(basename(*argv), "mpiexec") == 0 || strcmp(basename(*argv), "mpirun") == 0)
        strv_add(command, "--nodes");
    strv_add_all(command, argv + 1);
}

int main(int, char **argv)
{
    static struct strv typed, words; /* the options point into the words */
    struct options options = {};
    struct job *job = nullptr;
    struct error err;

    process_fill_standard_fds();
    terminal_find();
    copy_command(argv, &typed);
    int parsed = repeat_job_expand(typed.count ? typed.items : argv, &words, &err) < 0
                     ? -1
                     : options_parse((int)words.count, words.items, &options, &job, &err);
    if (parsed == 0)
        return 0;
    int status = parsed < 0 ? -1 : front_run(&options, job, &err);
    if (status >= 0 && !job->dry_run)
        prune_records();
    job_destroy(job);
    if (status >= 0)
        return status;
    log_error(&err);
    if (options.report_path && report_write_refusal(options.report_path, err.text, &err) < 0)
        log_line("%s", err.text);
    return EXIT_GRIDRUN;
}
