#include "rsl/xml/jsdl_amounts.h"

#include "common/util/memory.h"

#include <stdint.h>

enum quantity {
    PROCESSES,
    PROCESSES_PER_NODE,
    THREADS,
    NODES,
    CPUS,
    CPUS_PER_NODE,
    MEMORY,
    MEMORY_PER_NODE,
    MEMORY_PER_PROCESS,
    WALL_TIME,
    CPU_TIME,
    CPU_TIME_PER_NODE,
    QUANTITY_COUNT,
};

static const char *const element_names[QUANTITY_COUNT] = {
    [PROCESSES] = "NumberOfProcesses",
    [PROCESSES_PER_NODE] = "ProcessesPerHost",
    [THREADS] = "ThreadsPerProcess",
    [NODES] = "TotalResourceCount",
    [CPUS] = "TotalCPUCount",
    [CPUS_PER_NODE] = "IndividualCPUCount",
    [MEMORY] = "TotalPhysicalMemory",
    [MEMORY_PER_NODE] = "IndividualPhysicalMemory",
    [MEMORY_PER_PROCESS] = "MemoryLimit",
    [WALL_TIME] = "WallTimeLimit",
    [CPU_TIME] = "CPUTimeLimit",
    [CPU_TIME_PER_NODE] = "IndividualCPUTime",
};

/* A quantity that was not given is 0. */
struct amounts {
    int64_t of[QUANTITY_COUNT];
    const xmlNode *nodes[QUANTITY_COUNT];
};

static enum quantity quantity_of(const xmlNode *node)
{
    enum quantity quantity = PROCESSES;

    while (quantity < QUANTITY_COUNT && !element_is(node, element_names[quantity]))
        quantity++;
    return quantity;
}

bool jsdl_is_amount(const xmlNode *node)
{
    return quantity_of(node) < QUANTITY_COUNT;
}

static int check_range(struct document *document, const xmlNode *node, const char *)
{
    static const struct rule rules[] = {
        {"LowerBound", rule_part, nullptr}, {"UpperBound", rule_part, nullptr}, {}};

    return rules_apply_to_children(document, node, rules);
}

static int check_bounds(struct document *document, const xmlNode *node, const char *)
{
    /* These are alternatives, so there may be several. */
    static const struct rule rules[] = {
        {"Exact", rule_part, RULE_MAY_REPEAT},
        {"Range", check_range, nullptr},
        {"LowerBoundedRange", rule_part, nullptr},
        {"UpperBoundedRange", rule_part, nullptr},
        {},
    };

    return rules_apply_to_children(document, node, rules);
}

int jsdl_check_amount(struct document *document, const xmlNode *node)
{
    return rules_apply(document, node,
                       (struct rule[]){{(const char *)node->name, check_bounds, nullptr}, {}});
}

/* The element with the number to use: a range's lower bound, or its upper if it has no other. */
static const xmlNode *bound_of(const xmlNode *node)
{
    static const char *const bounds[] = {"Exact", "LowerBoundedRange", "LowerBound", "Range",
                                         "UpperBoundedRange"};

    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        if (element_child(node, bounds[i]))
            return bound_of(element_child(node, bounds[i]));
    return node;
}

static int read_amount(struct document *document, const xmlNode *node, struct amounts *amounts)
{
    enum quantity quantity = quantity_of(node);
    const double largest = quantity < MEMORY ? 1e9 : 1e15;

    if (amounts->nodes[quantity])
        return document_error(document, node, "<%s> is given twice; remove one", node->name);
    amounts->nodes[quantity] = node;
    char *text = element_text(bound_of(node)), *end;
    double amount = strtod(text, &end);
    /* An empty element is JSDL's nil, which leaves the choice open. */
    bool valid = !*text || (!*end && amount >= 1 && amount <= largest);
    free(text);
    if (!valid)
        return document_error(document, node, "<%s> must be a number from 1 to %g", node->name,
                              largest);
    amounts->of[quantity] = (int64_t)amount + ((double)(int64_t)amount < amount);
    return 0;
}

static int64_t at_least(int64_t floor, int64_t amount)
{
    return amount > floor ? amount : floor;
}

/* Rounds up; a `count` that was not given is one. */
static int64_t each(int64_t total, int64_t count)
{
    return (total + at_least(1, count) - 1) / at_least(1, count);
}

/* If the application gives no count of processes, derive it from the CPUs and nodes. */
static void derive_layout(int64_t *of)
{
    if (!of[PROCESSES_PER_NODE] && (of[PROCESSES] || of[CPUS] || of[NODES]))
        of[PROCESSES_PER_NODE] = of[CPUS_PER_NODE] / at_least(1, of[THREADS]);
    if (!of[PROCESSES] && of[CPUS])
        of[PROCESSES] = of[CPUS] / at_least(1, of[THREADS]);
    if (!of[PROCESSES])
        of[PROCESSES] = at_least(1, of[NODES]) * at_least(1, of[PROCESSES_PER_NODE]);
    int64_t per_node =
        of[PROCESSES_PER_NODE] ? of[PROCESSES_PER_NODE] : each(of[PROCESSES], of[NODES]);
    int64_t cpus = at_least(each(of[CPUS], of[PROCESSES]), each(of[CPUS_PER_NODE], per_node));
    if (!of[THREADS] && cpus > 1)
        of[THREADS] = cpus;
    of[MEMORY] = each(of[MEMORY], of[PROCESSES]);
    of[MEMORY_PER_NODE] = each(of[MEMORY_PER_NODE], per_node);
}

int jsdl_write_amounts(struct document *document, const xmlNode *application,
                       const xmlNode *resources)
{
    static const struct {
        enum quantity quantity;
        const char *attribute, *unit;
        int64_t unit_size;
    } relations[] = {
        {PROCESSES, "count", "", 1},
        {PROCESSES_PER_NODE, "ranks_per_node", "", 1},
        {THREADS, "cpus_per_rank", "", 1},
        {NODES, "host_count", "", 1},
        {MEMORY, "min_memory", "", 1 << 20},
        {MEMORY_PER_NODE, "mem_per_rank", "", 1 << 20},
        {MEMORY_PER_PROCESS, "max_memory", "", 1 << 20},
        {WALL_TIME, "max_wall_time", "s", 1},
        {CPU_TIME, "max_cpu_time", "s", 1},
        {CPU_TIME_PER_NODE, "cpu_time", "s", 1},
    };
    const xmlNode *parents[] = {application, resources};
    struct amounts amounts = {};

    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        FOR_EACH_ELEMENT (child, parents[i]) {
            if (jsdl_is_amount(child) && read_amount(document, child, &amounts) < 0)
                return -1;
        }
    }
    derive_layout(amounts.of);
    for (size_t i = 0; i < COUNT_OF(relations); i++) {
        const xmlNode *node = amounts.nodes[relations[i].quantity];
        int64_t amount = each(amounts.of[relations[i].quantity], relations[i].unit_size);
        if (amount > 0)
            document_line(document, node ? node : application, "(%s = %jd%s)",
                          relations[i].attribute, (intmax_t)amount, relations[i].unit);
    }
    return 0;
}
