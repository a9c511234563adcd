#include "gram/node/pmix/namespace.h"

#include "common/util/memory.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

char *namespace_describe_node(const struct namespace *world, char *const *ranks)
{
    char host[HOST_NAME_MAX + 1] = "node", *line = nullptr;
    size_t size;
    FILE *out = xcheck(open_memstream(&line, &size));

    gethostname(host, sizeof host);
    /* PMIx drops a name's domain in some places and not in others. */
    if (!isdigit((unsigned char)host[0]))
        host[strcspn(host, ".")] = '\0';
    for (char *at = host; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            *at = '-';
    fprintf(out, "%ld %s", world->helper, *host ? host : "node");
    for (; *ranks; ranks++)
        fprintf(out, " %s", *ranks);
    fputc('\n', out);
    fclose(out);
    return line;
}

/* A list of nodes may name one host twice, and PMIx tells nodes apart by name. */
static char *name_node(const struct namespace *world, const char *host, long helper)
{
    for (size_t i = 0; i < world->node_count; i++)
        if (strcmp(world->nodes[i].name, host) == 0)
            return xasprintf("%s-helper%ld", host, helper);
    return xstrdup(host);
}

/* Returns the node's number at its site. */
static long read_node(struct namespace *world, char *line)
{
    long helper = strtol(line, &line, 10);
    char *rest;
    const char *host = strtok_r(line, " ", &rest);
    struct namespace_node node = {.name = name_node(world, host ? host : "", helper)};

    for (char *word; (word = strtok_r(nullptr, " ", &rest));) {
        unsigned long rank = strtoul(word, &word, 10);
        if (rank >= world->size || *word != ':')
            continue;
        world->places[rank] =
            (struct place){(uint32_t)world->node_count, (uint32_t)strtoul(word + 1, nullptr, 10),
                           (uint16_t)node.rank_count};
        *ARRAY_APPEND(node.ranks, node.rank_count) = (pmix_rank_t)rank;
    }
    *ARRAY_APPEND(world->nodes, world->node_count) = node;
    return helper;
}

int namespace_read(struct namespace *world, char *lines, struct error *err)
{
    size_t placed = 0, here = SIZE_MAX;
    char *rest;

    world->places = xcalloc(world->size, sizeof *world->places);
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(nullptr, "\n", &rest)) {
        if (read_node(world, line) == world->helper)
            here = world->node_count - 1;
        placed += world->nodes[world->node_count - 1].rank_count;
    }
    if (placed != world->size || here == SIZE_MAX)
        return error_set(err, "only some of the site's ranks use an MPI that needs PMIx; build a "
                              "site's programs with one MPI");
    world->here = &world->nodes[here];
    return 0;
}

static void print_name(FILE *out, const struct namespace_node *node)
{
    fputs(node->name, out);
}

static void print_ranks(FILE *out, const struct namespace_node *node)
{
    for (size_t i = 0; i < node->rank_count; i++)
        fprintf(out, i ? ",%u" : "%u", node->ranks[i]);
}

static char *format_list(const struct namespace_node *nodes, size_t count, char separator,
                         void (*print)(FILE *out, const struct namespace_node *node))
{
    char *text = nullptr;
    size_t size;
    FILE *out = xcheck(open_memstream(&text, &size));

    for (size_t i = 0; i < count; i++) {
        if (i)
            fputc(separator, out);
        print(out, &nodes[i]);
    }
    fclose(out);
    return text;
}

/* A list without ranges is a "regular expression" that every version of PMIx reads. */
static char *format_map(const struct namespace *world, char separator,
                        void (*print)(FILE *out, const struct namespace_node *node))
{
    char *list = format_list(world->nodes, world->node_count, separator, print);
    char *map = xasprintf("pmix[%s]", list);

    free(list);
    return map;
}

static pmix_data_array_t *describe_rank(const struct namespace *world, pmix_rank_t rank)
{
    const struct place *place = &world->places[rank];
    pmix_data_array_t *array = xcalloc(1, sizeof *array);
    struct attributes list = {};

    ATTRIBUTE(&list, PMIX_RANK, PMIX_PROC_RANK, .rank = rank);
    ATTRIBUTE(&list, PMIX_GLOBAL_RANK, PMIX_PROC_RANK, .rank = rank);
    ATTRIBUTE(&list, PMIX_APPNUM, PMIX_UINT32, .uint32 = place->appnum);
    ATTRIBUTE(&list, PMIX_LOCAL_RANK, PMIX_UINT16, .uint16 = place->local_rank);
    ATTRIBUTE(&list, PMIX_NODE_RANK, PMIX_UINT16, .uint16 = place->local_rank);
    ATTRIBUTE(&list, PMIX_NODEID, PMIX_UINT32, .uint32 = place->node);
    ATTRIBUTE(&list, PMIX_HOSTNAME, PMIX_STRING, .string = world->nodes[place->node].name);
    /* The list has room to spare, which thousands of them should not keep. */
    *array = (pmix_data_array_t){PMIX_INFO, list.count,
                                 xreallocarray(list.items, list.count, sizeof *list.items)};
    return array;
}

struct attributes namespace_list_attributes(const struct namespace *world)
{
    const struct namespace_node *here = world->here;
    char *folder = (char *)world->folder;
    struct attributes list = {};

    ATTRIBUTE(&list, PMIX_JOBID, PMIX_STRING, .string = (char *)world->name);
    ATTRIBUTE(&list, PMIX_UNIV_SIZE, PMIX_UINT32, .uint32 = world->size);
    ATTRIBUTE(&list, PMIX_JOB_SIZE, PMIX_UINT32, .uint32 = world->size);
    ATTRIBUTE(&list, PMIX_MAX_PROCS, PMIX_UINT32, .uint32 = world->size);
    ATTRIBUTE(&list, PMIX_JOB_NUM_APPS, PMIX_UINT32, .uint32 = 1);
    ATTRIBUTE(&list, PMIX_NUM_NODES, PMIX_UINT32, .uint32 = (uint32_t)world->node_count);
    ATTRIBUTE(&list, PMIX_NODE_MAP, PMIX_STRING, .string = format_map(world, ',', print_name));
    ATTRIBUTE(&list, PMIX_PROC_MAP, PMIX_STRING, .string = format_map(world, ';', print_ranks));
    ATTRIBUTE(&list, PMIX_LOCAL_PEERS, PMIX_STRING, .string = format_list(here, 1, 0, print_ranks));
    ATTRIBUTE(&list, PMIX_LOCAL_SIZE, PMIX_UINT32, .uint32 = (uint32_t)here->rank_count);
    ATTRIBUTE(&list, PMIX_TMPDIR, PMIX_STRING, .string = folder);
    ATTRIBUTE(&list, PMIX_NSDIR, PMIX_STRING, .string = folder);
    ATTRIBUTE(&list, PMIX_TDIR_RMCLEAN, PMIX_BOOL, .flag = true);
    for (pmix_rank_t rank = 0; rank < world->size; rank++)
        ATTRIBUTE(&list, PMIX_PROC_DATA, PMIX_DATA_ARRAY, .darray = describe_rank(world, rank));
    return list;
}
