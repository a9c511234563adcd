#include "gram/manager/staging/stage_in.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/io/time_slice.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gass/transfer/file_stream.h"
#include "gram/manager/staging/piece_receiver.h"

#include <string.h>

static const double BUSY_SECONDS = 0.5;
/* Trimming reads the whole cache, so it is put off to keep it from slowing the launch. */
static const double TRIM_DELAY_SECONDS = 1;

/* A library that a node lacks. Libraries are numbered after the job's files. */
struct staged_library {
    struct library_request which;
    char *path;
    bool settled;
    struct channel **askers;
    size_t asker_count;
};

struct stage_in {
    struct staged_files *staging;
    struct piece_receiver *pieces;
    struct task *worker, *trimmer;
    struct unpacker *unpacker; /* of the file at hand */
    const char *content;       /* what is left of the piece at hand */
    size_t content_size;
    struct staged_library *libraries;
    size_t library_count;
    double said_busy_at;
};

static struct staged_library *library_at(const struct stage_in *stage_in, uint32_t file)
{
    size_t count = stage_in->staging->count;

    return file >= count && file - count < stage_in->library_count
               ? &stage_in->libraries[file - count]
               : nullptr;
}

static bool is_needed(void *context, uint32_t file)
{
    const struct stage_in *stage_in = context;
    const struct staged_files *staging = stage_in->staging;

    if (file >= staging->count)
        return library_at(stage_in, file) && !library_at(stage_in, file)->settled;
    return !staging->files[file].settled && staging->files[file].job.far.place == PLACE_SUBMIT;
}

static void answer_askers(struct staged_library *library)
{
    for (size_t i = 0; i < library->asker_count; i++) {
        rest_accept(library->askers[i]);
        file_stream_send(library->askers[i], &(struct shipment){.path = library->path});
    }
    free(library->askers);
    library->askers = nullptr;
    library->asker_count = 0;
}

static void drop_file(struct stage_in *stage_in)
{
    unpacker_destroy(stage_in->unpacker);
    stage_in->unpacker = nullptr;
    stage_in->content_size = 0;
}

static void settle(struct stage_in *stage_in, uint32_t file, const char *why)
{
    struct staged_library *library = library_at(stage_in, file);

    drop_file(stage_in);
    task_after(stage_in->trimmer, TRIM_DELAY_SECONDS);
    if (!library) {
        staged_files_settle(&stage_in->staging->files[file], why);
        return;
    }
    if (why)
        site_job_fail(stage_in->staging->job, REASON_STAGING, EXIT_GRIDRUN, "%s", why);
    library->settled = true;
    answer_askers(library);
}

static const char *path_of(const struct stage_in *stage_in, uint32_t file)
{
    const struct staged_library *library = library_at(stage_in, file);

    return library ? library->path : stage_in->staging->files[file].held;
}

static struct unpacker *unpacker_for(struct stage_in *stage_in, uint32_t file)
{
    const struct staged_files *staging = stage_in->staging;

    if (!stage_in->unpacker)
        stage_in->unpacker = unpacker_create(&(struct destination){.path = path_of(stage_in, file),
                                                                   .stamp = staging->stamp,
                                                                   .claims = staging->claims,
                                                                   .sender = "an input"});
    return stage_in->unpacker;
}

/* The functions that take a step return one of these, or STEP_FAILED with `err` set. */
enum progress { STEP_FAILED = -1, STEP_WAITS, STEP_GOES_ON, STEP_DONE };

static enum progress take_piece(struct stage_in *stage_in, const struct step *step,
                                struct error *err)
{
    if (!stage_in->content_size) {
        int opened = piece_receiver_open_piece(stage_in->pieces, &stage_in->content);
        if (opened < 0)
            return error_set(err, "%s changed while it was being sent; run the job again",
                             basename(path_of(stage_in, step->file)));
        if (opened == 0)
            return STEP_WAITS;
        stage_in->content_size = step->name.size;
    }
    ssize_t taken = unpacker_feed(unpacker_for(stage_in, step->file), stage_in->content,
                                  stage_in->content_size, err);
    if (taken < 0)
        return STEP_FAILED;
    stage_in->content += taken;
    stage_in->content_size -= (size_t)taken;
    return stage_in->content_size ? STEP_GOES_ON : STEP_DONE;
}

static enum progress land(struct stage_in *stage_in, const struct step *step, struct error *err)
{
    enum commit_result result = unpacker_commit(unpacker_for(stage_in, step->file), err);

    if (result == COMMIT_MORE)
        return STEP_GOES_ON;
    if (result == COMMIT_CONFLICT)
        return error_set(err, "two different inputs go to %s; give one another name",
                         path_of(stage_in, step->file));
    if (result == COMMIT_FAILED)
        return STEP_FAILED;
    settle(stage_in, step->file, nullptr);
    return STEP_DONE;
}

static enum progress share_twin(struct stage_in *stage_in, const struct step *step,
                                struct error *err)
{
    const struct staged_files *staging = stage_in->staging;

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
    settle(stage_in, step->file, nullptr);
    return STEP_DONE;
}

/* A checkpoint that does not exist yet is no input. */
static void do_without(struct stage_in *stage_in, uint32_t index)
{
    struct staged_file *file =
        library_at(stage_in, index) ? nullptr : &stage_in->staging->files[index];

    settle(stage_in, index, nullptr);
    if (file && file->job.is_checkpoint) {
        replace_text(&file->path, nullptr);
        replace_text(&file->held, nullptr);
    }
}

