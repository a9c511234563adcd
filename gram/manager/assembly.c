#include "gram/manager/assembly.h"

#include "common/frame.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/rest.h"
#include "gass/courier.h"
#include "gass/slice.h"
#include "gram/manager/supply.h"

#include <string.h>

static const double BUSY_SECONDS = 0.5;
/* Trimming reads the whole cache, so it waits until the launch is past its hurry. */
static const double TRIM_DELAY_SECONDS = 1;

/* A library that a node lacks. Libraries are numbered after the job's files. */
struct library {
    json_t *which;
    char *path;
    bool settled;
    struct channel **askers;
    size_t asker_count;
};

struct assembly {
    struct staging *staging;
    struct supply *supply;
    struct task *worker, *trimmer;
    struct unpacker *unpacker; /* of the file at hand */
    const char *content;       /* what is left of the piece at hand */
    size_t content_size;
    struct library *libraries;
    size_t library_count;
    double said_busy_at;
};

static struct library *library_at(const struct assembly *assembly, uint32_t file)
{
    size_t count = assembly->staging->count;

    return file >= count && file - count < assembly->library_count
               ? &assembly->libraries[file - count]
               : NULL;
}

static bool is_needed(void *context, uint32_t file)
{
    const struct assembly *assembly = context;
    const struct staging *staging = assembly->staging;

    if (file >= staging->count)
        return library_at(assembly, file) && !library_at(assembly, file)->settled;
    return !staging->files[file].settled && staging->files[file].job.far.place == PLACE_SUBMIT;
}

static void answer_askers(struct library *library)
{
    for (size_t i = 0; i < library->asker_count; i++) {
        rest_accept(library->askers[i]);
        courier_send(library->askers[i], &(struct shipment){.path = library->path});
    }
    free(library->askers);
    library->askers = NULL;
    library->asker_count = 0;
}

static void settle(struct assembly *assembly, uint32_t file, const char *why)
{
    struct library *library = library_at(assembly, file);

    unpacker_destroy(assembly->unpacker);
    assembly->unpacker = NULL;
    assembly->content_size = 0;
    task_after(assembly->trimmer, TRIM_DELAY_SECONDS);
    if (!library) {
        staging_settle(&assembly->staging->files[file], why);
        return;
    }
    if (why)
        manager_fail(assembly->staging->manager, REASON_STAGING, EXIT_GRIDRUN, "%s", why);
    library->settled = true;
    answer_askers(library);
}

static const char *path_of(const struct assembly *assembly, uint32_t file)
{
    const struct library *library = library_at(assembly, file);

    return library ? library->path : assembly->staging->files[file].held;
}

static struct unpacker *unpacker_for(struct assembly *assembly, uint32_t file)
{
    const struct staging *staging = assembly->staging;

    if (!assembly->unpacker)
        assembly->unpacker = unpacker_create(&(struct destination){.path = path_of(assembly, file),
                                                                   .stamp = staging->stamp,
                                                                   .claims = staging->claims,
                                                                   .sender = "an input"});
    return assembly->unpacker;
}

/* The functions that take a step return one of these, or STEP_FAILED with `err` set. */
enum progress { STEP_FAILED = -1, STEP_WAITS, STEP_GOES_ON, STEP_DONE };

static enum progress take_piece(struct assembly *assembly, const struct step *step,
                                struct error *err)
{
    if (!assembly->content_size) {
        int opened = supply_open_piece(assembly->supply, &assembly->content);
        if (opened < 0)
            return error_set(err, "%s changed while it was being sent; run the job again",
                             basename(path_of(assembly, step->file)));
        if (opened == 0)
            return STEP_WAITS;
        assembly->content_size = step->name.size;
    }
    ssize_t taken = unpacker_feed(unpacker_for(assembly, step->file), assembly->content,
                                  assembly->content_size, err);
    if (taken < 0)
        return STEP_FAILED;
    assembly->content += taken;
    assembly->content_size -= (size_t)taken;
    return assembly->content_size ? STEP_GOES_ON : STEP_DONE;
}

static enum progress land(struct assembly *assembly, const struct step *step, struct error *err)
{
    enum landing_result result = unpacker_land(unpacker_for(assembly, step->file), err);

    if (result == LANDING_MORE)
        return STEP_GOES_ON;
    if (result == LANDING_CONFLICT)
        return error_set(err, "two different inputs go to %s; give one another name",
                         path_of(assembly, step->file));
    if (result == LANDING_FAILED)
        return STEP_FAILED;
    settle(assembly, step->file, NULL);
    return STEP_DONE;
}

static enum progress share_twin(struct assembly *assembly, const struct step *step,
                                struct error *err)
{
    const struct staging *staging = assembly->staging;

