#include "launcher/cli/describe_file.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "launcher/cli/describe_mistakes.h"
#include "rsl/request.h"
#include "rsl/tree.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct job_text {
    struct source source;
    char *text, *translation; /* what the source points at */
    char *folder;
};

static bool has_suffix(const char *name, const char *suffix)
{
    const char *dot = strrchr(name, '.');

    return dot && strcasecmp(dot, suffix) == 0;
}

static bool is_rsl_text(const char *argument)
{
    const char *sign = argument + strspn(argument, " \t\r\n");

    return *sign && strchr("&+|", *sign) && strchr(sign, '(');
}

bool describe_is_job_file(const char *argument)
{
    return strcmp(argument, "-") == 0 || is_rsl_text(argument) || has_suffix(argument, ".rsl")
           || has_suffix(argument, ".xrsl") || has_suffix(argument, ".xml")
           || has_suffix(argument, ".jsdl");
}

/* In UTF-8 or UTF-16, with or without a byte-order mark. */
static bool is_xml(const char *bytes, size_t size)
{
    static const char before[] = " \t\r\n\xef\xbb\xbf\xff\xfe";
    size_t i = 0;

    while (i < size && memchr(before, bytes[i], sizeof before))
        i++;
    return bytes[i] == '<';
}

bool describe_holds_job(const char *path)
{
    struct stat status;
    struct error ignored;
    char *text = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                     ? file_read_text(path, SOURCE_MAX_BYTES, &ignored)
                     : nullptr;
    bool holds =
        text && (is_rsl_text(text) || strncmp(text, "(*", 2) == 0 || is_xml(text, strlen(text)));

    free(text);
    return holds;
}

static char *run_translator(char *program, const char *name, int input, struct error *err)
{
    const int fds[] = {input, PROCESS_CAPTURE, STDERR_FILENO};
    const struct process_spec spec = {.arguments = (char *[]){program, (char *)name, nullptr},
                                      .environment = environ,
                                      .fds = fds,
                                      .fd_count = COUNT_OF(fds)};
    int status = 0;

    /* If SIGCHLD was inherited as ignored, there would be no status to wait for. */
    signal(SIGCHLD, SIG_DFL);
    char *text = subprocess_run(&spec, JOB_MAX_BYTES, &status, err);
    if (status == 0)
        return text;
    if (text && *text && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_FAILURE)
        error_format(err, "%s", text);
    else
        error_format(err, "gridrun-xml failed on %s; install gridrun again", name);
    free(text);
    return nullptr;
}

/* XML is read by a program of its own, so that no other job pays for loading libxml2. */
static char *translate_xml(const char *name, const char *bytes, size_t size, struct error *err)
{
    int input = memfd_create("document", MFD_CLOEXEC);
    char *program = nullptr, *text = nullptr;

    if (input < 0 || pwrite(input, bytes, size, 0) != (ssize_t)size)
        error_format(err, "cannot hold %s in memory: %m", name);
    else if ((program = path_of_component("gridrun-xml", err)))
        text = run_translator(program, name, input, err);
    else
        error_format(err,
                     "%s is XML, and this gridrun has no gridrun-xml; write the job in RSL, or "
                     "build gridrun with libxml2",
                     name);
    if (input >= 0)
        close(input);
    free(program);
    return text;
}

static int read_bytes(const char *argument, struct job_text *file, size_t *size, struct error *err)
{
    if (is_rsl_text(argument)) {
        file->source.name = "<command line>";
        file->text = xstrdup(argument);
        *size = strlen(argument);
    } else if (strcmp(argument, "-") == 0) {
        file->source.name = "<stdin>";
        if (!(file->text = file_read_fd(STDIN_FILENO, SOURCE_MAX_BYTES, size, err)))
            return error_prefix(err, "cannot read the job from stdin");
    } else {
        file->source.name = argument;
        if (!(file->text = file_read(argument, SOURCE_MAX_BYTES, size, err)))
            return describe_advise_on_path(argument, "check the job file's path", err);
    }
    char *folder = path_parent(file->source.name);
    if (!(file->folder = realpath(folder, nullptr)))
        error_format(err, "cannot find the folder of %s: %m", file->source.name);
    free(folder);
    return file->folder ? 0 : -1;
}

static int job_file_load(const char *argument, struct job_text *file, struct error *err)
{
    size_t size;

    if (read_bytes(argument, file, &size, err) < 0)
        return -1;
    if (is_xml(file->text, size)
        && !(file->translation = translate_xml(file->source.name, file->text, size, err)))
        return -1;
    bool is_text = file_clean_text(file->text, size, err) == 0;
    if (!is_text && !file->translation)
        return error_prefix(err, "cannot read %s", file->source.name);
    file->source.text = file->translation ? file->translation : file->text;
    file->source.original = file->translation && is_text ? file->text : nullptr;
    return 0;
}

static void job_file_clear(struct job_text *file)
{
    free(file->text);
    free(file->translation);
    free(file->folder);
}

struct job *describe_read_file(const char *argument, struct error *err)
{
    struct job_text file = {};
    struct job *job = nullptr;

    if (job_file_load(argument, &file, err) == 0)
        job = request_read(&file.source, file.folder, has_suffix(file.source.name, ".xrsl"), err);
    job_file_clear(&file);
    return job;
}

int describe_print_tree(const char *argument, struct error *err)
{
    struct job_text file = {};
    struct rsl_node root = {};
    int result =
        job_file_load(argument, &file, err) < 0 ? -1 : tree_parse(&file.source, &root, err);

    if (result == 0) {
        json_t *tree = tree_to_json(&root);
        json_dumpf(tree, stdout, JSON_COMPACT);
        putchar('\n');
        json_decref(tree);
    }
    tree_clear(&root);
    job_file_clear(&file);
    return result;
}
