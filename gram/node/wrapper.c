#include "gram/node/wrapper.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "gass/mpi_kinds.h"
#include "gram/node/executable.h"

#include <sys/stat.h>

/* Each program that is looked at costs the launch a millisecond. */
enum { SCRIPT_MAX = 8 << 10, WORDS_MAX = 200, PROGRAMS_MAX = 8 };

static const char separators[] = " \t\n;&|()<>\"'`";

static bool is_one_of(const char *word, const char *const *list)
{
    for (; *list; list++)
        if (strcmp(word, *list) == 0)
            return true;
    return false;
}

static bool is_shell(const char *path)
{
    return is_one_of(basename(path), (const char *[]){"sh", "bash", "dash", "zsh", "ksh", nullptr});
}

/* Add the words of a shell script, but for its comments. Returns false for any other file. */
static bool add_script(const char *path, struct strv *words)
{
    char *text = file_read(path, SCRIPT_MAX, nullptr, &(struct error){""});
    struct strv lines = {}, first = {};

    strv_split(&lines, text ? text : "", "\n");
    if (lines.count && text_after(lines.items[0], "#!"))
        strv_split(&first, lines.items[0] + strlen("#!"), " \t");
    bool is_script = first.count && is_shell(first.items[first.count - 1]);
    for (size_t i = 0; is_script && i < lines.count; i++)
        if (lines.items[i][strspn(lines.items[i], " \t")] != '#')
            strv_split(words, lines.items[i], separators);
    strv_clear(&first);
    strv_clear(&lines);
    free(text);
    return is_script;
}

static bool may_load_software(const struct strv *words)
{
    static const char *const commands[] = {".",     "source", "eval", "module", "ml",      "spack",
                                           "conda", "-l",     "-lc",  "-i",     "--login", nullptr};

    for (size_t i = 0; i < words->count; i++)
        if (is_one_of(words->items[i], commands) || text_after(words->items[i], "LD_")
            || strstr(words->items[i], "PATH=") || strstr(words->items[i], "_NETMOD"))
            return true;
    return false;
}

static bool names_file(const struct command_line *line, const char *word)
{
    char *path = path_join(line->directory, word);
    struct stat status;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);

    free(path);
    return is_file;
}

/* Returns whether the word names a program, whose libraries are then listed. */
static bool list_program(const struct command_line *line, const char *word,
                         struct libraries *libraries)
{
    char *path = nullptr;
    struct error ignored;
    bool is_program =
        executable_find(word, line->directory, false, &line->environment, &path, &ignored) == 0;

    if (is_program)
        libraries_list(path, line->directory, line->environment.items, libraries);
    free(path);
    return is_program;
}

/* Before the MPI program, any other file may be a script or a container's image. After it, files
 * are its arguments. Returns false where the search must give up. */
static bool take_word(const struct command_line *line, const char *word, struct libraries *found,
                      size_t *programs)
{
    const char *known = mpi_identify(found).path;
    struct libraries libraries = {};

    if (!list_program(line, word, &libraries))
        return known || !names_file(line, word);
    const char *mpi = mpi_identify(&libraries).path;
    bool goes_on = ++*programs <= PROGRAMS_MAX
                   && (known ? !mpi || strcmp(mpi, known) == 0 : libraries.found.count > 0);
    if (mpi && !known)
        *found = libraries;
    else
        libraries_clear(&libraries);
    return goes_on;
}

void wrapper_list_libraries(const struct command_line *line, struct libraries *libraries)
{
    struct strv words = {};
    size_t programs = 0;
    bool is_clear = !executable_is_script(line->path) || add_script(line->path, &words);

    for (size_t i = 1; i < line->arguments.count; i++)
        strv_split(&words, line->arguments.items[i], separators);
    is_clear = is_clear && words.count <= WORDS_MAX && !may_load_software(&words);
    for (size_t i = 0; is_clear && i < words.count; i++)
        is_clear = take_word(line, words.items[i], libraries, &programs);
    if (!is_clear)
        libraries_clear(libraries);
    strv_clear(&words);
}
