/* gridcancel: end jobs at every site. It leaves the request in each job's record, where the job's
 * coordinator finds it, so the request holds until every site has been reached. */
#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "launcher/record/job_lookup.h"
#include "launcher/tools/follow_job.h"
#include "launcher/tools/tool.h"

static const char usage[] =
    "usage: gridcancel [--signal SIG] [--grace TIME] JOB...\n"
    "       gridcancel [--signal SIG] [--grace TIME] --all\n"
    "End these jobs at every site, even one that can be reached only later.\n"
    "\n"
    "  --all         every job of yours that has not ended\n"
    "  --signal SIG  what the ranks get first (TERM)\n"
    "  --grace TIME  how long they then have before SIGKILL (1s; with --signal, 30s)\n"
    "  --help        print this and exit\n"
    "  --version     print the version and exit\n";

static const double WAIT_SECONDS = 1.2, CHECKPOINT_SECONDS = 30;

static json_t *read_manner(const struct invocation *call)
{
    const char *name = option_value(call, "signal"), *time = option_value(call, "grace");
    double grace = -1;
    struct error err;
    const char *signal = name ? process_read_signal(name, &err) : nullptr;

    if (name && !signal)
        tool_refuse("%s", err.text);
    if (time && duration_parse(time, &grace, &err) < 0)
        tool_refuse("--grace: %s", err.text);
    struct cancel_request request = {signal, grace};
    if (signal || grace >= 0)
        request = (struct cancel_request){signal ? signal : "TERM",
                                          grace < 0 ? CHECKPOINT_SECONDS : grace};
    return ENCODE(cancel_request, &request);
}

static int ask_to_cancel(struct watch *watch, const char *id, const json_t *manner,
                         struct error *err)
{
    if (watch_open(watch, id, err) < 0)
        return -1;
    if (job_record_status_is_final(watch->status))
        return 0;
    return job_record_request_cancel(watch->record, manner, err);
}

static void choose_jobs(const struct invocation *call, struct strv *words)
{
    bool wants_all = option_value(call, "all");

    if (wants_all == (call->operand_count > 0))
        tool_refuse(wants_all ? "give either --all or jobs"
                              : "name the jobs to cancel, or give --all");
    strv_add_all(words, call->operands);
    json_t *all = wants_all ? job_lookup_all() : nullptr;
    for (size_t i = 0; i < json_array_size(all); i++)
        if (!json_get_string(json_array_get(all, i), "ended"))
            strv_add(words, json_get_string(json_array_get(all, i), "job"));
    json_decref(all);
}

int main(int, char **argv)
{
    const double return_by = time_monotonic() + WAIT_SECONDS;
    static const struct option_spec known[] = {{.name = "all"},
                                               {.name = "signal", .value = "NAME"},
                                               {.name = "grace", .value = "TIME"},
                                               {}};
    const struct invocation *call = tool_begin(argv, known, usage);
    json_t *manner = read_manner(call);
    struct strv jobs = {};
    struct error err;
    size_t count = 0;
    int status = 0;

    choose_jobs(call, &jobs);
    struct watch *watches = xcalloc(jobs.count, sizeof *watches);
    /* The time tells this request apart from an earlier one. */
    json_object_set_new(manner, "requested", json_real(time_now()));
    for (size_t i = 0; i < jobs.count; i++) {
        if (ask_to_cancel(&watches[count], jobs.items[i], manner, &err) == 0) {
            count++;
            continue;
        }
        status = tool_fail(&err);
        watch_clear(&watches[count]);
    }
    watch_settle(watches, count, true, return_by - time_monotonic());
    for (size_t i = 0; i < count; i++) {
        const char *trouble = json_get_string(watches[i].status, "trouble");
        if (watch_has_ended(&watches[i]))
            watch_warn(&watches[i]);
        else if (trouble)
            log_line("job %s will be cancelled as soon as it can be reached: %s",
                     watches[i].record->id, trouble);
        watch_clear(&watches[i]);
    }
    free(watches);
    strv_clear(&jobs);
    json_decref(manner);
    return status;
}
