#include "launcher/check/blacs.h"

#include "common/util/memory.h"
#include "rsl/template.h"
#include "rsl/variables.h"

#include <string.h>

/* The tester's stock inputs ask for tens of thousands of tests, each of several round trips. These
 * keep every kind of operation and scope, and add a matrix too large for one packet. The tester
 * reads the values at the start of each line, and ignores the words after them. */
static const struct {
    const char *name, *text;
} inputs[] = {
    {"bt.dat", "'gridcheck' title\n"
               "6 write to stdout\n"
               "'unused' output file\n"
               "'T' test point-to-point\n"
               "'T' test broadcasts\n"
               "'T' test reductions\n"
               "'T' test the rest\n"
               "2 data types\n'I' 'Z'\n"
               "0 verbosity\n"},
    {"sdrv.dat", "3 shapes\n'G' 'U' 'L'\n'E' 'U' 'N'\n"
                 "3 matrices\n1 9 70\n1 6 60\n1 11 70\n2 9 75\n"
                 "3 pairs\n0 0 1\n0 1 1\n0 1 0\n1 0 0\n"
                 "1 grid\n2\n2\n"},
    {"bsbr.dat", "3 scopes\n'R' 'C' 'A'\n"
                 "3 topologies\n' ' 'I' 'H'\n"
                 "2 shapes\n'G' 'L'\n'E' 'N'\n"
                 "2 matrices\n3 70\n5 60\n4 70\n3 75\n"
                 "1 source\n1\n1\n"
                 "1 grid\n2\n2\n"},
    {"comb.dat", "3 operations\n'+' '>' '<'\n"
                 "3 scopes\n'R' 'C' 'A'\n"
                 "0 repeatability\n0 coherence\n"
                 "1 topology\n' '\n"
                 "2 matrices\n3 70\n5 60\n4 70\n3 75\n4 -1\n"
                 "2 destinations\n1 -1\n0 -1\n"
                 "1 grid\n2\n2\n"},
};

static const char last_words[] = "The final auxiliary test is for BLACS_ABORT";

int blacs_prepare(const struct trials *trials, struct subjob *subjob, struct error *err)
{
    /* The inputs must not land among the user's own files. */
    free(subjob->directory);
    subjob->directory = xstrdup(TEMPLATE_OF(VARIABLE_JOB_DIRECTORY));
    /* Buffered output would be lost in the final abort. */
    strv_set(&subjob->environment, "GFORTRAN_UNBUFFERED_ALL", "y");
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        char *path = trials_write(trials, inputs[i].name, inputs[i].text, err);
        if (!path)
            return -1;
        *ARRAY_APPEND(subjob->inputs, subjob->input_count) =
            (struct transfer){.far = {PLACE_SUBMIT, path}, .near = xstrdup(inputs[i].name)};
    }
    return 0;
}

/* The tester's totals read "... TESTS; 9 PASSED, 0 SKIPPED, 0 FAILED". */
static bool tells_of_failure(const char *line)
{
    return strstr(line, "ERROR") || (strstr(line, "FAILED") && !strstr(line, " 0 FAILED"));
}

void blacs_judge(struct trial *trial)
{
    struct strv lines = {};
    const char *bad = nullptr;

    strv_split(&lines, trial->output, "\n");
    for (size_t i = 0; !bad && i < lines.count; i++)
        if (tells_of_failure(lines.items[i]))
            bad = lines.items[i] + strspn(lines.items[i], " ");
    if (bad)
        error_format(&trial->why, "BLACS's tester reports \"%.200s\"", bad);
    else if (trial->passed)
        error_format(&trial->why, "BLACS's tester ended without its last test, an abort");
    trial->passed = !bad && trial->reason == REASON_ABORT && strstr(trial->output, last_words);
    strv_clear(&lines);
}
