#include "launcher/staging/offers.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gass/mpi_kinds.h"
#include "gass/transfer/filter.h"
#include "launcher/cli/describe_mistakes.h"
#include "launcher/staging/input_survey.h"
#include "launcher/staging/local_files.h"
#include "transport/gateway/rank_contract.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct offers {
    const struct run *run;
    struct sources *sources;
    unsigned site;
    size_t file_count, library_count;
    bool are_awaited;
    /* One for each file: PIECE_OFFER stands for all of its source. */
    struct offer *files;
    size_t count, current;
    char *carrier;
    const char *listed_program;
    struct libraries libraries; /* those of `listed_program` */
};

/* A key that is equal for files that are one file at the site, to free; nullptr if never shared. */
static char *identify(const struct subjob *subjob, const struct job_file *file)
{
    if (subjob->start == START_LOOSE_BARRIER || (file->near && subjob->scratch_parent))
        return nullptr;
    const char *directory = file->near && subjob->directory ? subjob->directory : "";
    json_t *filter = job_file_filter(file);
    char *key =
        xasprintf("%d %zu %zu %s%s%s", file->role, strlen(file->far.path), strlen(directory),
                  file->far.path, directory, file->near ? file->near : "");
    replace_text(&key, filter_key(key, filter));
    json_decref(filter);
    return key;
}

/* The position of an earlier identical file; `index` if the file is already in place; or -1. */
static long find_twin(const struct run *run, const struct job_file *file, size_t index,
                      json_t *seen)
{
    char *identity = identify(&run->job->subjobs[file->subjob], file);
    json_t *twin = identity ? json_object_get(seen, identity) : nullptr;

    if (identity && !twin)
        json_object_set_new_nocheck(seen, identity, json_integer((json_int_t)index));
    free(identity);
    if (twin)
        return json_integer_value(twin);
    return local_file_is_in_place(run, file, file->far.path) ? (long)index : -1;
}

static struct upload_source *open_source(struct sources *sources, const struct job_file *file,
                                         int *code, struct error *err)
{
    json_t *filter = job_file_filter(file);
    struct upload_source *source = sources_open(sources, file->far.path, filter, err);

    *code = file->role != FILE_PROGRAM   ? EXIT_GRIDRUN
            : !source && errno == ENOENT ? EXIT_NOT_FOUND
                                         : EXIT_CANNOT_EXECUTE;
    json_decref(filter);
    if (source
        && (file->role == FILE_INPUT || file->role == FILE_SOFTWARE
            || !archive_is_folder(source_archive(source))))
        return source;
    if (source)
        error_format(err, "cannot read %s: it is not a regular file", file->far.path);
    describe_advise_on_path(
        file->far.path,
        file->role == FILE_PROGRAM ? "check the program's path" : "check the input's path", err);
    return nullptr;
}

static int check_input(const struct run *run, const struct job_file *file, struct archive *archive,
                       struct error *err)
{
    if (file->match && input_survey_pattern(archive, file->far.path, file->match, err) < 0)
        return -1;
    if (file->is_synced && !local_file_is_in_place(run, file, file->far.path)
        && input_survey_sync(archive, file->far.path, err) < 0)
        return -1;
    return local_file_check_input(run, file, err);
}

/* What can be told from the program's file need not wait in a site's queue. */
static int check_mpi(const struct run *run, const struct job_file *program, struct error *err)
{
    const struct plan *plan = &run->plan;
    const struct plan_subjob *own = &plan->subjobs[program->subjob];
    bool routes = plan->route_tcp;

    for (size_t i = 0; !own->independent && !routes && i < plan->subjob_count; i++)
        routes = !plan->subjobs[i].independent && plan->subjobs[i].site != own->site;
    return mpi_check_file(program->far.path, routes, plan->mpi != MPI_MODE_DIRECT, err);
}

static bool is_yet_to_be_saved(struct sources *sources, const struct job_file *checkpoint)
{
    json_t *filter = job_file_filter(checkpoint);
    struct error ignored;
    struct upload_source *source = sources_open(sources, checkpoint->far.path, filter, &ignored);
    bool is_absent = !source && errno == ENOENT;
    int scanned = source && checkpoint->match ? 0 : -1;

    while (scanned == 0)
        scanned = archive_scan(source_archive(source), &ignored);
    json_decref(filter);
    return is_absent || (scanned > 0 && archive_lacks_match(source_archive(source)));
}

