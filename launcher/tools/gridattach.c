/* gridattach: a job's output from its start, then live, and then its result. */
#include "common/json.h"
#include "common/memory.h"
#include "launcher/output_file.h"
#include "launcher/printer.h"
#include "launcher/tools/site_client.h"
#include "launcher/tools/tool.h"
#include "launcher/tools/watch.h"
#include "protocol/event.h"
#include "protocol/plan.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static const char usage[] =
    "usage: gridattach [-l] JOB\n"
    "Print a job's output from its start, follow it, and exit as the job does.\n"
    "Interrupting gridattach leaves the job running.\n"
    "\n"
    "  -l, --prepend-rank  label each line with its rank\n"
    "  --help              print this and exit\n"
    "  --version           print the version and exit\n";

struct attachment {
    struct watch watch;
    struct plan plan;
    struct printer *printer;
    struct event_base *loop;
    size_t reading;
    struct error failure; /* empty if there is none */
};

/* One site's output: the copy that a detached job's coordinator keeps, or else the site's own. */
struct source {
    struct attachment *attachment;
    int copy;
    uint64_t offset;
    struct site_client *client;
    struct channel *stream;
};

static void print_record(void *printer, struct frame record, const char *body)
{
    if (record.type == OUTPUT_STDOUT || record.type == OUTPUT_STDERR)
        printer_take(printer, record.type, record.number, body, record.size);
}

static bool print_copies(struct attachment *attachment, struct source *sources)
{
    bool printed = false;

    for (size_t i = 0; i < attachment->plan.site_count; i++)
        printed |= output_file_read(sources[i].copy, &sources[i].offset, print_record,
                                    attachment->printer);
    printer_flush(attachment->printer);
    return printed;
}

static int follow_job(struct attachment *attachment, struct source *sources, struct error *err)
{
    for (;;) {
        /* The copies are whole before the status says that the job has ended. */
        int ended = watch_poll(&attachment->watch, err);
        bool printed = print_copies(attachment, sources);
        if (printer_errno(attachment->printer))
            return 0;
        if (printed) {
            attachment->watch.polls = 0;
            continue;
        }
        if (ended)
            return ended;
        printer_show_prompt(attachment->printer);
        watch_pause(&attachment->watch);
    }
}

static void stream_progressed(void *context)
{
    struct source *source = context;
    struct attachment *attachment = source->attachment;
    struct channel *stream = source->stream;
    struct frame record;
    struct error err;
    int started = rest_check_start(stream, &err);

    while (started > 0 && frame_peek(stream, &record)) {
        const char *bytes =
            (const char *)evbuffer_pullup(stream->input, FRAME_HEADER_SIZE + record.size);
        print_record(attachment->printer, record, bytes + FRAME_HEADER_SIZE);
        evbuffer_drain(stream->input, FRAME_HEADER_SIZE + record.size);
    }
    printer_flush(attachment->printer);
    if (started >= 0 && !stream->input_ended && !stream->failure
        && !printer_errno(attachment->printer))
        return;
    if (started > 0 && stream->failure)
        error_format(&err, "%s", stream->failure);
    /* A site that never had the job has no output to miss. */
    if (started < 0
            ? http_status(stream) != 404 || json_get_string(attachment->watch.status, "started")
            : stream->failure && !stream->input_ended) {
        site_client_explain(source->client, &err);
        error_format(&attachment->failure, "cannot read the job's output: %s", err.text);
    }
    channel_drop(&source->stream);
    if (--attachment->reading == 0)
        event_base_loopbreak(attachment->loop);
}

static int read_from_sites(struct attachment *attachment, struct source *sources, struct error *err)
{
    static const struct channel_handlers handlers = {stream_progressed, NULL, stream_progressed};

    attachment->loop = loop_create();
    for (unsigned i = 0; i < attachment->plan.site_count; i++) {
        struct source *source = &sources[i];
        if (!(source->client =
                  site_client_open(attachment->loop, attachment->plan.sites[i].contact, err)))
            return -1;
        source->stream = rest_open(site_client_http(source->client), "GET", "/v1/jobs/%s/output",
                                   plan_name_at(&attachment->plan, i).text);
        channel_end(source->stream);
        channel_watch(source->stream, &handlers, source);
        attachment->reading++;
    }
    event_base_dispatch(attachment->loop);
    *err = attachment->failure;
    return err->text[0] ? -1 : 0;
}

static int attach(struct attachment *attachment, bool has_copies, struct error *err)
{
    struct source *sources = xcalloc(attachment->plan.site_count, sizeof *sources);
    int result = watch_poll(&attachment->watch, err);

    for (unsigned i = 0; i < attachment->plan.site_count; i++) {
        sources[i] = (struct source){.attachment = attachment, .copy = -1};
        if (has_copies
            && (sources[i].copy = output_file_open(attachment->watch.record, i, err)) < 0)
            result = -1;
    }
    if (result >= 0 && !has_copies)
        result = read_from_sites(attachment, sources, err);
    if (result >= 0)
        result = follow_job(attachment, sources, err);
    printer_finish(attachment->printer);
    for (size_t i = 0; i < attachment->plan.site_count; i++) {
        channel_destroy(sources[i].stream);
        site_client_destroy(sources[i].client);
        if (sources[i].copy >= 0)
            close(sources[i].copy);
    }
    free(sources);
    return result;
}

static int open_and_attach(struct attachment *attachment, struct options *options,
                           struct error *err)
{
    json_t *saved = job_record_read(attachment->watch.record, JOB_RECORD_JOB, err);
    int result =
        saved ? plan_from_json(json_object_get(saved, "plan"), &attachment->plan, err) : -1;
    bool has_copies = json_get_flag(saved, "detach");
    long ranks = 0;

    options->label_output |= json_get_flag(saved, "label_output");
    json_decref(saved);
    for (size_t i = 0; i < attachment->plan.subjob_count; i++)
        ranks += attachment->plan.subjobs[i].count;
    if (result < 0 || !(attachment->printer = printer_create(options, ranks, err)))
        return -1;
    result = attach(attachment, has_copies, err);
    errno = printer_errno(attachment->printer);
    if (errno == EPIPE)
        exit(EXIT_BY_SIGNAL + SIGPIPE);
    if (errno)
        result = error_set(err, "cannot write the job's output: %m");
    printer_destroy(attachment->printer);
    return result;
}

int main(int argc, char **argv)
{
    static const struct option known[] = {
        {"l", no_argument, NULL, 'l'}, {"prepend-rank", no_argument, NULL, 'l'}, TOOL_OPTIONS};
    struct options options = {.quiet = true};
    struct attachment attachment = {0};
    struct error err;

    while (tool_next_option(argc, argv, known, usage) != -1)
        options.label_output = true;
    if (optind != argc - 1)
        tool_refuse("name one job");
    int status = watch_open(&attachment.watch, argv[optind], &err) < 0
                         || open_and_attach(&attachment, &options, &err) < 0
                     ? tool_fail(&err)
                     : watch_conclude(&attachment.watch);
    if (attachment.loop)
        event_base_free(attachment.loop);
    plan_clear(&attachment.plan);
    watch_clear(&attachment.watch);
    return status;
}