static enum progress take_step(struct stage_in *stage_in, const struct step *step,
                               struct error *err)
{
    if (!is_needed(stage_in, step->file))
        return STEP_DONE;
    if (step->type == PIECE_OFFER)
        return take_piece(stage_in, step, err);
    if (step->type == PIECE_END)
        return land(stage_in, step, err);
    if (step->type == PIECE_SAME)
        return share_twin(stage_in, step, err);
    do_without(stage_in, step->file);
    return STEP_DONE;
}

static void work(void *context)
{
    struct stage_in *stage_in = context;
    double until = time_slice_begin();
    struct error err;

    for (const struct step *step; (step = piece_receiver_step(stage_in->pieces));) {
        if (stage_in->staging->job->state->fatal)
            return;
        if (!time_slice_lasts(until)) {
            stage_in_say_busy(stage_in);
            time_slice_continue(stage_in->worker);
            return;
        }
        enum progress progress = take_step(stage_in, step, &err);
        if (progress == STEP_WAITS)
            return;
        if (progress == STEP_FAILED && step->type == PIECE_OFFER
            && piece_receiver_start_file_again(stage_in->pieces)) {
            drop_file(stage_in);
            continue;
        }
        if (progress == STEP_FAILED)
            settle(stage_in, step->file, err.text);
        if (progress != STEP_GOES_ON)
            piece_receiver_next_step(stage_in->pieces);
    }
}

static void wake(void *context)
{
    task_soon(((struct stage_in *)context)->worker);
}

static void trim_cache(void *context)
{
    piece_receiver_trim_cache(((struct stage_in *)context)->pieces);
}

void stage_in_say_busy(struct stage_in *stage_in)
{
    struct evbuffer *output = piece_receiver_to_launcher(stage_in->pieces);

    if (!output || time_monotonic() < stage_in->said_busy_at + BUSY_SECONDS)
        return;
    stage_in->said_busy_at = time_monotonic();
    frame_put(output, (struct frame){.type = PIECE_BUSY}, nullptr);
}

static void ask_for_library(struct stage_in *stage_in, size_t index)
{
    struct evbuffer *output = piece_receiver_to_launcher(stage_in->pieces);

    if (output)
        frame_put_json(output, PIECE_LIBRARY, (uint32_t)(stage_in->staging->count + index),
                       ENCODE(library_request, &stage_in->libraries[index].which));
}

static void ask_for_libraries(void *context)
{
    struct stage_in *stage_in = context;

    for (size_t i = 0; i < stage_in->library_count; i++)
        ask_for_library(stage_in, i);
}

void stage_in_send_library(struct stage_in *stage_in, struct channel *stream,
                           const struct library_request *which)
{
    size_t index = 0;

    while (index < stage_in->library_count
           && (stage_in->libraries[index].which.subjob != which->subjob
               || strcmp(stage_in->libraries[index].which.name, which->name) != 0))
        index++;
    if (index == PIECE_LIBRARIES_MAX) {
        rest_refuse(stream, 413, "a site stages at most %d libraries", PIECE_LIBRARIES_MAX);
        return;
    }
    if (index == stage_in->library_count) {
        *ARRAY_APPEND(stage_in->libraries, stage_in->library_count) = (struct staged_library){
            .which = {which->subjob, xstrdup(which->name)},
            .path = xasprintf("%s/library-%zu", stage_in->staging->job->run_folder, index)};
        ask_for_library(stage_in, index);
    }
    struct staged_library *library = &stage_in->libraries[index];
    *ARRAY_APPEND(library->askers, library->asker_count) = stream;
    if (library->settled)
        answer_askers(library);
}

static void take_request(void *context, const struct rest_request *request)
{
    piece_receiver_take_request(context, request->stream);
}

void stage_in_serve(struct stage_in *stage_in, struct channel *stream, const char *path)
{
    static const struct rest_route routes[] = {
        {"POST", "", false, take_request},
        {},
    };

    rest_dispatch(stream, path, routes, stage_in->pieces);
}

struct stage_in *stage_in_create(struct staged_files *staging)
{
    static const struct piece_receiver_handlers handlers = {is_needed, ask_for_libraries, wake};
    struct stage_in *stage_in = xcalloc(1, sizeof *stage_in);

    stage_in->staging = staging;
    stage_in->pieces = piece_receiver_create(staging->job, &handlers, stage_in);
    stage_in->worker = task_create(staging->job->loop, work, stage_in);
    stage_in->trimmer = task_create(staging->job->loop, trim_cache, stage_in);
    return stage_in;
}

void stage_in_destroy(struct stage_in *stage_in)
{
    if (!stage_in)
        return;
    for (size_t i = 0; i < stage_in->library_count; i++) {
        struct staged_library *library = &stage_in->libraries[i];
        while (library->asker_count)
            channel_destroy(library->askers[--library->asker_count]);
        CLEAR(library_request, &library->which);
        free(library->askers);
        free(library->path);
    }
    unpacker_destroy(stage_in->unpacker);
    piece_receiver_destroy(stage_in->pieces);
    task_destroy(stage_in->worker);
    task_destroy(stage_in->trimmer);
    free(stage_in->libraries);
    free(stage_in);
}
