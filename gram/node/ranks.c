#include "gram/node/ranks.h"

#include "common/io/frame.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/subprocess.h"
#include "gram/node/binding.h"
#include "gram/node/environment.h"
#include "gram/node/limits.h"
#include "gram/node/open_checkpoint.h"
#include "gram/node/pmi/world.h"
#include "gram/node/rank_pages.h"
#include "gram/node/shm_leftovers.h"
#include "gram/node/spawn.h"
#include "gram/node/streams.h"
#include "gram/node_protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long the ranks' children, such as a tee, get to finish writing. */
static const double GRACE_SECONDS = 5;

struct rank {
    struct ranks *ranks;
    struct world_member member;
    const struct command_line *line;
    uint32_t number;
    int gateway, lifeline;
    pid_t pid; /* 0 unless it is running */
    bool reported;
    bool was_seen; /* it was alive when we last looked for an open checkpoint */
};

struct ranks {
    struct node *node;
    struct program *const *programs;
    size_t program_count;
    const char *carrier;
    struct node_world *worlds;
    struct rank *list;
    size_t world_count, count, running;
    struct limits *limits;
    struct streams *streams;
    struct rank_end *ends; /* not yet sent */
    size_t end_count;
    struct task *reporter, *terminator, *killer;
    time_t started;
    bool crowded, stopping;
    struct node_stop stop;
    double warned_at; /* on the monotonic clock; 0 if they were not */
    bool has_checkpoints;
    int last_signal;       /* that told them to save or to end */
    char *open_checkpoint; /* one that was being written as that was sent, or nullptr */
};

static void send_ends(void *context)
{
    struct ranks *ranks = context;

    if (!ranks->end_count)
        return;
    node_tell(ranks->node, MESSAGE(event_exit, "", "", ranks->ends, ranks->end_count));
    free(ranks->ends);
    ranks->ends = nullptr;
    ranks->end_count = 0;
}

/* The caller fills in how the rank ended; the rest of `end` is filled in here. */
static void report_end(struct rank *rank, struct rank_end end)
{
    struct ranks *ranks = rank->ranks;

    end.rank = rank->number;
    end.world = rank->member.world->first;
    end.alone = rank->member.world->size == 1;
    end.stopped = ranks->stopping;
    end.warned = ranks->warned_at;
    if (!rank->reported)
        *ARRAY_APPEND(ranks->ends, ranks->end_count) = end;
    rank->reported = true;
    task_soon(ranks->reporter);
}

static void rank_aborted(void *context, int code)
{
    report_end(context, (struct rank_end){.code = code, .aborted = true});
}

static void read_page(struct rank *rank)
{
    struct node *node = rank->ranks->node;
    const struct rank_page *page = rank->member.page;
    json_t *traffic = page_list_traffic(page, rank->member.world->first, rank->member.world->size);

    if (page->failure[0])
        node_fail(node, REASON_SITE, EXIT_GRIDRUN, "rank %u: %.*s", rank->number,
                  (int)sizeof page->failure, page->failure);
    if (page->note[0]) {
        struct error note;
        error_format(&note, "rank %u: %.*s", rank->number, (int)sizeof page->note, page->note);
        node_tell(node, MESSAGE(node_note, note.text));
    }
    if (traffic)
        frame_put_json(node->output->output, OUTPUT_TRAFFIC, rank->number, traffic);
}

/* A rank that exits has finished saving. One that is killed has, if it died of our signal, at which
 * no checkpoint was open. A shell gives its child's death as a status. */
static void doubt_checkpoint(const struct rank *rank, int signal, int code)
{
    const struct ranks *ranks = rank->ranks;
    bool died_as_told = ranks->last_signal && code == EXIT_BY_SIGNAL + ranks->last_signal;
    struct error why;

    if (code && ranks->open_checkpoint)
        error_format(&why, "rank %u was ended while %s was being written", rank->number,
                     ranks->open_checkpoint);
    else if (signal == SIGKILL && ranks->stopping)
        error_format(&why, "rank %u had to be killed, as it did not exit within --grace",
                     rank->number);
    else if (signal && !(died_as_told && rank->was_seen))
        error_format(&why, "rank %u was killed by %s", rank->number,
                     process_describe_signal(signal).text);
    else
        return;
    node_tell(ranks->node, MESSAGE(event_unsaved, why.text));
}