static int add_file(struct offers *offers, const struct job_file *file, size_t index, json_t *seen,
                    int *code, struct error *err)
{
    const struct run *run = offers->run;
    struct offer offer = {.type = PIECE_OFFER, .file = (uint32_t)index, .subjob = file->subjob};

    offers->are_awaited |= job_file_is_incoming(file);
    if (!job_file_is_incoming(file) || file->far.place != PLACE_SUBMIT)
        return 0;
    if (file->is_checkpoint && is_yet_to_be_saved(offers->sources, file)) {
        offer.type = PIECE_LACKING;
        if (!run->job->dry_run)
            *ARRAY_APPEND(offers->files, offers->count) = offer;
        return 0;
    }
    if (!(offer.source = open_source(offers->sources, file, code, err)))
        return -1;
    if (file->role == FILE_INPUT && check_input(run, file, source_archive(offer.source), err) < 0)
        return -1;
    if (file->role == FILE_PROGRAM && check_mpi(run, file, err) < 0) {
        *code = EXIT_GRIDRUN;
        return -1;
    }
    if (run->job->dry_run && file->role > FILE_SOFTWARE)
        return 0;
    long twin = find_twin(run, file, index, seen);
    if (twin >= 0) {
        offer.type = PIECE_SAME;
        offer.name.size = (uint32_t)twin;
    }
    *ARRAY_APPEND(offers->files, offers->count) = offer;
    return 0;
}

struct offers *offers_create(const struct run *run, unsigned site, struct sources *sources,
                             int *code, struct error *err)
{
    struct offers *offers = xcalloc(1, sizeof *offers);
    struct job_file *files =
        job_files_list(&run->plan, run->job->subjobs, site, &offers->file_count);
    json_t *seen = json_object();
    int result = 0;

    offers->run = run;
    offers->sources = sources;
    offers->site = site;
    for (size_t i = 0; i < offers->file_count && result == 0; i++)
        result = add_file(offers, &files[i], i, seen, code, err);
    for (size_t i = 0; i < run->plan.subjob_count; i++)
        offers->are_awaited |=
            run->plan.subjobs[i].site == site && run->job->subjobs[i].stage_libraries;
    json_decref(seen);
    free(files);
    if (result == 0)
        return offers;
    offers_destroy(offers);
    return nullptr;
}

bool offers_are_awaited(const struct offers *offers)
{
    return offers->are_awaited;
}

static void note_loops(const struct run *run, struct upload_source *source)
{
    const struct strv *loops = archive_loops(source_archive(source));
    struct error note;

    if (!loops->count || run->options->quiet || !source_is_news(source))
        return;
    error_format(&note, "the link %s leads in a loop, and is left out", loops->items[0]);
    if (loops->count > 1)
        error_format(&note, "%s; likewise for %zu more", note.text, loops->count - 1);
    front_link_send(run->front, FRONT_MESSAGE, 0, note.text);
}

int offers_next(struct offers *offers, struct offer *offer, struct error *err)
{
    if (offers->current == offers->count)
        return 0;
    struct offer *file = &offers->files[offers->current];
    *offer = *file;
    if (file->type == PIECE_OFFER) {
        int named = source_name_piece(file->source, file->piece, &offer->name, err);
        if (named == 1)
            file->piece++;
        if (named != SOURCE_ENDED)
            return named;
        note_loops(offers->run, file->source);
        offer->type = PIECE_END;
    }
    offers->current++;
    return 1;
}

static const char *find_library(struct offers *offers, size_t index, const char *name)
{
    const struct run *run = offers->run;

    if (name && strcmp(name, RANK_CARRIER_NAME) == 0) {
        replace_text(&offers->carrier, path_of_component(name, &(struct error){""}));
        return offers->carrier;
    }
    if (!name || library_is_of_the_system(name) || index >= run->plan.subjob_count
        || run->plan.subjobs[index].site != offers->site)
        return nullptr;
    const struct subjob *subjob = &run->job->subjobs[index];
    if (!subjob->stage_libraries || subjob->executable.place != PLACE_SUBMIT)
        return nullptr;
    if (!offers->listed_program || strcmp(offers->listed_program, subjob->executable.path) != 0) {
        offers->listed_program = subjob->executable.path;
        libraries_clear(&offers->libraries);
        libraries_list(offers->listed_program, nullptr, environ, &offers->libraries);
    }
    return strchr(name, '=') ? nullptr : strv_get(&offers->libraries.found, name);
}

void offers_add_library(struct offers *offers, uint32_t file, const struct library_request *request)
{
    size_t subjob = request->subjob;
    struct error ignored;

    /* A site numbers its library requests in order, so any other number is a repeat. */
    if (file != offers->file_count + offers->library_count
        || offers->library_count == PIECE_LIBRARIES_MAX)
        return;
    offers->library_count++;
    const char *path = find_library(offers, subjob, request->name);
    struct upload_source *source =
        path ? sources_open(offers->sources, path, nullptr, &ignored) : nullptr;
    *ARRAY_APPEND(offers->files, offers->count) =
        (struct offer){.type = source ? PIECE_OFFER : PIECE_LACKING,
                       .file = file,
                       .subjob = subjob,
                       .source = source};
}

void offers_destroy(struct offers *offers)
{
    if (!offers)
        return;
    libraries_clear(&offers->libraries);
    free(offers->carrier);
    free(offers->files);
    free(offers);
}
