#include "launcher/local_files.h"

#include "common/file.h"
#include "rsl/template.h"

#include <stdlib.h>
#include <sys/stat.h>

bool local_file_is_in_place(const struct run *run, const struct job_file *file, const char *path)
{
    const char *directory = run->job->subjobs[file->subjob].directory;
    struct words variables = {0};
    struct stat near, far;
    struct error ignored;

    if (!run->plan.throwaway || !file->near || !directory)
        return false;
    if (getenv("HOME"))
        words_set(&variables, "HOME", getenv("HOME"));
    char *template = path_join(directory, file->near);
    char *at_site = template_expand(template, &variables, &ignored);
    bool same = at_site && stat(at_site, &near) == 0 && stat(path, &far) == 0
                && near.st_dev == far.st_dev && near.st_ino == far.st_ino;
    words_clear(&variables);
    free(at_site);
    free(template);
    return same;
}
