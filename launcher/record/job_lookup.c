#include "launcher/record/job_lookup.h"

#include "common/util/json.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "protocol/plan.h"

static const char *find_named(const json_t *jobs, const char *id_key, const char *word)
{
    json_t *name = json_text(word);
    const char *newest = nullptr;
    double newest_at = 0;

    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        if (!json_equal(name, json_object_get(job, "name")))
            continue;
        double submitted = time_parse(json_get_string(job, "submitted"));
        if (submitted >= newest_at) {
            newest = json_get_string(job, id_key);
            newest_at = submitted;
        }
    }
    json_decref(name);
    return newest;
}

static int find_by_start(const json_t *jobs, const char *id_key, const char *word, const char **id,
                         struct error *err)
{
    *id = nullptr;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const char *other = json_get_string(json_array_get(jobs, i), id_key);
        if (!other || !text_after(other, word))
            continue;
        if (*id && strncmp(*id, other, PLAN_ID_LENGTH) != 0)
            return error_set(err, "%s starts the ids of several jobs, such as %s and %s; give more",
                             word, *id, other);
        *id = other;
    }
    return *id ? 1 : 0;
}

int job_lookup_among(const json_t *jobs, const char *id_key, const char *word, const char **id,
                     struct error *err)
{
    /* An empty word is a script's unset variable, and must not mean the only job. */
    if (!*word)
        return 0;
    if (strlen(word) >= PLAN_ID_LENGTH && find_by_start(jobs, id_key, word, id, err) > 0)
        return 1;
    if ((*id = find_named(jobs, id_key, word)))
        return 1;
    return find_by_start(jobs, id_key, word, id, err);
}

json_t *job_lookup_all(void)
{
    json_t *jobs = json_array();
    struct strv ids = {};
    struct error ignored;

    job_record_list(&ids);
    for (size_t i = 0; i < ids.count; i++) {
        struct job_record *record = job_record_open(ids.items[i], &ignored);
        json_t *status = record ? job_record_read_status(record, &ignored) : nullptr;
        /* The folder's name is the id, whatever a damaged status may say. */
        if (json_object_set_new(status, "job", json_string(ids.items[i])) == 0)
            json_array_append(jobs, status);
        json_decref(status);
        job_record_close(record);
    }
    strv_clear(&ids);
    return jobs;
}

struct job_record *job_lookup_open(const char *word, struct error *err)
{
    struct job_record *record = job_record_open(word, err);
    const char *id;

    if (record)
        return record;
    json_t *jobs = job_lookup_all();
    if (job_lookup_among(jobs, "job", word, &id, err) > 0)
        record = job_record_open(id, err);
    json_decref(jobs);
    return record;
}