void ranks_reap(struct ranks *ranks, pid_t pid, int status)
{
    struct rank *rank = ranks->list;

    while (rank < ranks->list + ranks->count && rank->pid != pid)
        rank++;
    if (rank == ranks->list + ranks->count)
        return;
    rank->pid = 0;
    /* MPICH 4.2 and later tell PMI only at exit, which a rank may skip. */
    bool finalized = node_world_leave(&rank->member) || (rank->member.page->flags & RANK_FINALIZED);
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    int code = signal ? EXIT_BY_SIGNAL + signal : WEXITSTATUS(status);
    read_page(rank);
    if (ranks->has_checkpoints)
        doubt_checkpoint(rank, signal, code);
    report_end(rank, (struct rank_end){.code = code, .signal = signal, .finalized = finalized});
    /* If the warning killed a wrapper script, the program behind it has until the limit to save. */
    if (--ranks->running == 0 && !ranks->stopping && !(signal && signal == ranks->last_signal))
        task_after(ranks->killer, GRACE_SECONDS);
}

void ranks_signal(const struct ranks *ranks, int signal)
{
    for (size_t i = 0; i < ranks->count; i++)
        if (ranks->list[i].pid && kill(-ranks->list[i].pid, signal) < 0)
            kill(ranks->list[i].pid, signal);
}

/* Tell the user if the ranks left processes running, since killing those loses their output. */
static void note_stragglers(const struct ranks *ranks)
{
    if (waitid(P_ALL, 0, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT) < 0)
        return;
    if (ranks->has_checkpoints && (ranks->stopping || ranks->warned_at))
        node_tell(ranks->node,
                  MESSAGE(event_unsaved, "processes that the ranks had started had to be killed"));
    if (!ranks->stopping)
        node_tell(ranks->node,
                  MESSAGE(node_note,
                          "processes that the ranks left running were killed; if their work "
                          "matters, have the ranks wait for them"));
}

static void kill_the_rest(void *context)
{
    struct ranks *ranks = context;

    /* The ranks themselves must be reaped one by one, for their status. */
    if (ranks->running) {
        ranks_signal(ranks, SIGKILL);
        task_after(ranks->killer, 0.01);
        return;
    }
    note_stragglers(ranks);
    subprocess_kill_all();
    streams_cut_off(ranks->streams);
}

/* A process that is exiting gives up its program before its files. */
static bool holds_its_files(pid_t pid)
{
    char link[sizeof "/proc/2147483647/exe"], first;

    snprintf(link, sizeof link, "/proc/%u/exe", (unsigned)pid);
    return readlink(link, &first, 1) > 0;
}

/* The ranks stand still while we look, so that none begins to write before the signal comes. */
static void look_and_signal(struct ranks *ranks, int signal)
{
    ranks->last_signal = signal ? signal : SIGTERM;
    if (!ranks->has_checkpoints) {
        ranks_signal(ranks, signal);
        return;
    }
    ranks_signal(ranks, SIGSTOP);
    replace_text(&ranks->open_checkpoint, open_checkpoint_find(ranks->node));
    for (struct rank *rank = ranks->list; rank < ranks->list + ranks->count; rank++)
        rank->was_seen = holds_its_files(rank->pid);
    ranks_signal(ranks, signal);
    ranks_signal(ranks, SIGCONT);
}

void ranks_warn(struct ranks *ranks, int signal)
{
    if (ranks->warned_at || ranks->stopping)
        return;
    ranks->warned_at = time_monotonic();
    look_and_signal(ranks, signal);
}

static void terminate(void *context)
{
    struct ranks *ranks = context;

    look_and_signal(ranks, ranks->stop.number);
    task_after(ranks->killer, ranks->stop.grace);
}

void ranks_stop(struct ranks *ranks, const struct node_stop *message)
{
    double wait = ranks->warned_at ? ranks->warned_at + message->respite - time_monotonic() : 0;

    if (ranks->stopping)
        return;
    ranks->stopping = true;
    ranks->stop = *message;
    task_cancel(ranks->killer);
    if (wait > 0)
        task_after(ranks->terminator, wait);
    else
        terminate(ranks);
}

static void leave_nothing(const struct ranks *ranks)
{
    subprocess_kill_all();
    leftovers_remove_files(ranks->node->folder);
    for (size_t i = 0; i < ranks->count; i++)
        leftovers_remove_segments(ranks->list[i].member.page, ranks->started);
}

bool ranks_have_finished(struct ranks *ranks)
{
    if (ranks->running || !streams_have_ended(ranks->streams))
        return false;
    task_cancel(ranks->terminator);
    task_cancel(ranks->killer);
    leave_nothing(ranks);
    for (size_t i = 0; i < ranks->program_count; i++)
        program_note_stray_outputs(ranks->programs[i]);
    send_ends(ranks);
    return true;
}

