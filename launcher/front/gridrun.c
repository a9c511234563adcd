/* gridrun: run one MPI job across several sites. */
#include "common/util/log.h"
#include "common/util/process.h"
#include "common/util/terminal.h"
#include "launcher/coordinator/report.h"
#include "launcher/front/front_end.h"

int main(int argc, char **argv)
{
    struct options options = {0};
    struct job *job = NULL;
    struct error err;

    process_fill_standard_fds();
    terminal_find();
    int parsed = options_parse(argc, argv, &options, &job, &err);
    if (parsed == 0)
        return 0;
    int status = parsed < 0 ? -1 : front_run(&options, job, &err);
    job_destroy(job);
    if (status >= 0)
        return status;
    log_error(&err);
    if (options.report_path && report_write_refusal(options.report_path, err.text, &err) < 0)
        log_line("%s", err.text);
    return EXIT_GRIDRUN;
}
