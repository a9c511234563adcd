#include "gram/node/node_files.h"

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/rest.h"
#include "gass/courier.h"
#include "gass/tidy.h"
#include "gram/node_protocol.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct fetch {
    struct files *files;
    long subjob;
    struct receiver *receiver;
};

enum ending { RANKS_RUN, AWAITING_TURN, SENDING, TIDY };

struct files {
    struct node *node;
    time_t stamp;
    json_t *problems; /* by sub-job */
    json_t *seen;     /* "ROLE PATH", since many sub-jobs may name one file */
    json_t *outputs;  /* those that we must send */
    json_t *tidy;     /* see gass/tidy.h */
    struct words fetched;
    struct snapshot *inputs, *sent;
    bool has_own_files; /* so the plan has something to do */
    struct fetch **fetches;
    size_t fetch_count, arrived;
    enum ending ending;
    struct channel *turn;
};

static void note_problem(struct files *files, long subjob, const char *why)
{
    if (!files_problem(files, subjob))
        json_object_setn_new_nocheck(files->problems, (const char *)&subjob, sizeof subjob,
                                     json_text(why));
}

const char *files_problem(const struct files *files, long subjob)
{
    return json_string_value(
        json_object_getn(files->problems, (const char *)&subjob, sizeof subjob));
}

static void fetch_ended(void *context, enum delivery outcome, const char *why)
{
    struct fetch *fetch = context;
    struct error problem;

    if (outcome != DELIVERY_DONE) {
        error_format(&problem, "cannot fetch a file from the head: %s", why);
        note_problem(fetch->files, fetch->subjob, problem.text);
    }
    fetch->files->arrived++;
    node_wake(fetch->files->node);
}

static void start_fetch(struct files *files, long subjob, const json_t *file, const char *path)
{
    struct node *node = files->node;
    struct fetch *fetch = xcalloc(1, sizeof *fetch);

    *fetch = (struct fetch){files, subjob, NULL};
    fetch->receiver = receiver_create(
        node->loop, &(struct destination){.path = path, .stamp = files->stamp}, fetch_ended, fetch);
    receiver_read_answer(fetch->receiver, rest_open(node->manager, "GET", "/files?file=%ld",
                                                    json_get_integer(file, "index")));
    *ARRAY_APPEND(files->fetches, files->fetch_count) = fetch;
}

static bool is_in_spool(const json_t *file)
{
    return json_get_integer(file, "role") < FILE_INPUT;
}

static bool is_shared(const struct node *node, const json_t *file)
{
    if (is_in_spool(file) || json_get_flag(node->briefing, "local"))
        return node->sees_spool;
    char *marker = json_get_bytes(file, "marker");
    bool seen = marker && access(marker, F_OK) == 0;
    free(marker);
    return seen;
}

/* To free. A file of the head's spool keeps the last two parts of its path. */
static char *local_path(const struct node *node, const json_t *file)
{
    char *path = json_get_bytes(file, "path");

    if (!is_in_spool(file) || node->sees_spool)
        return path;
    char *folder = path_parent(path);
    char *own = xasprintf("%s/%s/%s", node->folder, basename(folder), basename(path));
    free(folder);
    free(path);
    return own;
}

static void take_on(struct files *files, long subjob, json_t *file)
{
    long role = json_get_integer(file, "role");
    char *path = local_path(files->node, file), *key = xasprintf("%ld %s", role, path);

    /* The head gathers each output under its own position, so each must be sent. */
    if (role == FILE_OUTPUT) {
        json_array_append(files->outputs, file);
        tidy_plan_output(files->tidy, path);
    } else if (role == FILE_CLEAN_UP) {
        tidy_plan_remove(files->tidy, path);
    } else if (!json_object_get(files->seen, key)) {
        json_object_set_new_nocheck(files->seen, key, json_true());
        start_fetch(files, subjob, file, path);
        tidy_plan_input(files->tidy, path);
        if (role == FILE_INPUT)
            words_add(&files->fetched, path);
    }
    files->has_own_files |= !is_in_spool(file);
    free(key);
    free(path);
}

/* A node that shares no files with its head makes the folders that belong to the job itself. */
static int make_own_folder(struct files *files, const json_t *program, const char *key,
                           struct error *err)
{
    char *folder = json_get_bytes(program, key);
    int result = 0;

    if (folder && access(folder, F_OK) < 0)
        file_refresh(folder);
    if (folder && access(folder, F_OK) < 0) {
        result = folder_create(folder, S_IRWXU, err);
        files->has_own_files = true;
        if (strcmp(key, "scratch") == 0)
            tidy_plan_remove(files->tidy, folder);
        else
            json_object_set_new(files->tidy, "folder", json_bytes(folder));
    }
    free(folder);
    return result < 0 ? error_set(err, "%s; give -wdir a folder that the nodes have", err->text)
                      : 0;
}

static int check_directory(const json_t *program, struct error *err)
{
    char *directory = json_get_bytes(program, "directory"), *inside = path_join(directory, ".");

    if (access(inside, X_OK) < 0)
        file_refresh(directory);
    int result = access(inside, X_OK);
    if (result < 0)
        error_format(err, "cannot work in %s: %m; create it there, or name another directory",
                     directory);
    free(inside);
    free(directory);
    return result;
}

