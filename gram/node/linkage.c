#include "gram/node/linkage.h"

#include "common/io/rest.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "gass/cache/piece.h"
#include "gass/libraries.h"
#include "gass/transfer/file_stream.h"
#include "transport/gateway/rank_contract.h"

#include <string.h>

struct linkage {
    struct node *node;
    struct command_line *line;
    bool may_stage;
    linkage_handler *handler;
    void *context;
    char *folder;      /* of the staged libraries; NULL until one is needed */
    struct strv asked; /* "NAME=" */
    struct receiver **receivers;
    size_t receiver_count, received;
    struct error mpi, fetch_failure;
};

static const char *find_by_prefix(const struct strv *found, const char *prefix)
{
    for (size_t i = 0; i < found->count; i++)
        if (text_after(found->items[i], prefix))
            return strchr(found->items[i], '=') + 1;
    return NULL;
}

/* MPICH and the MPIs that share its binary interface call theirs libmpi.so.12, or libmpich. */
static bool is_open_mpi(const struct libraries *libraries)
{
    for (size_t i = 0; i < libraries->missing.count; i++)
        if (strcmp(libraries->missing.items[i], "libmpi.so.40") == 0)
            return true;
    return find_by_prefix(&libraries->found, "libmpi.so.40=")
           || (find_by_prefix(&libraries->found, "libmpi.so")
               && find_by_prefix(&libraries->found, "libopen-pal."));
}

static void describe_mpi(struct linkage *linkage, const struct strv *found)
{
    const char *path = find_by_prefix(found, "libmpich."), *name = basename(linkage->line->path);

    if (!path)
        path = find_by_prefix(found, "libmpi.so");
    if (!path)
        error_format(&linkage->mpi, "%s is not linked to a shared MPI library", name);
    else if (linkage->folder && text_after(path, linkage->folder))
        error_format(&linkage->mpi, "%s would use the submit host's %s", name, basename(path));
    else
        error_format(&linkage->mpi, "%s would use the MPI in %s", name, path);
}

static int explain_missing(const struct linkage *linkage, const struct strv *missing,
                           struct error *err)
{
    error_format(err, "%s", missing->items[0]);
    for (size_t i = 1; i < missing->count && strlen(err->text) < sizeof err->text / 2; i++)
        error_format(err, "%s, %s", err->text, missing->items[i]);
    error_format(err, "cannot execute %s: it needs %s, which %s", basename(linkage->line->path),
                 err->text,
                 linkage->may_stage
                     ? "neither this node nor the submit host has; install it, or load it with "
                       "--setup"
                     : "this node lacks; send it with --stage-libs, or load it with --setup");
    return EXIT_NOT_FOUND;
}

static int judge(const struct linkage *linkage, const struct libraries *libraries,
                 struct error *err)
{
    const char *program = basename(linkage->line->path);

    if (is_open_mpi(libraries)) {
        error_format(err,
                     "%s is linked to Open MPI, which gridrun cannot start; build it with MPICH's "
                     "mpicc",
                     program);
        return EXIT_GRIDRUN;
    }
    if (libraries->missing.count)
        return explain_missing(linkage, &libraries->missing, err);
    if (!libraries->outdated.count)
        return 0;
    const char *entry = libraries->outdated.items[0], *equals = strrchr(entry, '=');
    error_format(err,
                 "cannot execute %s: it needs %s, and this node's %.*s is older; build it for this "
                 "site%s",
                 program, equals + 1, (int)(equals - entry), entry,
                 linkage->may_stage || library_is_of_the_system(entry)
                     ? ""
                     : ", or send yours with --stage-libs");
    return EXIT_CANNOT_EXECUTE;
}

static void check(struct linkage *linkage);

static void library_arrived(void *context, enum delivery outcome, const char *why)
{
    struct linkage *linkage = context;

    if (outcome != DELIVERY_DONE && outcome != DELIVERY_ABSENT)
        error_format(&linkage->fetch_failure, "cannot fetch a library from the head: %s", why);
    if (++linkage->received < linkage->receiver_count)
        return;
    if (linkage->fetch_failure.text[0])
        linkage->handler(linkage->context, EXIT_GRIDRUN, linkage->fetch_failure.text);
    else
        check(linkage);
}

