#include "gram/session/stdio_login.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "gass/install/runtime.h"
#include "gram/spool/spool_gc.h"
#include "protocol/event.h"

#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Point stderr and MONITOR_FD at /dev/null. There is no monitor to write to. Managers inherit
 * stderr, and ssh would wait for them to close it. */
static void leave_descriptors(void)
{
    const int fds[] = {STDIN_FILENO, STDOUT_FILENO, PROCESS_NULL, PROCESS_NULL};

    subprocess_keep_fds(fds, COUNT_OF(fds), true);
}

static int enter(struct login *login, struct error *err)
{
    const struct passwd *account = getpwuid(geteuid());

    if (account) {
        setenv("HOME", account->pw_dir, false);
        setenv("LOGNAME", account->pw_name, false);
    }
    setenv("PATH", LOGIN_PATH, false);
    login->folder = xstrdup(login->config->spool);
    if (folder_create(login->folder, S_IRWXU, err) < 0)
        return error_set(err, "%s; set \"spool\" under [site] in %s", err->text,
                         login->config->path);
    if (file_write_all(STDOUT_FILENO, PROTOCOL_GREETING, strlen(PROTOCOL_GREETING)) < 0)
        return error_set(err, "cannot write to stdout: %m");
    leave_descriptors();
    runtime_mark_used();
    return 0;
}

struct login *stdio_login_open(const char *config_path, struct error *err)
{
    struct login *login = xcalloc(1, sizeof *login);

    *login = (struct login){.subject = xstrdup("ssh"), .may_act = true, .kind = SITE_SSH};
    if (isatty(STDIN_FILENO))
        error_format(err,
                     "gridrun runs this through ssh; to use a site that way, name it ssh://HOST");
    else if ((login->config = agent_config_load_personal(config_path, err))
             && enter(login, err) == 0)
        return login;
    login_destroy(login);
    return nullptr;
}

void stdio_login_tidy(const struct login *login)
{
    if (!spool_gc_is_due(login->folder))
        return;
    spool_gc_run(login->folder, login->config->keep, login->config->keep_unfetched);
    runtime_remove_unused();
}
