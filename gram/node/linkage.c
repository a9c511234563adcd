#include "gram/node/linkage.h"

#include "common/io/rest.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "gass/cache/piece.h"
#include "gass/mpi_kinds.h"
#include "gass/transfer/file_stream.h"
#include "gram/node/bridges.h"
#include "gram/node/environment.h"
#include "gram/node/wrapper.h"
#include "transport/gateway/rank_contract.h"

#include <string.h>

struct linkage {
    struct node *node;
    struct command_line *line;
    bool may_stage;
    linkage_handler *handler;
    void *context;
    char *folder;      /* of the staged libraries; nullptr until one is needed */
    struct strv asked; /* "NAME=" */
    struct receiver **receivers;
    size_t receiver_count, received;
    struct subjob_mpi mpi;
    struct error sentence, fetch_failure;
};

static void describe_mpi(struct linkage *linkage, const struct libraries *libraries)
{
    const char *name = basename(linkage->line->path);
    struct mpi_identity mpi = mpi_inspect(libraries, &linkage->line->environment);

    if (!mpi.path)
        error_format(&linkage->sentence, "%s is not linked to a shared MPI library", name);
    else if (linkage->folder && text_after(mpi.path, linkage->folder))
        error_format(&linkage->sentence, "%s would use the submit host's %s (%s)", name,
                     basename(mpi.path), mpi.name);
    else
        error_format(&linkage->sentence, "%s would use the MPI in %s (%s)", name, mpi.path,
                     mpi.name);
    linkage->mpi.name = mpi.path ? xstrdup(mpi.name) : nullptr;
    linkage->mpi.routable = mpi.is_routable;
}

static void inspect(struct linkage *linkage, const struct libraries *libraries)
{
    struct libraries wrapped = {};
    bool is_wrapper = !mpi_identify(libraries).kind;

    if (is_wrapper)
        wrapper_list_libraries(linkage->line, &wrapped);
    describe_mpi(linkage, is_wrapper ? &wrapped : libraries);
    libraries_clear(&wrapped);
}

/* Whether the node lacks the program's MPI, and that is one whose libraries do not work away from
 * the rest of its installation. */
static bool lacks_rooted_mpi(const struct libraries *libraries)
{
    struct mpi_identity mpi = mpi_identify(libraries);

    return mpi.kind && mpi.kind->is_rooted && !mpi.path;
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

    if (mpi_check(libraries, program, linkage->node->orders->routes, err) < 0)
        return EXIT_GRIDRUN;
    if (lacks_rooted_mpi(libraries)) {
        error_format(err,
                     "cannot execute %s: it needs %s, which this node lacks; load it with --setup",
                     program, mpi_identify(libraries).kind->name);
        return EXIT_NOT_FOUND;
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

struct receiver *linkage_fetch(struct node *node, size_t subjob, const char *name, const char *path,
                               void (*done)(void *context, enum delivery outcome, const char *why),
                               void *context)
{
    struct receiver *receiver =
        receiver_create(node->loop, &(struct destination){.path = path}, done, context);
    struct channel *request = rest_open(node->manager, "POST", "/files/library");

    rest_send(request, ENCODE(library_request, (&(struct library_request){subjob, name})));
    receiver_read_answer(receiver, request);
    return receiver;
}

static void fetch(struct linkage *linkage, const char *name)
{
    if (strv_get(&linkage->asked, name) || strchr(name, '/') || library_is_of_the_system(name))
        return;
    strv_set(&linkage->asked, name, "");
    if (!linkage->folder)
        add_folder(linkage);
    char *path = path_join(linkage->folder, name);
    *ARRAY_APPEND(linkage->receivers, linkage->receiver_count) = linkage_fetch(
        linkage->node, linkage->line->program->subjob, name, path, library_arrived, linkage);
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
    struct strv others = {};

    for (size_t i = 0; i < missing->count; i++)
        if (strcmp(missing->items[i], RANK_LIBRARY_SONAME) != 0
            && strcmp(missing->items[i], RANK_PMI2_SONAME) != 0)
            strv_add(&others, missing->items[i]);
    strv_clear(missing);
    *missing = others;
}

/* A library that has come may need others, so this is repeated until nothing new is lacking. */
static void check(struct linkage *linkage)
{
    struct command_line *line = linkage->line;
    struct libraries libraries = {};
    struct error why = {""};

    libraries_list(line->path, line->directory, line->environment.items, &libraries);
    /* A script, or a program without MPI, may run one that needs it. */
    bool may_use_pmi2 =
        libraries_find(&libraries, RANK_PMI2_SONAME) || !mpi_identify(&libraries).kind;
    line->links_gpu =
        libraries_find(&libraries, "libcuda") || libraries_find(&libraries, "libamdhip");
    excuse_preloaded(&libraries.missing);
    if (linkage->may_stage && !lacks_rooted_mpi(&libraries))
        fetch_lacking(linkage, &libraries);
    if (linkage->received == linkage->receiver_count) {
        if (linkage->node->orders->inspects_mpi)
            inspect(linkage, &libraries);
        if (!linkage->node->config->local)
            bridges_avoid(&line->environment, mpi_identify(&libraries).path);
        int code = judge(linkage, &libraries, &why);
        if (code == 0 && may_use_pmi2
            && environment_preload(&line->environment, RANK_PMI2_NAME, &why) < 0)
            code = EXIT_GRIDRUN;
        linkage->handler(linkage->context, code, why.text);
    }
    libraries_clear(&libraries);
}

struct linkage *linkage_check(struct node *node, struct command_line *line, bool may_stage,
                              linkage_handler *handler, void *context)
{
    struct linkage *linkage = xcalloc(1, sizeof *linkage);

    *linkage = (struct linkage){
        .node = node, .line = line, .may_stage = may_stage, .handler = handler, .context = context};
    linkage->mpi.subjob = line->program->subjob;
    check(linkage);
    return linkage;
}

void linkage_report(const struct linkage *linkage, struct node_ready *ready)
{
    if (!linkage->node->orders->inspects_mpi)
        return;
    strv_add(&ready->mpis, linkage->sentence.text);
    *ARRAY_APPEND(ready->libraries, ready->library_count) = linkage->mpi;
}

void linkage_destroy(struct linkage *linkage)
{
    if (!linkage)
        return;
    for (size_t i = 0; i < linkage->receiver_count; i++)
        receiver_destroy(linkage->receivers[i]);
    strv_clear(&linkage->asked);
    free(linkage->receivers);
    CLEAR(subjob_mpi, &linkage->mpi);
    free(linkage->folder);
    free(linkage);
}
