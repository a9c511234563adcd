/* The options of Hydra's, Open MPI's and Intel's mpiexec that are not gridrun's own. */
#include "common/util/memory.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "launcher/cli/options_command.h"
#include "rsl/template.h"

#include <string.h>

const struct option_synonym option_synonyms[] = {
    {"-c", "-n", nullptr},
    {"-N, -npernode, -perhost, -grr", "-ppn", nullptr},
    {"-pernode", "-ppn", "1"},
    {"-H, -hostlist", "-hosts", nullptr},
    {"-machine, -default-hostfile", "-machinefile", nullptr},
    {"-preload-binary", "-stage", nullptr},
    {"-wd", "-wdir", nullptr},
    {"-set-env", "-x", nullptr},
    {"-cpus-per-proc", "--cpus-per-rank", nullptr},
    {"-bind-to-core", "-bind-to", "core"},
    {"-bind-to-socket", "-bind-to", "socket"},
    {"-bind-to-none", "-bind-to", "none"},
    {"-tag-output", "-l", nullptr},
    {"-V, -info", "--version", nullptr},
    {"-app", "-configfile", nullptr},
    {"-bynode, -rr", "-map-by", "node"},
    {"-byslot, -bycore", "-map-by", "slot"},
    {},
};

static bool is_one_of(const char *word, const char *choices)
{
    struct strv words = {};
    bool found = false;

    strv_split(&words, choices, " ");
    for (size_t i = 0; i < words.count; i++)
        found |= strcasecmp(word, words.items[i]) == 0;
    strv_clear(&words);
    return found;
}

static int refuse_value(const char *value, const char *instead, struct error *err)
{
    return error_set(err, "\"%.100s\" is not supported; %s", value, instead);
}

/* The option asks for what gridrun does anyway, or tunes a part of another launcher. */
static int ignore(const struct use *, struct error *)
{
    return 0;
}

/* The option cannot change the result, but the user will miss what it prints. */
static int ignore_with_note(const struct use *use, struct error *)
{
    strv_take(&use->command->notes,
              xasprintf("%s has no effect; %s", use->spelling, use->row->help));
    return 0;
}

static int allow_oversubscribing(const struct use *use, struct error *)
{
    use->command->oversubscribes = true;
    return 0;
}

static int read_modifier(const struct use *use, const char *word, struct error *err)
{
    struct resources *asked = &use->command->shared.resources;

    if (strncasecmp(word, "pe=", strlen("pe=")) == 0)
        return number_parse(word + strlen("pe="), 1, JOB_MAX_PER_RANK, &asked->cpus_per_rank, err);
    if (strcasecmp(word, "oversubscribe") == 0)
        return allow_oversubscribing(use, err);
    return is_one_of(word, "nooversubscribe hwtcpus corecpus")
               ? 0
               : refuse_value(word, "leave it out", err);
}

/* `words` starts after "ppr". */
static int read_pattern(const struct use *use, char *const *words, struct error *err)
{
    if (!words[0] || !words[1] || strcasecmp(words[1], "node") != 0)
        return refuse_value(
            use->value, "give the ranks for a whole node with -ppn, and bind them with -bind-to",
            err);
    return number_parse(words[0], 1, JOB_MAX_RANKS,
                        &use->command->current.subjob.resources.ranks_per_node, err);
}

/* POLICY[:MODIFIER]..., where a policy may be ppr:N:node. */
static int read_mapping(const struct use *use, struct error *err)
{
    struct strv words = {};

    strv_split(&words, use->value, ":,");
    const char *policy = use->value[0] == ':' || !words.count ? "slot" : words.items[0];
    bool is_pattern = strcasecmp(policy, "ppr") == 0;
    int result = is_pattern ? read_pattern(use, words.items + 1, err)
                 : is_one_of(policy, "node slot core hwthread none")
                     ? 0
                     : refuse_value(policy,
                                    "ranks fill each node in order, and -bind-to gives each a "
                                    "socket or a NUMA domain",
                                    err);
    use->command->maps_by_node = strcasecmp(policy, "node") == 0;
    for (size_t i = is_pattern ? 3 : use->value[0] != ':'; result == 0 && i < words.count; i++)
        result = read_modifier(use, words.items[i], err);
    strv_clear(&words);
    return result;
}

