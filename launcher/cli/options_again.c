/* --again: an earlier command line, with the options of this one laid over it. */
#include "common/util/text.h"
#include "launcher/cli/describe_file.h"
#include "launcher/cli/options_command.h"

static bool is_option(const char *word)
{
    return word && word[0] == '-' && word[1] && strcmp(word, "--") != 0;
}

/* Sites can be named in three ways, and a new one must displace them all. */
static bool names_sites(const struct option_row *row)
{
    return row->offset == offsetof(struct command, machine_file)
           || row->offset == offsetof(struct command, current.hosts)
           || row->offset == offsetof(struct command, local_sites);
}

static void add_words(struct strv *words, char **from, char **to)
{
    while (from < to)
        strv_add(words, *from++);
}

int options_find_again(char **words, struct again *again, struct error *err)
{
    struct use use;

    *again = (struct again){};
    for (char **start = words; is_option(*words); start = words) {
        if (options_step(&words, &use, err) < 0)
            return again->job ? -1 : 0;
        if (use.row->offset == offsetof(struct command, again)) {
            again->job = use.value;
        } else if (names_sites(use.row)) {
            add_words(&again->sites, start, words);
        } else {
            add_words(options_is_per_segment(use.row) ? &again->for_each : &again->for_all, start,
                      words);
        }
    }
    if (again->job && *words)
        return error_set(err, "--again runs the program that the job ran; remove \"%.100s\"",
                         *words);
    return again->job ? 1 : 0;
}

/* Copy the options at `*next`. Returns whether they name a job file. */
static bool copy_options(const struct again *again, char ***next, struct strv *words)
{
    bool has_file = false;
    struct error ignored;
    struct use use;

    for (char **start = *next; is_option(**next); start = *next) {
        bool is_known = options_step(next, &use, &ignored) == 0;
        has_file |= is_known && use.row->offset == offsetof(struct command, job_file);
        if (!is_known || !again->sites.count || !names_sites(use.row))
            add_words(words, start, *next);
    }
    return has_file;
}

static bool is_word(char **next, const char *word)
{
    return *next && strcmp(*next, word) == 0;
}

/* Copy one segment. The new options go after the old, since the last of a kind wins. */
static char **copy_segment(const struct again *again, char **next, bool is_first,
                           struct strv *words)
{
    bool has_file = copy_options(again, &next, words);
    char **program = is_word(next, "--") ? next + 1 : next, **end;

    if (!has_file && *program && describe_is_job_file(*program)) {
        add_words(words, next, program + 1);
        next = program + 1;
        copy_options(again, &next, words);
    }
    for (end = next; *end && !is_word(end, ":");)
        end++;
    if (is_first)
        strv_add_all(words, again->sites.items);
    strv_add_all(words, again->for_each.items);
    if (!*end)
        strv_add_all(words, again->for_all.items);
    add_words(words, next, end);
    return end;
}

void options_apply_again(const struct again *again, char **earlier, struct strv *words)
{
    for (char **next = copy_segment(again, earlier, true, words); *next;) {
        strv_add(words, *next);
        next = copy_segment(again, next + 1, false, words);
    }
}

void options_clear_again(struct again *again)
{
    strv_clear(&again->sites);
    strv_clear(&again->for_each);
    strv_clear(&again->for_all);
}
