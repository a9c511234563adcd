/* A request is read once for each way of choosing among its + and | clauses. Each choice among the
 * + clauses is a sub-job. Within a sub-job, each choice among the | clauses is one alternative. */
#include "rsl/request.h"

#include "common/util/memory.h"
#include "common/util/units.h"
#include "rsl/draft.h"
#include "rsl/variables.h"

#include <string.h>
#include <sys/param.h>

/* A finished sub-job, before the sub-jobs are sorted. */
struct request_entry {
    struct subjob subjob;
    long duroc_index;
    size_t position;
    const char *at;
};

struct request_reader {
    const struct source *source;
    struct rsl_node root;
    bool xrsl, multiple;
    struct job *job;
    struct request_entry *entries;
    size_t entry_count;
    size_t choice_count, work;
    const char *clause; /* the innermost + or | clause of the choice being read */
    struct error *err;
};

#define fail(reader, at, ...) source_error((reader)->source, at, (reader)->err, __VA_ARGS__)

/* Step to the next way of choosing among the nodes of `kind`, as an odometer does.
 * Returns false when it has come round to the first. */
static bool choose_next(struct rsl_node *node, enum node_kind kind)
{
    if (node->kind == NODE_RELATION || node->count == 0)
        return false;
    if (node->kind == NODE_ALL) {
        for (size_t i = node->count; i-- > 0;)
            if (choose_next(&node->children[i], kind))
                return true;
        return false;
    }
    if (choose_next(&node->children[node->chosen], kind))
        return true;
    if (node->kind != kind)
        return false;
    node->chosen = (node->chosen + 1) % node->count;
    return node->chosen != 0;
}

static size_t weigh(const struct rsl_node *node)
{
    size_t weight = sizeof *node + (node->text ? strlen(node->text) : 0);

    for (size_t i = 0; i < node->count; i++)
        weight += weigh(&node->children[i]);
    return weight;
}

static int read_chosen(struct request_reader *reader, struct rsl_node *node, bool in_alternative,
                       struct draft *draft)
{
    reader->work += node->kind == NODE_RELATION ? weigh(node) : sizeof *node;
    if (reader->work > JOB_MAX_BYTES)
        return fail(reader, node->at,
                    "the sub-jobs and alternatives add up to more than the limit of %s",
                    size_format(JOB_MAX_BYTES).text);
    if (node->kind == NODE_RELATION)
        return relation_read(reader->source, node, draft, reader->err);
    if (node->kind == NODE_EACH && in_alternative)
        return fail(reader, node->at,
                    "an alternative cannot hold several sub-jobs; put | inside +");
    if (node->kind == NODE_ALL || node->count == 0) {
        for (size_t i = 0; i < node->count; i++)
            if (read_chosen(reader, &node->children[i], in_alternative, draft) < 0)
                return -1;
        return 0;
    }
    reader->multiple |= node->kind == NODE_EACH && node->count > 1;
    reader->clause = node->children[node->chosen].at;
    return read_chosen(reader, &node->children[node->chosen], node->kind == NODE_ANY, draft);
}

/* Many sub-jobs may have one note, and nobody reads more than a screenful. */
static void add_note(struct job *job, const char *note)
{
    enum { NOTES_MAX = 32 };

    for (size_t i = 0; i < job->notes.count; i++)
        if (strcmp(job->notes.items[i], note) == 0)
            return;
    if (job->notes.count < NOTES_MAX)
        strv_add(&job->notes, note);
}

static int merge_long_run(struct long_run *job, const struct long_run *part, struct error *err)
{
    if (job->signal && part->signal && strcmp(job->signal, part->signal) != 0)
        return error_set(err, "a job has one signal; give each sub-job the same, or only one");
    if (!job->signal)
        job->signal = xstrdup(part->signal);
    job->retries = MAX(job->retries, part->retries);
    job->grace = MAX(job->grace, part->grace);
    return 0;
}

/* Attributes of the whole job may stand in any of its sub-jobs. */
static int read_job_attributes(struct request_reader *reader, struct draft *draft)
{
    struct job *job = reader->job;

    job->dry_run |= draft->dry_run;
    for (size_t i = 0; i < draft->notes.count; i++)
        add_note(job, draft->notes.items[i]);
    if (merge_long_run(&job->long_run, &draft->long_run, reader->err) < 0)
        return -1;
    if (!draft->job_name)
        return 0;
    if (reader->xrsl && reader->multiple && !draft->subjob.label)
        draft->subjob.label = xstrdup(draft->job_name);
    else if (!job->name)
        job->name = xstrdup(draft->job_name);
    else if (strcmp(job->name, draft->job_name) != 0)
        return error_set(reader->err, "a job has one job_name; name its sub-jobs with label");
    return 0;
}

