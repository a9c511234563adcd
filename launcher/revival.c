#include "launcher/revival.h"

#include "common/json.h"
#include "common/memory.h"
#include "common/process.h"
#include "launcher/coordinator.h"

#include <fcntl.h>
#include <unistd.h>

static _Noreturn void take_up(struct job_record *record, const struct saved_job *saved)
{
    enum { LOCK_FD = 3 };
    const int fds[] = {PROCESS_NULL, PROCESS_NULL, PROCESS_NULL, record->lock};
    int no_input[2];

    setsid();
    process_keep_fds(fds, COUNT_OF(fds), true);
    record->lock = LOCK_FD;
    if (pipe2(no_input, O_CLOEXEC) < 0)
        _exit(EXIT_GRIDRUN);
    close(no_input[1]);
    coordinator_resume(record, saved, no_input[0]);
    _exit(0);
}

int revival_start(struct job_record *record, struct error *err)
{
    struct saved_job *saved = NULL;
    int result = 0;

    if (job_record_claim(record)) {
        /* Its last coordinator may have finished since the caller looked. */
        json_t *status = job_record_read(record, JOB_RECORD_STATUS, err);
        if (!json_get_string(status, "ended"))
            result = (saved = saved_job_read(record, err)) ? 1 : -1;
        json_decref(status);
    }
    pid_t pid = saved ? fork() : 1;
    if (pid == 0)
        take_up(record, saved);
    if (pid < 0)
        result = error_set(err, "cannot start a coordinator for the job: %m");
    saved_job_destroy(saved);
    job_record_leave_claim(record);
    return result;
}
