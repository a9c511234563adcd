#include "gram/node/node_files.h"

#include "common/io/rest.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gass/cleanup_plan.h"
#include "gass/transfer/file_stream.h"
#include "gass/transfer/filter.h"
#include "gram/node_protocol.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct input_fetch {
    struct files *files;
    size_t subjob;
    struct receiver *receiver;
};

enum ending { RANKS_RUN, AWAITING_TURN, SENDING, TIDY };

struct files {
    struct node *node;
    time_t stamp;
    json_t *problems;                 /* by sub-job */
    json_t *seen;                     /* "ROLE PATH", since many sub-jobs may name one file */
    const struct node_file **outputs; /* those that we must send */
    size_t output_count;
    json_t *tidy; /* see gass/cleanup_plan.h */
    struct strv fetched;
    struct snapshot *inputs, *sent;
    bool has_own_files; /* true if `tidy` has something to do */
    struct input_fetch **fetches;
    size_t fetch_count, arrived;
    enum ending ending;
    struct channel *turn;
};

static void note_problem(struct files *files, size_t subjob, const char *why)
{
    if (!files_problem(files, subjob))
        json_object_setn_new_nocheck(files->problems, (const char *)&subjob, sizeof subjob,
                                     json_text(why));
}

const char *files_problem(const struct files *files, size_t subjob)
{
    return json_string_value(
        json_object_getn(files->problems, (const char *)&subjob, sizeof subjob));
}

static void fetch_ended(void *context, enum delivery outcome, const char *why)
{
    struct input_fetch *fetch = context;
    struct error problem;

    if (outcome != DELIVERY_DONE) {
        error_format(&problem, "cannot fetch a file from the head: %s", why);
        note_problem(fetch->files, fetch->subjob, problem.text);
    }
    fetch->files->arrived++;
    node_wake(fetch->files->node);
}

static void start_fetch(struct files *files, size_t subjob, const struct node_file *file,
                        const char *path)
{
    struct node *node = files->node;
    struct input_fetch *fetch = xcalloc(1, sizeof *fetch);

    *fetch = (struct input_fetch){files, subjob, nullptr};
    fetch->receiver = receiver_create(
        node->loop, &(struct destination){.path = path, .stamp = files->stamp}, fetch_ended, fetch);
    receiver_read_answer(fetch->receiver,
                         rest_open(node->manager, "GET", "/files?file=%zu", file->index));
    *ARRAY_APPEND(files->fetches, files->fetch_count) = fetch;
}

static bool is_in_spool(const struct node_file *file)
{
    return file->role < FILE_INPUT;
}

static bool is_shared(const struct node *node, const struct node_file *file)
{
    if (file->role == FILE_SOFTWARE) {
        file_refresh(file->path);
        return access(file->path, F_OK) == 0;
    }
    if (is_in_spool(file) || node->config->local)
        return node->sees_spool;
    return file->marker && access(file->marker, F_OK) == 0;
}

/* The file's path on this node, to free. If the node cannot see the head's spool, a file from there
 * goes in the helper's folder, under the last two parts of its path. */
static char *local_path(const struct node *node, const struct node_file *file)
{
    if (!is_in_spool(file) || is_shared(node, file))
        return xstrdup(file->path);
    char *folder = path_parent(file->path);
    char *own = xasprintf("%s/%s/%s", node->folder, basename(folder), basename(file->path));
    free(folder);
    return own;
}

static void take_on(struct files *files, size_t subjob, const struct node_file *file)
{
    long role = file->role;
    char *path = local_path(files->node, file), *key = xasprintf("%ld %s", role, path);

    replace_text(&key, filter_key(key, file->filter));
    /* Outputs are sent even if they share a path, since the head collects each by its index. */
    if (role == FILE_OUTPUT) {
        *ARRAY_APPEND(files->outputs, files->output_count) = file;
        cleanup_plan_output(files->tidy, path);
    } else if (role == FILE_CLEAN_UP) {
        cleanup_plan_remove(files->tidy, path);
    } else if (!json_object_get(files->seen, key)) {
        json_object_set_new_nocheck(files->seen, key, json_true());
        start_fetch(files, subjob, file, path);
        cleanup_plan_input(files->tidy, path);
        if (role == FILE_INPUT)
            strv_add(&files->fetched, path);
    }
    files->has_own_files |= !is_in_spool(file);
    free(key);
    free(path);
}

/* A node that shares no files with its head makes the folders that belong to the job itself. */
static int make_own_folder(struct files *files, const char *folder, bool is_scratch,
                           struct error *err)
{
    int result = 0;

    if (folder && access(folder, F_OK) < 0)
        file_refresh(folder);
    if (folder && access(folder, F_OK) < 0) {
        result = folder_create(folder, S_IRWXU, err);
        files->has_own_files = true;
        if (is_scratch)
            cleanup_plan_remove(files->tidy, folder);
        else
            cleanup_plan_folder(files->tidy, folder);
    }
    return result < 0 ? error_set(err, "%s; give -wdir a folder that the nodes have", err->text)
                      : 0;
}

static int check_directory(const struct node_program *program, struct error *err)
{
    const char *directory = program->directory;
    char *inside = path_join(directory, ".");

    if (access(inside, X_OK) < 0)
        file_refresh(directory);
    int result = access(inside, X_OK);
    if (result < 0)
        error_format(err, "cannot work in %s: %m; create it there, or name another directory",
                     directory);
    free(inside);
    return result;
}

/* This node's NFS cache may still show what was at the path before the head put the input there,
 * unless the folder is new for this job. Looking at each file makes it ask the server. */
