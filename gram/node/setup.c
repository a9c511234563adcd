#include "gram/node/setup.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { RESULT_FD = 9, ENVIRONMENT_LIMIT = 4 << 20 };

struct setup {
    pid_t pid;
    int messages, result; /* files in memory */
    struct shell_state state;
};

/* Use the account's shell if it is bash or zsh, since "module" is usually a function defined there.
 * Other shells may not understand the setup, which is written for a POSIX shell. */
static const char *choose_shell(const struct strv *environment)
{
    const char *shell = strv_get(environment, "SHELL");

    if (shell && (!strcmp(basename(shell), "bash") || !strcmp(basename(shell), "zsh")))
        return shell;
    return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
}

/* A profile may set PATH afresh, so the folders of $2 that it dropped are put back in front. It
 * may also leave the working directory, $3. The result is a list of NUL-terminated fields: the
 * umask, the limits, the folder, and then the variables. */
static const char wrapper[] =
    "_left=$2: _kept=; while [ -n \"$_left\" ]; do _one=${_left%%:*} _left=${_left#*:}; "
    "case ::$PATH: in *:\"$_one\":*) ;; *) _kept=$_kept$_one: ;; esac; done; PATH=$_kept$PATH; "
    "{ [ . -ef \"$3\" ] || cd \"$3\"; } && eval \"set --; $1\" 9>&- && "
    "{ umask && printf '\\0' && /bin/cat /proc/self/limits && printf '\\0' && "
    "pwd -P && printf '\\0' && exec /usr/bin/env -0; } >&9";

struct setup *setup_start(const char *script, const char *directory, const struct strv *environment,
                          struct error *err)
{
    struct setup *setup = xcalloc(1, sizeof *setup);
    const char *path = strv_get(environment, "PATH");
    char *const arguments[] = {(char *)choose_shell(environment),
                               "-l",
                               "-c",
                               (char *)wrapper,
                               "setup",
                               (char *)script,
                               (char *)(path ? path : ""),
                               (char *)directory,
                               nullptr};
    int fds[RESULT_FD + 1];

    setup->result = subprocess_create_capture();
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = PROCESS_CLOSED;
    fds[STDIN_FILENO] = PROCESS_NULL;
    fds[STDOUT_FILENO] = fds[STDERR_FILENO] = PROCESS_CAPTURE;
    fds[RESULT_FD] = setup->result;
    struct subprocess shell =
        subprocess_start(&(struct process_spec){.arguments = arguments,
                                                .environment = environment->items,
                                                .directory = directory,
                                                .fds = fds,
                                                .fd_count = COUNT_OF(fds)},
                         err);
    setup->pid = shell.pid;
    setup->messages = shell.capture;
    if (setup->pid >= 0)
        return setup;
    setup_destroy(setup);
    return nullptr;
}

bool setup_is_process(const struct setup *setup, pid_t pid)
{
    return setup->pid == pid;
}

static rlim_t parse_limit(const char *text)
{
    return strcmp(text, "unlimited") == 0 ? RLIM_INFINITY : strtoull(text, nullptr, 10);
}

/* Below its heading, Linux's table has a row for each resource, in the order of their numbers. */
static void parse_limits(const char *table, struct shell_state *state)
{
    char soft[24], hard[24];

    for (const char *row = strchr(table, '\n');
         row && state->limit_count < COUNT_OF(state->limits)
         && sscanf(row + 1, "%*25c %23s %23s", soft, hard) == 2;
         row = strchr(row + 1, '\n'))
        state->limits[state->limit_count++] = (struct rlimit){parse_limit(soft), parse_limit(hard)};
}

static int parse_result(const struct strv *fields, struct shell_state *state,
                        struct strv *environment, struct error *err)
{
    enum { UMASK, LIMITS, DIRECTORY, VARIABLES };

    if (fields->count < VARIABLES)
        return error_set(err, "the setup ended its shell; remove its \"exit\" or \"exec\"");
    const char *line = fields->items[DIRECTORY];
    if (line[0] != '/')
        return error_set(err, "the setup ended in a folder that is gone; have it cd to another");
    state->directory = xstrndup(line, strlen(line) - strlen("\n"));
    state->umask = (mode_t)strtoul(fields->items[UMASK], nullptr, 8);
    parse_limits(fields->items[LIMITS], state);
    strv_clear(environment);
    strv_add_all(environment, fields->items + VARIABLES);
    return 0;
}

const struct shell_state *setup_finish(struct setup *setup, int status, struct strv *environment,
                                       struct error *err)
{
    struct strv fields = {};
    size_t size = 0;

    setup->pid = -1;
    if (status != 0) {
        subprocess_explain_end("it", setup->messages, status, err);
        error_prefix(err, "the setup failed");
        return nullptr;
    }
    lseek(setup->result, 0, SEEK_SET);
    char *text = file_read_fd(setup->result, ENVIRONMENT_LIMIT, &size, err);
    if (!text)
        return nullptr;
    for (const char *field = text; field < text + size; field += strlen(field) + 1)
        strv_add(&fields, field);
    int result = parse_result(&fields, &setup->state, environment, err);
    strv_clear(&fields);
    free(text);
    return result < 0 ? nullptr : &setup->state;
}

bool setup_await(struct setup *setup, double seconds, struct strv *environment)
{
    int status = subprocess_wait(setup->pid, seconds);

    if (status < 0)
        subprocess_end(setup->pid, true);
    return setup_finish(setup, status, environment, &(struct error){});
}

void setup_destroy(struct setup *setup)
{
    if (!setup)
        return;
    if (setup->messages >= 0)
        close(setup->messages);
    close(setup->result);
    free(setup->state.directory);
    free(setup);
}