void ranks_hear_rate(struct ranks *ranks, uint64_t bytes_per_second)
{
    for (size_t i = 0; i < ranks->world_count; i++)
        if (ranks->worlds[i].layout)
            ranks->worlds[i].layout->wan_rate = (uint32_t)MIN(bytes_per_second / 1024, UINT32_MAX);
}

static void warn_of_gpus(const struct rank *rank)
{
    if (rank->member.world->mode == MPI_MODE_CARRIED && rank->line->links_gpu
        && rank->member.site_rank == 0)
        node_tell(rank->ranks->node,
                  MESSAGE(node_note,
                          "the program uses GPUs, but the job was carried, so MPI cannot "
                          "take buffers in their memory; pass it buffers in host memory"));
}

void ranks_hear_mode(struct ranks *ranks, const struct node_mode *message)
{
    for (size_t i = 0; i < ranks->world_count; i++)
        if (ranks->worlds[i].first == message->world)
            node_world_decide(&ranks->worlds[i], message->carried);
    for (size_t i = 0; i < ranks->count; i++)
        if (ranks->list[i].member.world->first == message->world)
            warn_of_gpus(&ranks->list[i]);
}

void ranks_hear_fence(struct ranks *ranks, const struct node_fence *message)
{
    for (size_t i = 0; i < ranks->world_count; i++)
        node_world_hear(&ranks->worlds[i], message);
}

static bool is_first_of_line(const struct rank *rank)
{
    const struct rank *first = rank->ranks->list;

    while (first->line != rank->line)
        first++;
    return first == rank;
}

static int open_lifeline(struct rank *rank)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    rank->lifeline = ends[1];
    return ends[0];
}

static int open_descriptors(struct rank *rank, bool reads_stdin, struct rank_spawn *spawn)
{
    struct streams *streams = rank->ranks->streams;

    rank->member.page = page_create(rank->member.rank, rank->member.world->size, &spawn->page);
    if (!rank->member.page || node_world_join(&rank->member, &spawn->pmi, &spawn->carrier_pmi) < 0
        || (spawn->lifeline = open_lifeline(rank)) < 0
        || (spawn->output = streams_open_output(streams, rank->number, OUTPUT_STDOUT)) < 0
        || (spawn->error = streams_open_output(streams, rank->number, OUTPUT_STDERR)) < 0)
        return -1;
    spawn->site_rank = rank->member.site_rank;
    if (rank->ranks->crowded)
        rank->member.page->flags |= RANK_CROWDED;
    if (rank->line->input && is_first_of_line(rank))
        return (spawn->input = streams_open_file(rank->line->input)) < 0 ? -1 : 0;
    return reads_stdin && (spawn->input = streams_open_stdin(streams)) < 0 ? -1 : 0;
}

static int start_rank(struct rank *rank, bool reads_stdin)
{
    struct ranks *ranks = rank->ranks;
    struct node_world *world = rank->member.world;
    struct rank_spawn spawn = {
        .line = rank->line,
        .rank = rank->member.rank,
        .size = world->size,
        .site_size = world->site.size,
        .carrier = world->mode == MPI_MODE_DIRECT ? nullptr : ranks->carrier,
        .undecided = world->mode == MPI_MODE_AUTO,
        .carrier_pmi = -1,
        .local_rank = (long)world->member_count,
        .local_size = world->local_size,
        .position = (size_t)(rank - ranks->list),
        .input = -1,
        .output = -1,
        .error = -1,
        .pmi = -1,
        .page = -1,
        .lifeline = -1,
        .layout = world->layout_fd,
        .gateway = world->routed ? rank->gateway : -1,
    };
    struct error err;

    limits_take_gpus(ranks->limits, rank->line, &spawn.variables);
    pid_t pid = open_descriptors(rank, reads_stdin, &spawn) < 0
                    ? error_set(&err, "%m; ask for fewer ranks on a node")
                    : spawn_rank(&spawn, &err);

    if (pid < 0)
        node_fail(ranks->node, REASON_SITE,
                  errno == EMFILE || errno == EAGAIN || errno == ENOMEM ? EXIT_GRIDRUN
                                                                        : EXIT_CANNOT_EXECUTE,
                  "cannot start rank %u: %s", rank->number, err.text);
    const int given[] = {spawn.input, spawn.output,   spawn.error,      spawn.pmi,
                         spawn.page,  spawn.lifeline, spawn.carrier_pmi};
    for (size_t i = 0; i < COUNT_OF(given); i++)
        if (given[i] >= 0)
            close(given[i]);
    warn_of_gpus(rank);
    strv_clear(&spawn.variables);
    if (pid > 0)
        limits_watch(ranks->limits, rank->line, rank->number, pid);
    rank->pid = pid < 0 ? 0 : pid;
    if (pid > 0)
        ranks->running++;
    return pid < 0 ? -1 : 0;
}

