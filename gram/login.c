#include "gram/login.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gass/cache/cache.h"

struct login *login_read(int fd, struct error *err)
{
    struct login *login = xcalloc(1, sizeof *login);
    json_t *json = json_read_fd(fd);
    struct session_settings settings;

    if (DECODE(session_settings, json, &settings, err) < 0)
        error_format(err, "--session is for the agent's own use; see gridagent --help");
    else
        *login = (struct login){
            .config = agent_config_parse(settings.config_path, settings.config_text, err),
            .subject = xstrdup(settings.subject),
            .may_act = settings.may_act,
            .folder = xstrdup(settings.folder),
            .host_subject = xstrdup(settings.host_subject),
            .port = settings.port,
        };
    CLEAR(session_settings, &settings);
    json_decref(json);
    if (login->config)
        return login;
    login_destroy(login);
    return nullptr;
}

char *login_cache_folder(const struct login *login)
{
    return login->config->cache ? xstrdup(login->config->cache)
                                : path_join(login->folder, CACHE_FOLDER);
}

char *login_job_folder(const struct login *login, const char *job)
{
    return xasprintf("%s/jobs/%s", login->folder, job);
}

void login_destroy(struct login *login)
{
    if (!login)
        return;
    agent_config_destroy(login->config);
    free(login->subject);
    free(login->folder);
    free(login->host_subject);
    free(login);
}