static int read_pattern_option(const struct use *use, struct error *err)
{
    struct strv words = {};

    strv_split(&words, use->value, ":");
    int result = words.count ? read_pattern(use, words.items, err)
                             : refuse_value(use->value, "use -ppn", err);
    strv_clear(&words);
    return result;
}

static int read_ranking(const struct use *use, struct error *err)
{
    if (is_one_of(use->value, use->command->maps_by_node ? "node" : "slot core fill"))
        return 0;
    return refuse_value(use->value,
                        "ranks are numbered as they are placed, so use -map-by slot or node", err);
}

static int read_launcher(const struct use *use, struct error *err)
{
    if (!is_one_of(use->value, "fork manual"))
        return 0;
    return refuse_value(use->value,
                        "to run every rank on this machine, name no hosts or use --local", err);
}

static void set_for_all(const struct use *use, const char *prefix, const char *name,
                        const char *value)
{
    char *entry = xasprintf("%s%s=%s", prefix, name, value);

    strv_take(&use->command->shared.environment, template_quote(entry));
    free(entry);
}

/* An MCA parameter reaches Open MPI, or PMIx, as a variable. The row's help is its prefix. */
static int read_parameter(const struct use *use, struct error *err)
{
    if (!use->second_value)
        return error_set(err, "write a space between the name and the value, and no =");
    set_for_all(use, use->row->help, use->value, use->second_value);
    return 0;
}

/* As under Hydra, this steers MPICH's own TCP device alone. It would slow UCX, by taking it off
 * InfiniBand's own protocol. */
static int read_interface(const struct use *use, struct error *)
{
    set_for_all(use, "MPIR_CVAR_", "NEMESIS_TCP_NETWORK_IFACE", use->value);
    return 0;
}

#define ANY "VALUE"
#define SEE_EXPLAIN "--explain shows where ranks go"
#define USE_GDB "start the debugger as the program of one \":\" segment"

