#include "launcher/coordinator/recover.h"

#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "launcher/coordinator/coordinator.h"

#include <unistd.h>

[[noreturn]] static void take_up(struct job_record *record, const struct saved_job *saved)
{
    const int fds[] = {PROCESS_NULL, PROCESS_NULL, PROCESS_NULL};

    setsid();
    subprocess_keep_fds(fds, COUNT_OF(fds), true);
    job_record_keep_claim(record);
    coordinator_resume(record, saved);
    _exit(0);
}

/* The job's last coordinator may have finished since the caller looked. */
static bool needs_coordinator(const struct job_record *record)
{
    struct error ignored;
    json_t *status = job_record_read_status(record, &ignored);
    bool is_needed = !job_record_status_is_final(status);

    json_decref(status);
    return is_needed;
}

static int fork_coordinator(struct job_record *record, const struct saved_job *saved,
                            struct error *err)
{
    pid_t pid = fork();

    if (pid < 0)
        return error_set(err, "cannot start a coordinator for the job: %m");
    job_record_pass_claim(record, pid);
    if (pid == 0)
        take_up(record, saved);
    return 1;
}

int recover_job(struct job_record *record, struct error *err)
{
    struct saved_job *saved = saved_job_read(record, err);
    int result = saved ? job_record_claim(record, err) : -1;

    if (result > 0)
        result = needs_coordinator(record) ? fork_coordinator(record, saved, err) : 0;
    job_record_leave_claim(record);
    saved_job_destroy(saved);
    return result;
}
