#include "launcher/cli/describe_mistakes.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "launcher/cli/describe_file.h"
#include "rsl/nearest.h"

#include <string.h>
#include <unistd.h>

/* Find `path` plus a job file's ending, or else the most similar name there. To free, or nullptr.
 */
static char *find_similar(const char *path, bool job_files_only)
{
    char *folder = path_parent(path), *similar = nullptr;
    struct nearest nearest = {.wrong = basename(path)};
    size_t length = strlen(nearest.wrong);
    struct strv names = {};

    folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        bool is_job_file = describe_is_job_file(name);
        if (is_job_file && strncmp(name, nearest.wrong, length) == 0 && name[length] == '.')
            nearest = (struct nearest){nearest.wrong, name, 0};
        else if (is_job_file || !job_files_only)
            nearest_offer(&nearest, name);
    }
    if (nearest.best)
        similar = xasprintf("%.*s%s", (int)(nearest.wrong - path), path, nearest.best);
    strv_clear(&names);
    free(folder);
    return similar;
}

int describe_advise_on_path(const char *path, const char *otherwise, struct error *err)
{
    bool is_absent = access(path, F_OK) < 0;

    if (strchr(err->text, ';')) /* the message already has advice */
        return -1;
    if (text_after(path, "/dev/") && !text_after(path, "/dev/shm/"))
        return error_set(err, "%s; save a stream in a file first, or pipe it into gridrun",
                         err->text);
    if (is_absent && strpbrk(basename(path), "*?"))
        return error_set(err, "%s; only --in and --out take patterns, so name the file", err->text);
    char *similar = is_absent ? find_similar(path, false) : nullptr;
    nearest_advise(&(struct nearest){.best = similar}, otherwise, err);
    free(similar);
    return -1;
}

static int doubt_job_file(const char *program, struct error *err)
{
    if (describe_holds_job(program))
        return error_set(
            err,
            "%s is taken for a program, by its name; to read it as a job file, write -globusrsl %s",
            program, program);
    char *similar = access(program, F_OK) < 0 ? find_similar(program, true) : nullptr;
    int result = similar
                     ? error_set(err, "there is no program or job file %s here; did you mean %s?",
                                 program, similar)
                     : 0;

    free(similar);
    return result;
}

int describe_doubt_program(const char *program, bool stands_alone, struct error *err)
{
    if (!program[strspn(program, "0123456789")])
        return error_set(err, "%s is taken for the program; for that many ranks, write -n %s",
                         program, program);
    if (program[strcspn(program, "/=")] == '=')
        return error_set(err, "%s is taken for the program; to set a variable, put -genv before it",
                         program);
    if (program[strcspn(program, "/ ")] == ' ')
        return error_set(err,
                         "all of \"%s\" is taken for the program's name; remove the quotes, or put "
                         "sh -c before them",
                         program);
    return stands_alone ? doubt_job_file(program, err) : 0;
}
