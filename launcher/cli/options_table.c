/* The one table of options, which also makes --help. */
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "launcher/cli/options_command.h"
#include "protocol/plan.h"
#include "rsl/limit.h"
#include "rsl/location.h"
#include "transport/overlay/shape.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TARGET(type) (*(type *)use->target)

static int set_flag(const struct use *use, struct error *)
{
    TARGET(bool) = true;
    return 0;
}

static int set_number(const struct use *use, struct error *)
{
    TARGET(int) = (int)use->row->number;
    return 0;
}

static int read_count(const struct use *use, struct error *err)
{
    return number_parse(use->value, 1, use->row->number, &TARGET(long), err);
}

/* Hydra reads the whole part of "2.0", which is what Parsl writes. */
static int read_ranks_per_node(const struct use *use, struct error *err)
{
    const char *point = strchrnul(use->value, '.');
    bool is_decimal =
        use->command->names_nodes && *point && !point[1 + strspn(point + 1, "0123456789")];
    char *whole = xstrndup(use->value, is_decimal ? (size_t)(point - use->value) : SIZE_MAX);
    int result = number_parse(whole, 1, use->row->number, &TARGET(long), err);

    free(whole);
    return result;
}

static int read_number(const struct use *use, struct error *err)
{
    return number_parse(use->value, 0, use->row->number, &TARGET(long), err);
}

static int read_time(const struct use *use, struct error *err)
{
    return duration_parse(use->value, &TARGET(double), err);
}

static int read_moment(const struct use *use, struct error *err)
{
    return moment_parse(use->value, &TARGET(double), err);
}

static int read_wall_time(const struct use *use, struct error *err)
{
    return limit_parse_time(use->value, 1, &TARGET(double), err);
}

static int read_size(const struct use *use, struct error *err)
{
    return size_parse(use->value, 1 << 20, &TARGET(uint64_t), err);
}

/* Open MPI's qualifiers allow what gridrun allows anyway. */
static int read_binding(const struct use *use, struct error *err)
{
    const char *colon = strchrnul(use->value, ':');
    bool is_qualified = text_after(colon, ":overload") || text_after(colon, ":if-supported");
    char *level = xstrndup(use->value, is_qualified ? (size_t)(colon - use->value) : SIZE_MAX);
    int result = limit_parse_binding(level, &TARGET(char *), err);

    free(level);
    return result;
}

static int point_at_text(const struct use *use, struct error *)
{
    TARGET(const char *) = use->value;
    return 0;
}

static int check_folder_of(const char *path, struct error *err)
{
    char *folder = path_parent(path);
    int result = access(folder, W_OK | X_OK) < 0
                     ? error_set(err, "cannot write in %s: %m; name another place", folder)
                     : 0;

    free(folder);
    return result;
}

/* Check the path early: the report is written when the job ends, too late to choose another. */
static int read_report_path(const struct use *use, struct error *err)
{
    if (file_check_replaceable(use->value, err) < 0 || check_folder_of(use->value, err) < 0)
        return -1;
    return point_at_text(use, err);
}

static int read_stream_path(const struct use *use, struct error *err)
{
    struct stat status;

    if (stat(use->value, &status) < 0)
        return check_folder_of(use->value, err) < 0 ? -1 : point_at_text(use, err);
    if (S_ISDIR(status.st_mode))
        return error_set(err, "%s is a folder; name a file", use->value);
    if (access(use->value, W_OK) < 0)
        return error_set(err, "cannot write %s: %m; name another file", use->value);
    return point_at_text(use, err);
}

/* To Open MPI 5, the value of --output is a format and not a file. */
static int read_output_path(const struct use *use, struct error *err)
{
    static const char *const formats[] = {
        "tag",  "rank", "timestamp", "xml", "raw", "merge", "merge-stderr-to-stdout",
        "file", "dir",  "directory"};
    size_t length = strcspn(use->value, ",:=");

    for (size_t i = 0; use->command->names_nodes && i < COUNT_OF(formats); i++) {
        if (length != strlen(formats[i]) || strncasecmp(use->value, formats[i], length) != 0)
            continue;
        use->command->options.label_output = true;
        return i < 2 && !use->value[length]
                   ? 0
                   : error_set(
                         err, "of Open MPI's formats only tag is supported; for a file, write ./%s",
                         use->value);
    }
    return read_stream_path(use, err);
}