    if (step->file >= staging->count || step->name.size > step->file
        || !staging->files[step->name.size].path)
        return error_set(err, "the list of the job's files is malformed");
    struct staged_file *file = &staging->files[step->file];
    char *path = xstrdup(staging->files[step->name.size].path);
    char *held = xstrdup(staging->files[step->name.size].held);
    free(file->path);
    free(file->held);
    file->path = path;
    file->held = held;
    settle(assembly, step->file, NULL);
    return STEP_DONE;
}

static enum progress take_step(struct assembly *assembly, const struct step *step,
                               struct error *err)
{
    if (!is_needed(assembly, step->file))
        return STEP_DONE;
    if (step->type == PIECE_OFFER)
        return take_piece(assembly, step, err);
    if (step->type == PIECE_END)
        return land(assembly, step, err);
    if (step->type == PIECE_SAME)
        return share_twin(assembly, step, err);
    settle(assembly, step->file, NULL);
    return STEP_DONE;
}

static void work(void *context)
{
    struct assembly *assembly = context;
    double until = slice_begin();
    struct error err;

    for (const struct step *step; (step = supply_step(assembly->supply));) {
        if (assembly->staging->manager->state->fatal)
            return;
        if (!slice_lasts(until)) {
            assembly_say_busy(assembly);
            slice_continue(assembly->worker);
            return;
        }
        enum progress progress = take_step(assembly, step, &err);
        if (progress == STEP_WAITS)
            return;
        if (progress == STEP_FAILED)
            settle(assembly, step->file, err.text);
        if (progress != STEP_GOES_ON)
            supply_next_step(assembly->supply);
    }
}

static void wake(void *context)
{
    task_soon(((struct assembly *)context)->worker);
}

static void trim_cache(void *context)
{
    supply_trim_cache(((struct assembly *)context)->supply);
}

void assembly_say_busy(struct assembly *assembly)
{
    struct evbuffer *output = supply_to_launcher(assembly->supply);

    if (!output || time_monotonic() < assembly->said_busy_at + BUSY_SECONDS)
        return;
    assembly->said_busy_at = time_monotonic();
    frame_put(output, (struct frame){.type = PIECE_BUSY}, NULL);
}

static void ask_for_library(struct assembly *assembly, size_t index)
{
    struct evbuffer *output = supply_to_launcher(assembly->supply);

    if (output)
        frame_put_json(output, PIECE_LIBRARY, (uint32_t)(assembly->staging->count + index),
                       json_incref(assembly->libraries[index].which));
}

static void ask_for_libraries(void *context)
{
    struct assembly *assembly = context;

    for (size_t i = 0; i < assembly->library_count; i++)
        ask_for_library(assembly, i);
}

void assembly_send_library(struct assembly *assembly, struct channel *stream, const json_t *which)
{
    size_t index = 0;

    while (index < assembly->library_count && !json_equal(assembly->libraries[index].which, which))
        index++;
    if (index == PIECE_LIBRARIES_MAX) {
        rest_refuse(stream, 413, "a site stages at most %d libraries", PIECE_LIBRARIES_MAX);
        return;
    }
    if (index == assembly->library_count) {
        *ARRAY_APPEND(assembly->libraries, assembly->library_count) = (struct library){
            .which = json_deep_copy(which),
            .path = xasprintf("%s/library-%zu", assembly->staging->manager->run_folder, index)};
        ask_for_library(assembly, index);
    }
    struct library *library = &assembly->libraries[index];
    *ARRAY_APPEND(library->askers, library->asker_count) = stream;
    if (library->settled)
        answer_askers(library);
}

static void take_request(void *context, const struct rest_request *request)
{
    supply_take_request(context, request->stream);
}

void assembly_serve(struct assembly *assembly, struct channel *stream, const char *path)
{
    static const struct rest_route routes[] = {
        {"POST", "", false, take_request},
        {0},
    };

    rest_dispatch(stream, path, routes, assembly->supply);
}

struct assembly *assembly_create(struct staging *staging)
{
    static const struct supply_handlers handlers = {is_needed, ask_for_libraries, wake};
    struct assembly *assembly = xcalloc(1, sizeof *assembly);

    assembly->staging = staging;
    assembly->supply = supply_create(staging->manager, &handlers, assembly);
    assembly->worker = task_create(staging->manager->loop, work, assembly);
    assembly->trimmer = task_create(staging->manager->loop, trim_cache, assembly);
    return assembly;
}

void assembly_destroy(struct assembly *assembly)
{
    if (!assembly)
        return;
    for (size_t i = 0; i < assembly->library_count; i++) {
        struct library *library = &assembly->libraries[i];
        while (library->asker_count)
            channel_destroy(library->askers[--library->asker_count]);
        json_decref(library->which);
        free(library->askers);
        free(library->path);
    }
    unpacker_destroy(assembly->unpacker);
    supply_destroy(assembly->supply);
    task_destroy(assembly->worker);
    task_destroy(assembly->trimmer);
    free(assembly->libraries);
    free(assembly);
}