static void refresh_input(const struct node *node, const struct node_program *program,
                          const struct node_file *file)
{
    const char *path = file->path, *own = program->own_folder;

    if (!node->config->local && !(own && path_lies_within(path, own))) {
        struct snapshot *seen = snapshot_create();
        snapshot_add_filtered(seen, path, 0, file->filter);
        snapshot_release(seen);
    }
}

static void begin_program(struct files *files, const struct node_program *program)
{
    size_t subjob = program->subjob;
    struct error err;

    if (make_own_folder(files, program->own_folder, false, &err) < 0
        || make_own_folder(files, program->scratch, true, &err) < 0
        || check_directory(program, &err) < 0) {
        note_problem(files, subjob, err.text);
        return;
    }
    for (const struct node_file *file = program->files; file < program->files + program->file_count;
         file++) {
        if (!is_shared(files->node, file))
            take_on(files, subjob, file);
        else if (file->role == FILE_INPUT)
            refresh_input(files->node, program, file);
    }
}

struct files *files_create(struct node *node)
{
    struct files *files = xcalloc(1, sizeof *files);
    time_t stamp = node->orders->stamp;

    *files = (struct files){.node = node,
                            .stamp = stamp,
                            .problems = json_object(),
                            .seen = json_object(),

                            .tidy = cleanup_plan_create(nullptr),
                            .inputs = snapshot_create(),
                            .sent = snapshot_create()};
    for (size_t i = 0; i < node->orders->program_count; i++)
        begin_program(files, &node->orders->programs[i]);
    return files;
}

bool files_have_arrived(const struct files *files)
{
    return files->arrived == files->fetch_count;
}

char *files_locate(const struct files *files, const struct node_program *program,
                   enum file_role role)
{
    for (const struct node_file *file = program->files; file < program->files + program->file_count;
         file++)
        if ((enum file_role)file->role == role)
            return local_path(files->node, file);
    return nullptr;
}

void files_list_outputs(const struct files *files, struct node_ready *ready)
{
    for (size_t i = 0; i < files->output_count; i++)
        ARRAY_APPEND(ready->outputs, ready->output_count)->value = files->outputs[i]->index;
}

void files_note_inputs(struct files *files)
{
    for (size_t i = 0; i < files->fetched.count; i++)
        snapshot_add_tree(files->inputs, files->fetched.items[i], files->stamp);
}

static void stop_fetching(struct files *files)
{
    while (files->fetch_count) {
        struct input_fetch *fetch = files->fetches[--files->fetch_count];
        receiver_destroy(fetch->receiver);
        free(fetch);
    }
}

static void tidy_up(struct files *files)
{
    struct error note;
    char *folder = json_get_bytes(files->tidy, "folder");

    snapshot_add_all(files->sent, files->inputs);
    if (cleanup_plan_carry_out(files->tidy, files->sent)) {
        error_format(&note,
                     "the job left files in %s; copy them from that node, since gridfetch cannot "
                     "see its disk",
                     folder);
        node_tell(files->node, MESSAGE(node_note, note.text));
    }
    free(folder);
}

/* Where the head has the same folder, it has the unchanged inputs too. */
static void send_output(struct files *files, const struct node_file *file)
{
    struct node *node = files->node;
    char *path = local_path(node, file);

    file_stream_send(
        rest_open(node->manager, "PUT", "/files?node=%ld&file=%zu", node->index, file->index),
        &(struct shipment){.path = path,
                           .baseline.inputs = files->inputs,
                           .baseline.omits_inputs = file->marker != nullptr,
                           .baseline.filter = file->filter,
                           .sent = files->sent});
    free(path);
}

static void turn_answered(void *context);

static void await_turn(struct files *files, enum ending ending)
{
    static const struct channel_handlers handlers = {turn_answered, nullptr, turn_answered};

    files->ending = ending;
    files->turn =
        rest_open(files->node->manager, "GET", "/files/turn?node=%ld", files->node->index);
    channel_end(files->turn);
    channel_watch(files->turn, &handlers, files);
}

static void turn_answered(void *context)
{
    struct files *files = context;
    json_t *answer = nullptr;
    struct error err;
    int result = rest_take_answer(files->turn, &answer, &err);

    if (result == 0)
        return;
    channel_drop(&files->turn);
    if (result > 0 && files->ending == AWAITING_TURN) {
        for (size_t i = 0; i < files->output_count; i++)
            send_output(files, files->outputs[i]);
        await_turn(files, SENDING);
    } else {
        struct node_turn turn;
        if (result > 0 && DECODE(node_turn, answer, &turn, &err) == 0 && !turn.keep)
            tidy_up(files);
        files->ending = TIDY;
        node_wake(files->node);
    }
    json_decref(answer);
}

bool files_finish(struct files *files, bool ranks_ran)
{
    if (!files || !files->has_own_files)
        return true;
    if (files->ending == RANKS_RUN && ranks_ran) {
        await_turn(files, AWAITING_TURN);
    } else if (files->ending == RANKS_RUN) {
        stop_fetching(files);
        files_note_inputs(files);
        cleanup_plan_carry_out(files->tidy, files->inputs);
        files->ending = TIDY;
    }
    return files->ending == TIDY;
}

void files_destroy(struct files *files)
{
    if (!files)
        return;
    stop_fetching(files);
    channel_destroy(files->turn);
    json_decref(files->problems);
    json_decref(files->seen);
    free(files->outputs);
    json_decref(files->tidy);
    strv_clear(&files->fetched);
    snapshot_release(files->inputs);
    snapshot_release(files->sent);
    free(files->fetches);
    free(files);
}