/* This node may remember what was at the path before the head put the input there, unless that is
 * in a folder which is new for this job. Looking at each file makes it ask the server. */
static void refresh_input(const struct node *node, const json_t *program, const json_t *file)
{
    char *path = json_get_bytes(file, "path"), *own = json_get_bytes(program, "own_folder");

    if (!json_get_flag(node->briefing, "local") && !(own && path_lies_within(path, own))) {
        struct snapshot *seen = snapshot_create();
        snapshot_add_tree(seen, path, 0);
        snapshot_release(seen);
    }
    free(own);
    free(path);
}

static void begin_program(struct files *files, const json_t *program)
{
    long subjob = json_get_integer(program, "subjob");
    struct error err;
    json_t *file;
    size_t i;

    if (make_own_folder(files, program, "own_folder", &err) < 0
        || make_own_folder(files, program, "scratch", &err) < 0
        || check_directory(program, &err) < 0) {
        note_problem(files, subjob, err.text);
        return;
    }
    json_array_foreach (json_object_get(program, "files"), i, file) {
        if (!is_shared(files->node, file))
            take_on(files, subjob, file);
        else if (json_get_integer(file, "role") == FILE_INPUT)
            refresh_input(files->node, program, file);
    }
}

struct files *files_create(struct node *node)
{
    struct files *files = xcalloc(1, sizeof *files);
    time_t stamp = json_get_integer(node->orders, "stamp");
    json_t *program;
    size_t i;

    *files = (struct files){.node = node,
                            .stamp = stamp,
                            .problems = json_object(),
                            .seen = json_object(),
                            .outputs = json_array(),
                            .tidy = tidy_plan_create(NULL),
                            .inputs = snapshot_create(),
                            .sent = snapshot_create()};
    json_array_foreach (json_object_get(node->orders, "programs"), i, program)
        begin_program(files, program);
    return files;
}

bool files_have_arrived(const struct files *files)
{
    return files->arrived == files->fetch_count;
}

char *files_locate(const struct files *files, const json_t *program, enum file_role role)
{
    json_t *file;
    size_t i;

    json_array_foreach (json_object_get(program, "files"), i, file)
        if (json_get_integer(file, "role") == role)
            return local_path(files->node, file);
    return NULL;
}

json_t *files_list_outputs(const struct files *files)
{
    json_t *positions = json_array();

    for (size_t i = 0; i < json_array_size(files->outputs); i++)
        json_array_append(positions, json_object_get(json_array_get(files->outputs, i), "index"));
    return positions;
}

void files_note_inputs(struct files *files)
{
    for (size_t i = 0; i < files->fetched.count; i++)
        snapshot_add_tree(files->inputs, files->fetched.items[i], files->stamp);
}

static void stop_fetching(struct files *files)
{
    while (files->fetch_count) {
        struct fetch *fetch = files->fetches[--files->fetch_count];
        receiver_destroy(fetch->receiver);
        free(fetch);
    }
}

static void tidy_up(struct files *files)
{
    struct error note;
    char *folder = json_get_bytes(files->tidy, "folder");

    snapshot_add_all(files->sent, files->inputs);
    if (tidy_carry_out(files->tidy, files->sent)) {
        error_format(&note, "the job left files in %s", folder);
        node_tell(files->node,
                  json_pack("{ss so}", "type", NODE_NOTE, "message", json_text(note.text)));
    }
    free(folder);
}

/* Where the head has the same folder, it has the unchanged inputs too. */
static void send_output(struct files *files, const json_t *file)
{
    struct node *node = files->node;
    char *path = local_path(node, file);

    courier_send(
        rest_open(node->manager, "PUT", "/files?node=%ld&file=%ld", node->index,
                  json_get_integer(file, "index")),
        &(struct shipment){.path = path,
                           .baseline.inputs = files->inputs,
                           .baseline.omits_inputs = !json_is_null(json_object_get(file, "marker")),
                           .sent = files->sent});
    free(path);
}

static void turn_answered(void *context);

static void await_turn(struct files *files, enum ending ending)
{
    static const struct channel_handlers handlers = {turn_answered, NULL, turn_answered};

    files->ending = ending;
    files->turn =
        rest_open(files->node->manager, "GET", "/files/turn?node=%ld", files->node->index);
    channel_end(files->turn);
    channel_watch(files->turn, &handlers, files);
}

static void turn_answered(void *context)
{
    struct files *files = context;
    json_t *answer = NULL;
    struct error err;
    int result = rest_take_answer(files->turn, &answer, &err);

    if (result == 0)
        return;
    channel_drop(&files->turn);
    if (result > 0 && files->ending == AWAITING_TURN) {
        for (size_t i = 0; i < json_array_size(files->outputs); i++)
            send_output(files, json_array_get(files->outputs, i));
        await_turn(files, SENDING);
    } else {
        if (result > 0 && !json_get_flag(answer, "keep"))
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
        tidy_carry_out(files->tidy, files->inputs);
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
    json_decref(files->outputs);
    json_decref(files->tidy);
    words_clear(&files->fetched);
    snapshot_release(files->inputs);
    snapshot_release(files->sent);
    free(files->fetches);
    free(files);
}