const struct option_row foreign_rows[] = {
    {.names = "-map-by", ANY, "", read_mapping},
    {.names = "-ppr", "N:node", "", read_pattern_option},
    {.names = "-rank-by", ANY, "", read_ranking},
    {.names = "-oversubscribe", nullptr, "", allow_oversubscribing},
    {.names = "-mca, -gmca, -omca, -gomca", "NAME VALUE", "OMPI_MCA_", read_parameter},
    {.names = "-pmixmca, -gpmixmca", "NAME VALUE", "PMIX_MCA_", read_parameter},
    {.names = "-iface", "INTERFACE", "", read_interface},
    {.names = "-launcher, -bootstrap", ANY, "", read_launcher},

    {.names = "-prtemca", "NAME VALUE", "", ignore},
    {.names = "-rmk, -demux, -topolib, -localhost, -prefix, -branch-count, -max-vm-size, -tmpdir, "
              "-personality, -hybrid-hosts, -memory-alloc-kinds",
     ANY,
     "",
     ignore},
    {.names = "-allow-run-as-root, -nooversubscribe, -use-hwthread-cpus, -noprefix, "
              "-enable-instant-on-support, -fwd-mpirun-port, -report-child-jobs-separately, "
              "-use-regexp, -novm, "
              "-hetero-nodes, -do-not-resolve, "
              "-disable-x, -disable-hostname-propagation, -enable-hostname-propagation, -pmi-port, "
              "-noconf, -ordered-output, -silent-abort, -leave-session-attached, -disable-recovery",
     nullptr,
     "",
     ignore},
    {.names = "-display-map, -display-allocation, -display-devel-map, -display-topo, "
              "-print-rank-map, -report-bindings, -output-proctable, -display-devel-allocation, "
              "-display-diffable-map",
     nullptr,
     SEE_EXPLAIN,
     ignore_with_note},
    {.names = "-display", ANY, SEE_EXPLAIN, ignore_with_note},
    {.names = "-print-all-exitcodes",
     nullptr,
     "--report lists each rank's exit code",
     ignore_with_note},
    {.names = "-prot", nullptr, "--report lists each pair's route", ignore_with_note},
    {.names = "-show-progress, -debug-daemons, -report-state-on-timeout, -get-stack-traces, -d, "
              "-debug-devel, -debug-daemons-file",
     nullptr,
     "-v shows each step",
     ignore_with_note},

    {.names = "-npersocket",
     "N",
     "give the ranks for a whole node with -ppn, and add -bind-to socket"},
    {.names = "-rf, -rankfile, -rankmap, -order-nodes, -hosts-group, -add-host, -add-hostfile",
     ANY,
     "list the nodes in the order of their ranks, with --nodes and -hosts or -f"},
    {.names = "-nolocal, -skip-launch-node",
     nullptr,
     "list the other nodes, with --nodes and -hosts or -f"},
    {.names = "-cpu-set, -cpu-list, -cpu-bind, -binding, -membind",
     ANY,
     "use -bind-to, or start the program through taskset or numactl"},
    {.names = "-output-filename, -outfile-pattern, -errfile-pattern, -outfile, -errfile, -xml-file",
     ANY,
     "use --output and --error, with -l to tell ranks apart"},
    {.names = "-merge-stderr-to-stdout", nullptr, "add 2>&1 to the command"},
    {.names = "-prepend-pattern", ANY, "use -l, which labels each line with its rank"},
    {.names = "-timestamp-output, -prepend-timestamp, -xml",
     nullptr,
     "lines can be labelled only with their rank, by -l"},
    {.names = "-s", nullptr, "use --stdin RANK for Intel's option, and -stage for Open MPI's"},
    {.names = "-preload-files", ANY, "send each file with --in"},
    {.names = "-path, -gpath", ANY, "give the program's whole path"},
    {.names = "-gwdir", ANY, "give -wdir in each segment"},
    {.names = "-ghost", ANY, "use -hosts"},
    {.names = "-genvexcl, -envexcl, -unset-env", ANY, "start the program through env -u"},
    {.names = "-prepend-env, -append-env", "NAME VALUE", "change the variable in --setup"},
    {.names = "-tune, -am", ANY, "set the MPI's parameters with --mca or -genv"},
    {.names = "-launcher-exec, -bootstrap-exec, -bootstrap-exec-args, -launch-agent",
     ANY,
     "nodes are reached by the scheduler's launcher, or else by ssh, which ~/.ssh/config can set "
     "up"},
    {.names = "-enable-x",
     nullptr,
     "no display is forwarded; give the ranks one with -genv DISPLAY"},
    {.names = "-gdb, -debug, -tv, -stop-in-init, -stop-in-app, -stop-on-exec", nullptr, USE_GDB},
    {.names = "-xterm, -gdb-args, -debugger, -gtool, -gtoolfile", ANY, USE_GDB},
    {.names = "-profile, -aps, -mps", nullptr, "--report has the job's times and traffic"},
    {.names = "-cartofile, -cf", ANY, "use -bind-to"},
    {.names = "-report-pid, -report-uri, -report-events",
     ANY,
     "--detach prints the job's id, which gridstat and gridcancel take"},
    {.names = "-hnp", ANY, "there is no standing virtual machine; remove the option"},
    {.names = "-max-restarts", ANY, "a failed rank always ends the job; remove the option"},
    {.names = "-set-cwd-to-session-dir", nullptr, "name a folder with -wdir"},
    {.names = "-index-argv-by-rank", nullptr, "a rank finds its number in PMI_RANK"},
    {.names = "-do-not-launch", nullptr, "use --dry-run"},
    {.names = "-disable-auto-cleanup, -enable-recovery, -continuous",
     nullptr,
     "a failed rank always ends the job; remove the option"},
    {.names = "-usize", ANY, "a job cannot grow, so its universe is its size; remove the option"},
    {.names = "-nameserver, -ompi-server",
     ANY,
     "separate jobs cannot connect; run them as one, between \":\""},
    {},
};
