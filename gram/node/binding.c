#include "gram/node/binding.h"

#include "common/util/file.h"
#include "common/util/memory.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

/* Linux lists the processors that share a unit as "0-3,8-11". */
static void add_listed(const char *path, cpu_set_t *set)
{
    struct error ignored;
    char *list = file_read(path, CPU_SETSIZE * sizeof "1023,", nullptr, &ignored);

    for (char *at = list; at && *at >= '0' && *at <= '9'; at += *at == ',') {
        unsigned long first = strtoul(at, &at, 10),
                      last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (; first <= last && first < CPU_SETSIZE; first++)
            CPU_SET(first, set);
    }
    free(list);
}

static cpu_set_t unit_of(size_t processor, const char *unit)
{
    const char *file = !strcmp(unit, "core")     ? "topology/thread_siblings_list"
                       : !strcmp(unit, "socket") ? "topology/core_siblings_list"
                       : !strcmp(unit, "numa")   ? "node[0-9]*/cpulist"
                                                 : "none";
    char *pattern = xasprintf("/sys/devices/system/cpu/cpu%zu/%s", processor, file);
    glob_t found = {};
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(processor, &set);
    if (glob(pattern, 0, nullptr, &found) == 0)
        add_listed(found.gl_pathv[0], &set);
    globfree(&found);
    free(pattern);
    return set;
}

cpu_set_t binding_choose(const cpu_set_t *allowed, const char *unit, size_t position, size_t width)
{
    cpu_set_t *units = nullptr, seen, chosen;
    size_t count = 0;

    CPU_ZERO(&seen);
    CPU_ZERO(&chosen);
    for (size_t processor = 0; processor < CPU_SETSIZE; processor++) {
        if (!CPU_ISSET(processor, allowed) || CPU_ISSET(processor, &seen))
            continue;
        cpu_set_t *added = ARRAY_APPEND(units, count);
        *added = unit_of(processor, unit);
        CPU_OR(&seen, &seen, added);
    }
    if (strcmp(unit, "core") != 0 && strcmp(unit, "hwthread") != 0)
        width = 1;
    for (size_t i = 0; count && i < width; i++)
        CPU_OR(&chosen, &chosen, &units[(position * width + i) % count]);
    CPU_AND(&chosen, &chosen, allowed);
    free(units);
    return chosen;
}

size_t binding_count_processors(void)
{
    cpu_set_t allowed;

    /* This fails on a machine with more processors than a set holds. */
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    return (size_t)CPU_COUNT(&allowed);
}