static int copy_text(const struct use *use, struct error *)
{
    free(TARGET(char *));
    TARGET(char *) = xstrdup(use->value);
    return 0;
}

static int read_signal(const struct use *use, struct error *err)
{
    return limit_parse_signal(use->value, &(struct warning){}, err) < 0 ? -1 : copy_text(use, err);
}

/* Zero would mean the default. */
static int read_grace(const struct use *use, struct error *err)
{
    int result = read_wall_time(use, err);

    if (TARGET(double) == 0)
        TARGET(double) = 1;
    return result;
}

static int read_site_path(const struct use *use, struct error *)
{
    free(TARGET(char *));
    TARGET(char *) = location_quote_site_path(use->value);
    return 0;
}

static int read_software(const struct use *use, struct error *err)
{
    if (TARGET(struct location).path)
        return error_set(err, "a segment takes one tree; put all in one");
    return location_on_submit_host(use->value, use->target, err);
}

static int add_line(const struct use *use, struct error *)
{
    char *before = TARGET(char *);

    TARGET(char *) = before ? xasprintf("%s\n%s", before, use->value) : xstrdup(use->value);
    free(before);
    return 0;
}

static int add_word(const struct use *use, struct error *)
{
    strv_add(use->target, use->value);
    return 0;
}

static int read_hosts(const struct use *use, struct error *err)
{
    return machines_parse_list(use->value, use->target, err);
}

static int read_local(const struct use *use, struct error *err)
{
    use->command->options.local = true;
    return use->value ? read_count(use, err) : 0;
}

static int read_stdin_rank(const struct use *use, struct error *err)
{
    TARGET(long) = OPTIONS_NO_STDIN;
    if (strcasecmp(use->value, "none") != 0 && read_number(use, err) < 0)
        return error_set(err, "\"%s\" is not a rank; write one, or none", use->value);
    return 0;
}

/* For an option whose values are "auto|OTHER": set the target to true for OTHER. */
static int read_unless_auto(const struct use *use, struct error *err)
{
    const char *other = strchr(use->row->values, '|') + 1;

    TARGET(bool) = strcasecmp(use->value, other) == 0;
    if (!TARGET(bool) && strcasecmp(use->value, "auto") != 0)
        return error_set(err, "\"%s\" is not a choice; write auto or %s", use->value, other);
    return 0;
}

static int read_mpi_mode(const struct use *use, struct error *err)
{
    static const char *const names[] = {
        [MPI_MODE_AUTO] = "auto", [MPI_MODE_DIRECT] = "direct", [MPI_MODE_CARRIED] = "carried"};

    for (TARGET(int) = 0; TARGET(int) < (int)COUNT_OF(names); TARGET(int)++)
        if (strcasecmp(use->value, names[TARGET(int)]) == 0)
            return 0;
    return error_set(err, "\"%s\" is not a choice; write auto, direct or carried", use->value);
}

static int read_shape(const struct use *use, struct error *err)
{
    return shape_find(use->value, 1, err) ? point_at_text(use, err) : -1;
}

#define AT(member) .offset = offsetof(struct command, member)
#define RUN(member) AT(options.member)
#define SEGMENT(member) AT(current.subjob.member)
#define RESOURCE(member) SEGMENT(resources.member)

enum { LOCAL_SITES_MAX = 256 };

