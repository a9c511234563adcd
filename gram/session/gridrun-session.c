/* gridrun-session: all of the agent that runs under a user's account. It takes one of
 *
 *   --session                           see gram/session_protocol.h
 *   --stdio [CONFIG]                    see gram/session/stdio_login.h
 *   --tidy FOLDER KEEP KEEP-UNFETCHED   see gram/spool/spool_gc.h */
#include "common/util/log.h"
#include "common/util/process.h"
#include "gram/session/session.h"
#include "gram/spool/spool_gc.h"
#include "protocol/event.h"

#include <string.h>

static int run_spool_gc(int count, char **operands)
{
    struct error err;
    double keep, keep_unfetched;

    if (count != 3 || duration_parse(operands[1], &keep, &err) < 0
        || duration_parse(operands[2], &keep_unfetched, &err) < 0)
        return EXIT_GRIDRUN;
    spool_gc_run(operands[0], keep, keep_unfetched);
    return 0;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";

    process_set_name("gridagent");
    process_fill_standard_fds();
    if (strcmp(mode, "--session") == 0)
        return session_run();
    if (strcmp(mode, "--stdio") == 0)
        return session_run_stdio(argv[2]);
    if (strcmp(mode, "--tidy") == 0)
        return run_spool_gc(argc - 2, argv + 2);
    log_line("this program is started by gridagent, not by hand");
    return EXIT_GRIDRUN;
}