static int read_alternative(struct request_reader *reader, struct request_entry *entry,
                            struct subjob *subjob)
{
    struct draft draft = {.appnum = -1, .duroc_index = -1, .xrsl = reader->xrsl};
    int result = -1;

    reader->clause = reader->root.at;
    if (read_chosen(reader, &reader->root, false, &draft) < 0)
        goto out;
    if (++reader->choice_count > JOB_MAX_SUBJOBS) {
        result = fail(reader, reader->clause,
                      "the job has more than the limit of %d sub-jobs and "
                      "alternatives",
                      JOB_MAX_SUBJOBS);
    } else if (draft.scratch_use && !draft.subjob.scratch_parent) {
        result = fail(reader, draft.scratch_use->at,
                      "there is no $(" VARIABLE_SCRATCH "); add (scratch_dir=PARENT)");
    } else if (draft_finish(&draft, reader->err) < 0 || read_job_attributes(reader, &draft) < 0) {
        source_locate(reader->source, reader->clause, reader->err);
    } else {
        /* xRSL's + lists jobs that have nothing to do with each other. */
        draft.subjob.independent |= reader->xrsl && reader->multiple;
        *subjob = draft.subjob;
        draft.subjob = (struct subjob){};
        if (entry->duroc_index < 0)
            entry->duroc_index = draft.duroc_index;
        entry->at = reader->clause;
        result = 0;
    }
out:
    draft_clear(&draft);
    return result;
}

static int read_subjob(struct request_reader *reader)
{
    struct request_entry *entry = ARRAY_APPEND(reader->entries, reader->entry_count);
    struct subjob *subjob = &entry->subjob;

    entry->duroc_index = -1;
    entry->position = reader->entry_count - 1;
    while (read_alternative(reader, entry, subjob) == 0) {
        if (!choose_next(&reader->root, NODE_ANY))
            return 0;
        subjob = subjob->alternative = xcalloc(1, sizeof *subjob);
    }
    return -1;
}

/* A sub-job with no index keeps its place, behind one that asked for that place. */
static size_t sort_key(const struct request_entry *entry)
{
    return entry->duroc_index < 0 ? 2 * entry->position + 1 : 2 * (size_t)entry->duroc_index;
}

static int compare_entries(const void *left, const void *right)
{
    const struct request_entry *a = left, *b = right;

    if (sort_key(a) != sort_key(b))
        return sort_key(a) < sort_key(b) ? -1 : 1;
    return a->position < b->position ? -1 : a->position > b->position;
}

static int put_in_order(struct request_reader *reader)
{
    qsort(reader->entries, reader->entry_count, sizeof *reader->entries, compare_entries);
    for (size_t i = 0; i < reader->entry_count; i++) {
        struct request_entry *entry = &reader->entries[i];
        if (i > 0 && sort_key(entry) == sort_key(entry - 1))
            return fail(reader, entry->at,
                        "two sub-jobs have " DUROC_INDEX " %ld; change or remove one",
                        entry->duroc_index);
        for (struct subjob *choice = &entry->subjob; choice; choice = choice->alternative)
            if (choice->appnum < 0)
                choice->appnum = (long)i;
        *ARRAY_APPEND(reader->job->subjobs, reader->job->subjob_count) = entry->subjob;
        entry->subjob = (struct subjob){};
    }
    return 0;
}

static int read_job(struct request_reader *reader, const char *here)
{
    if (tree_parse(reader->source, &reader->root, reader->err) < 0
        || variables_resolve(reader->source, &reader->root, here, reader->err) < 0)
        return -1;
    do {
        if (read_subjob(reader) < 0)
            return -1;
    } while (choose_next(&reader->root, NODE_EACH));
    return put_in_order(reader);
}

struct job *request_read(const struct source *source, const char *here, bool xrsl,
                         struct error *err)
{
    struct request_reader reader = {
        .source = source, .xrsl = xrsl, .job = xcalloc(1, sizeof(struct job)), .err = err};

    if (read_job(&reader, here) < 0) {
        job_destroy(reader.job);
        reader.job = nullptr;
    }
    for (size_t i = 0; i < reader.entry_count; i++)
        subjob_clear(&reader.entries[i].subjob);
    free(reader.entries);
    tree_clear(&reader.root);
    return reader.job;
}

void request_default_directories(struct job *job, bool local)
{
    for (size_t i = 0; !local && i < job->subjob_count; i++) {
        for (struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative) {
            if (!choice->directory) {
                choice->directory = xstrdup(TEMPLATE_OF("HOME"));
            } else if (strcmp(choice->directory, TEMPLATE_OF(VARIABLE_JOB_DIRECTORY)) == 0) {
                free(choice->directory);
                choice->directory = nullptr;
            }
        }
    }
}