const struct option_row option_rows[] = {
    {.help = "Where"},
    {"-n, -np", "N", "ranks", read_count, SEGMENT(count), JOB_MAX_RANKS},
    {"-ppn", "N", "ranks per node", read_ranks_per_node, RESOURCE(ranks_per_node), JOB_MAX_RANKS},
    {"-machinefile, -f, -hostfile", "FILE", "sites, one a line, each with a count", point_at_text,
     AT(machine_file)},
    {"-hosts, -host", "A,B:4", "the same on the command line", read_hosts, AT(current.hosts)},
    {"--nodes", nullptr, "those names are nodes that ssh reaches, not sites", set_flag,
     AT(names_nodes)},
    {"--local", "[=N]", "N throwaway sites on this machine", read_local, AT(local_sites),
     LOCAL_SITES_MAX},

    {.help = "What it needs"},
    {"-stage", nullptr, "send the program (default for ./app)", set_number, AT(stage), CHOICE_YES},
    {"-nostage", nullptr, "find the program at the site", set_number, AT(stage), CHOICE_NO},
    {"--stage-libs", nullptr, "also send libraries that a site lacks", set_flag,
     AT(shared.stage_libraries)},
    {"-wdir", "DIR", "working directory at the site", read_site_path, SEGMENT(directory)},
    {"--sync", nullptr, "send this folder, and bring home what changes", option_read_sync,
     AT(shared.sync)},
    {"--in", "PATH[=DEST]", "send a file, a folder, or all that match '*.dat'", option_read_input,
     AT(current.subjob)},
    {"--out", "PATH[=DEST]", "fetch one; in DEST %s is the site, %j the job", option_read_output,
     AT(current.subjob)},
    {"--exclude", "PATTERN", "leave these out of folders, as .gitignore would", option_read_exclude,
     AT(shared.exclude)},
    {"-genv", "NAME VALUE", "set a variable for every rank", option_read_variable,
     AT(shared.environment)},
    {"-x", "NAME[=VALUE]", "set one, or pass it on from here", option_read_variable,
     AT(shared.environment)},
    {"-genvlist", "A,B", "pass these variables on", option_read_variable_list,
     AT(shared.environment)},
    {"-genvall", nullptr, "pass on all but those about this host", set_number, AT(export_all),
     CHOICE_YES},
    {"-genvnone", nullptr, "undo -genvall", set_number, AT(export_all), CHOICE_NO},
    {"-env", "NAME VALUE", "-genv for one segment", option_read_variable, SEGMENT(environment)},
    {"-envlist", "A,B", "-genvlist for one segment", option_read_variable_list,
     SEGMENT(environment)},
    {"-envall", nullptr, "-genvall for one segment", set_number, AT(current.export_all),
     CHOICE_YES},
    {"-envnone", nullptr, "-genvnone for one segment", set_number, AT(current.export_all),
     CHOICE_NO},
    {"--software", "DIR", "send a tree, such as a conda environment, once", read_software,
     SEGMENT(software)},
    {"--setup", "TEXT", "shell text, run first on each node", add_line, SEGMENT(setup)},
    {"--no-inherit", nullptr, "take no files, software or setup from the first", set_flag,
     AT(current.inherits_nothing)},
    {"--cpus-per-rank", "N", "CPUs for each rank", read_count, RESOURCE(cpus_per_rank),
     JOB_MAX_PER_RANK},
    {"--gpus-per-rank, -gpus-per-proc", "N", "GPUs for each rank", read_number,
     RESOURCE(gpus_per_rank), JOB_MAX_PER_RANK},
    {"--mem-per-rank", "SIZE", "memory for each rank, such as 4G", read_size,
     RESOURCE(memory_per_rank)},
    {"--queue", "QUEUE", "the scheduler's queue", copy_text, RESOURCE(queue)},
    {"--project", "PROJECT", "the account to charge", copy_text, RESOURCE(project)},
    {"--walltime", "TIME", "the time to ask the scheduler for", read_wall_time,
     RESOURCE(wall_time)},
    {"--scheduler-arg", "ARG", "one more argument for the scheduler", add_word,
     RESOURCE(scheduler_arguments)},
    {"-bind-to", "WHAT", "none, hwthread, core, socket or numa", read_binding, AT(shared.bind_to)},

    {.help = "How it runs"},
    {"-l, -prepend-rank", nullptr, "label each line with its rank", set_flag, RUN(label_output)},
    {"--stdin", "none|RANK", "who reads stdin (0)", read_stdin_rank, RUN(stdin_rank),
     JOB_MAX_RANKS},
    {"--output", "FILE", "write stdout to a file", read_output_path, RUN(output_path)},
    {"--error", "FILE", "write stderr to a file", read_stream_path, RUN(error_path)},
    {"--route", "auto|tcp", "tcp sends every pair through the gateways", read_unless_auto,
     RUN(route_tcp)},
    {"--collectives", "auto|native", "native leaves all collectives to MPICH", read_unless_auto,
     RUN(native_collectives)},
    {"--mpi", "auto|direct|carried", "carried lets the sites' MPIs differ", read_mpi_mode,
     RUN(mpi)},
    {"--compress", "auto|off", "compress messages between sites where that is faster",
     read_unless_auto, RUN(no_compression)},
    {"--overlay", "SHAPE", "which sites link directly (auto)", read_shape, RUN(overlay)},
    {"--begin", "WHEN", "start no sooner: +2h, 18:00 or 2027-03-01T18:00", read_moment, RUN(begin)},
    {"--connect-timeout", "TIME", "to reach a site (10s)", read_time, RUN(connect_timeout)},
    {"--start-timeout", "TIME", "for a site to get ready (10m)", read_time, RUN(start_timeout)},
    {"--queue-timeout", "TIME", "for a site's queue (none)", read_time, RUN(queue_timeout)},
    {"--timeout", "TIME", "for the run (none)", read_time, RUN(timeout)},
    {"--lease", "TIME", "to wait for a site that is silent (5m)", read_time, RUN(lease)},
    {"--detach", nullptr, "print the job's id, and leave it running", set_flag, RUN(detach)},
    {"--name", "NAME", "a name for the job", point_at_text, AT(name)},
    {"--again", "JOB", "that job's command again; other options override", point_at_text,
     AT(again)},
    {"--report", "FILE", "write the job's report, as JSON", read_report_path, RUN(report_path)},
    {"-q, --quiet", nullptr, "no progress or notes", set_flag, RUN(quiet)},
    {"-v, --verbose", nullptr, "each step, with its time", set_flag, RUN(verbose)},

    {.help = "Long runs"},
    {"--signal", "SIG@TIME", "warn every rank that long before a time limit", read_signal,
     AT(long_run.signal)},
    {"--grace", "TIME", "from TERM to KILL at a limit or pre-emption (10s)", read_grace,
     AT(long_run.grace)},
    {"--checkpoint", "PATH", "send this if it exists, and keep its last whole state",
     option_read_checkpoint, AT(shared)},
    {"--retries", "N", "go on after a limit, pre-emption or lost node", read_number,
     AT(long_run.retries), JOB_MAX_RETRIES},

    {.help = "Job files, and running nothing"},
    {"-globusrsl, -globus-rsl", "FILE", "read a job file of any name", point_at_text, AT(job_file)},
    {"-configfile", "FILE", "read the \":\" segments from a file, one a line", point_at_text,
     AT(segments_file)},
    {"-dumprsl, -dump-rsl, -globus-dump-rsl", nullptr, "print the job as RSL", set_number,
     AT(action), ACTION_DUMP_RSL},
    {"--parse-tree", nullptr, "print an RSL file's tree as JSON", set_number, AT(action),
     ACTION_PARSE_TREE},
    {"--dry-run", nullptr, "have each site check its part", set_flag, AT(dry_run)},
    {"--explain", nullptr, "print where ranks go, routes and links", set_flag, RUN(explain)},
    {"--dot", nullptr, "print the sites and links for Graphviz", set_flag, RUN(draw)},
    {"-h, --help", nullptr, "print this", set_number, AT(action), ACTION_HELP},
    {"--version", nullptr, "print the version", set_number, AT(action), ACTION_VERSION},
    {},
};

