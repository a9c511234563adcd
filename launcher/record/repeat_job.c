#include "launcher/record/repeat_job.h"

#include "common/util/file.h"
#include "common/util/log.h"
#include "launcher/record/job_lookup.h"
#include "launcher/record/saved_job.h"

#include <stdlib.h>
#include <unistd.h>

static int enter_folder(const char *id, const struct job_json *stored, struct error *err)
{
    if (!stored->command.count || !stored->folder)
        return error_set(err, "the record of job %s does not hold its command; type it again", id);
    if (file_is_same(".", stored->folder))
        return 0;
    if (chdir(stored->folder) < 0)
        return error_set(err, "job %s was submitted from %s, which cannot be entered: %m", id,
                         stored->folder);
    setenv("PWD", stored->folder, true);
    log_line("working in %s, as job %s did", stored->folder, id);
    return 0;
}

static int recall(const struct again *again, struct strv *words, struct error *err)
{
    struct job_record *record = job_lookup_open(again->job, err);
    struct saved_job *saved = record ? saved_job_read(record, err) : nullptr;
    int result = saved ? enter_folder(record->id, &saved->stored, err) : -1;

    if (result == 0)
        options_apply_again(again, saved->stored.command.items, words);
    saved_job_destroy(saved);
    job_record_close(record);
    return result;
}

int repeat_job_expand(char **argv, struct strv *words, struct error *err)
{
    struct again again;

    if (!*argv)
        return error_set(err, "there is no command line");
    int result = options_find_again(argv + 1, &again, err);
    strv_add(words, argv[0]);
    if (result == 0)
        strv_add_all(words, argv + 1);
    else if (result > 0)
        result = recall(&again, words, err);
    options_clear_again(&again);
    return result;
}