/* The folder of staged libraries goes first in LD_LIBRARY_PATH. It holds only those that the node
 * lacks or has in too old a version. */
static void add_folder(struct linkage *linkage)
{
    struct strv *environment = &linkage->line->environment;
    const char *old = strv_get(environment, "LD_LIBRARY_PATH");

    linkage->folder =
        xasprintf("%s/lib-%ld", linkage->node->folder, linkage->line->program->subjob);
    char *search =
        old && *old ? xasprintf("%s:%s", linkage->folder, old) : xstrdup(linkage->folder);
    strv_set(environment, "LD_LIBRARY_PATH", search);
    free(search);
}

static void fetch(struct linkage *linkage, const char *name)
{
    if (strv_get(&linkage->asked, name) || strchr(name, '/') || library_is_of_the_system(name))
        return;
    strv_set(&linkage->asked, name, "");
    if (!linkage->folder)
        add_folder(linkage);
    char *path = path_join(linkage->folder, name);
    struct receiver *receiver = receiver_create(
        linkage->node->loop, &(struct destination){.path = path}, library_arrived, linkage);
    struct channel *request = rest_open(linkage->node->manager, "POST", "/files/library");
    rest_send(request, ENCODE(library_request,
                              (&(struct library_request){linkage->line->program->subjob, name})));
    receiver_read_answer(receiver, request);
    *ARRAY_APPEND(linkage->receivers, linkage->receiver_count) = receiver;
    free(path);
}

static void fetch_lacking(struct linkage *linkage, const struct libraries *libraries)
{
    for (size_t i = 0; i < libraries->missing.count; i++)
        fetch(linkage, libraries->missing.items[i]);
    for (size_t i = 0; i < libraries->outdated.count; i++) {
        const char *entry = libraries->outdated.items[i];
        char *name = xstrndup(entry, strcspn(entry, "="));
        fetch(linkage, name);
        free(name);
    }
}

static void excuse_preloaded(struct strv *missing)
{
    struct strv others = {0};

    for (size_t i = 0; i < missing->count; i++)
        if (strcmp(missing->items[i], RANK_LIBRARY_SONAME) != 0)
            strv_add(&others, missing->items[i]);
    strv_clear(missing);
    *missing = others;
}

/* A library that has come may need others, so this is repeated until nothing new is lacking. */
static void check(struct linkage *linkage)
{
    const struct command_line *line = linkage->line;
    struct libraries libraries = {0};
    struct error why = {""};

    libraries_list(line->path, line->directory, line->environment.items, &libraries);
    excuse_preloaded(&libraries.missing);
    if (linkage->may_stage && !is_open_mpi(&libraries))
        fetch_lacking(linkage, &libraries);
    if (linkage->received == linkage->receiver_count) {
        describe_mpi(linkage, &libraries.found);
        linkage->handler(linkage->context, judge(linkage, &libraries, &why), why.text);
    }
    libraries_clear(&libraries);
}

struct linkage *linkage_check(struct node *node, struct command_line *line, bool may_stage,
                              linkage_handler *handler, void *context)
{
    struct linkage *linkage = xcalloc(1, sizeof *linkage);

    *linkage = (struct linkage){
        .node = node, .line = line, .may_stage = may_stage, .handler = handler, .context = context};
    check(linkage);
    return linkage;
}

const char *linkage_describe_mpi(const struct linkage *linkage)
{
    return linkage->mpi.text;
}

void linkage_destroy(struct linkage *linkage)
{
    if (!linkage)
        return;
    for (size_t i = 0; i < linkage->receiver_count; i++)
        receiver_destroy(linkage->receivers[i]);
    strv_clear(&linkage->asked);
    free(linkage->receivers);
    free(linkage->folder);
    free(linkage);
}