bool options_is_per_segment(const struct option_row *row)
{
    return row->offset - offsetof(struct command, current) < sizeof(struct command_segment);
}

static void print_row(const struct option_row *row)
{
    const int column = 32;
    const char *values = row->values ? row->values : "";
    int width = printf("%s%s%s%s", options_is_per_segment(row) ? "* " : "  ", row->names,
                       strchr("[", values[0]) ? "" : " ", values);

    if (width > column - 2) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", column - width, "", row->help);
}

void options_print_help(void)
{
    puts("Usage: gridrun [options] JOB-FILE\n"
         "       gridrun [options] -n N program [args] [: [options] -n M program [args]]...\n"
         "       gridrun --again JOB [options]\n"
         "Run one MPI job across one or more sites.\n\n"
         "JOB-FILE ends in .rsl, .xrsl, .xml or .jsdl, is - for stdin, or is RSL text.\n"
         "Options take one dash or two. Those marked * belong to one \":\" segment.\n"
         "A TIME is seconds, or has a unit: 90s, 20m, 72h, 3d; or is 1:30:00.");
    for (const struct option_row *row = option_rows; row->help; row++) {
        if (!row->names)
            printf("\n%s:\n", row->help);
        else
            print_row(row);
    }
    puts("\nSee gridrun(1) and gridrun-rsl(5).");
}
