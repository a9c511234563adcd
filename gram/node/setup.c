#include "gram/node/setup.h"

#include "common/file.h"
#include "common/memory.h"
#include "common/process.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RESULT_FD = 9, ENVIRONMENT_LIMIT = 4 << 20 };

struct setup {
    pid_t pid;
    int messages, result; /* files in memory */
};

/* The text is written for a POSIX shell, and "module" is usually a function of the account's own.
 */
static const char *choose_shell(const struct words *environment)
{
    const char *shell = words_get(environment, "SHELL");

    if (shell && (!strcmp(basename(shell), "bash") || !strcmp(basename(shell), "zsh")))
        return shell;
    return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
}

/* A profile may set PATH afresh, so the folders of $2 that it dropped are put back in front. */
static const char wrapper[] =
    "_left=$2: _kept=; while [ -n \"$_left\" ]; do _one=${_left%%:*} _left=${_left#*:}; "
    "case ::$PATH: in *:\"$_one\":*) ;; *) _kept=$_kept$_one: ;; esac; done; PATH=$_kept$PATH; "
    "eval \"set --; $1\" 9>&- && exec /usr/bin/env -0 >&9";

struct setup *setup_start(const char *script, const char *directory,
                          const struct words *environment, struct error *err)
{
    struct setup *setup = xcalloc(1, sizeof *setup);
    char *const arguments[] = {(char *)choose_shell(environment),
                               "-l",
                               "-c",
                               (char *)wrapper,
                               "setup",
                               (char *)script,
                               (char *)words_get(environment, "PATH"),
                               NULL};
    int fds[RESULT_FD + 1];

    setup->messages = memfd_create("messages", MFD_CLOEXEC);
    setup->result = memfd_create("environment", MFD_CLOEXEC);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = PROCESS_CLOSED;
    fds[STDIN_FILENO] = PROCESS_NULL;
    fds[STDOUT_FILENO] = fds[STDERR_FILENO] = setup->messages;
    fds[RESULT_FD] = setup->result;
    setup->pid = process_spawn(
        &(struct process_spec){NULL, arguments, environment->items, directory, fds, COUNT_OF(fds)},
        err);
    if (setup->pid >= 0)
        return setup;
    setup_destroy(setup);
    return NULL;
}

bool setup_is_process(const struct setup *setup, pid_t pid)
{
    return setup->pid == pid;
}

int setup_finish(struct setup *setup, int status, struct words *environment, struct error *err)
{
    size_t size = 0;

    setup->pid = -1;
    lseek(setup->result, 0, SEEK_SET);
    char *entries = file_read_fd(setup->result, ENVIRONMENT_LIMIT, &size, err);
    if (status != 0 || size == 0) {
        free(entries);
        if (status == 0)
            return error_set(err, "the setup ended its shell; remove its \"exit\" or \"exec\"");
        process_explain_end("it", setup->messages, status, err);
        return error_prefix(err, "the setup failed");
    }
    words_clear(environment);
    for (const char *entry = entries; entry < entries + size; entry += strlen(entry) + 1)
        words_add(environment, entry);
    free(entries);
    return 0;
}

void setup_destroy(struct setup *setup)
{
    if (!setup)
        return;
    close(setup->messages);
    close(setup->result);
    free(setup);
}