static const struct command_line *find_line(const struct ranks *ranks, size_t subjob)
{
    for (size_t i = 0; i < ranks->program_count; i++)
        if (program_command_line(ranks->programs[i])->program->subjob == subjob)
            return program_command_line(ranks->programs[i]);
    return nullptr;
}

static void list_ranks(struct ranks *ranks, const struct node_start *start, struct head *head)
{
    size_t position = 0;

    for (size_t i = 0; i < ranks->node->orders->run_count && i < start->run_count; i++) {
        const struct slot_run *run = &ranks->node->orders->runs[i];
        const struct command_line *line = find_line(ranks, run->subjob);
        size_t world = start->runs[i].world;
        bool included = start->runs[i].included && line && world < ranks->world_count;
        for (uint32_t k = 0; included && k < run->count; k++) {
            uint32_t number = start->runs[i].first_rank + k;
            *ARRAY_APPEND(ranks->list, ranks->count) =
                (struct rank){.ranks = ranks,
                              .member = {.world = &ranks->worlds[world],
                                         .rank = number - ranks->worlds[world].first,
                                         .program = line->program,
                                         .environment = &line->environment,
                                         .aborted = rank_aborted},
                              .line = line,
                              .lifeline = -1,
                              .number = number,
                              .gateway = head_take_gateway_socket(head, position + k)};
            ranks->worlds[world].local_size++;
        }
        position += run->count;
    }
}

int ranks_write_proxy(struct node *node, const char *text)
{
    char *path = environment_proxy_path(node);
    struct error err;
    int result = text ? file_replace(path, text, strlen(text), S_IRUSR | S_IWUSR, &err) : 0;

    if (result < 0)
        node_fail(node, REASON_CREDENTIAL, EXIT_GRIDRUN, "%s", err.text);
    free(path);
    return result;
}

struct ranks *ranks_start(struct node *node, const struct node_start *message,
                          struct program *const *programs, size_t program_count, struct head *head,
                          const char *carrier)
{
    struct ranks *ranks = xcalloc(1, sizeof *ranks);
    bool sound = ranks_write_proxy(node, message->proxy) == 0;

    ranks->node = node;
    ranks->carrier = carrier;
    ranks->programs = programs;
    ranks->program_count = program_count;
    ranks->limits = limits_create(node);
    ranks->streams = streams_create(node);
    ranks->reporter = task_create(node->loop, send_ends, ranks);
    ranks->has_checkpoints = open_checkpoint_is_possible(node);
    ranks->terminator = task_create(node->loop, terminate, ranks);
    ranks->killer = task_create(node->loop, kill_the_rest, ranks);
    ranks->world_count = message->world_count;
    ranks->worlds = xcalloc(ranks->world_count, sizeof *ranks->worlds);
    for (size_t i = 0; i < ranks->world_count; i++) {
        node_world_init(&ranks->worlds[i], node, &message->worlds[i]);
        sound = sound && ranks->worlds[i].layout;
    }
    list_ranks(ranks, message, head);
    ranks->started = time(nullptr);
    ranks->crowded = ranks->count > binding_count_processors();
    for (struct rank *rank = ranks->list; rank < ranks->list + ranks->count; rank++) {
        rank->member.context = rank;
        rank->member.world->crowded = ranks->crowded;
        sound = sound && start_rank(rank, rank->number == message->stdin_rank) == 0;
        if (rank->gateway >= 0)
            close(rank->gateway);
    }
    return ranks;
}

void ranks_destroy(struct ranks *ranks)
{
    if (!ranks)
        return;
    ranks_signal(ranks, SIGKILL);
    leave_nothing(ranks);
    for (size_t i = 0; i < ranks->count; i++) {
        page_destroy(ranks->list[i].member.page, ranks->list[i].member.world->size);
        if (ranks->list[i].lifeline >= 0)
            close(ranks->list[i].lifeline);
    }
    for (size_t i = 0; i < ranks->world_count; i++)
        node_world_clear(&ranks->worlds[i]);
    limits_destroy(ranks->limits);
    streams_destroy(ranks->streams);
    free(ranks->ends);
    task_destroy(ranks->reporter);
    free(ranks->open_checkpoint);
    task_destroy(ranks->terminator);
    task_destroy(ranks->killer);
    free(ranks->worlds);
    free(ranks->list);
    free(ranks);
}
