#include "gram/login.h"

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"

enum { SETTINGS_LIMIT = 8 << 20 };

static json_t *read_settings(int fd, struct error *err)
{
    char *text = file_read_fd(fd, SETTINGS_LIMIT, NULL, err);
    json_t *settings = text ? json_loads(text, 0, NULL) : NULL;

    free(text);
    return settings;
}

struct login *login_read(int fd, struct error *err)
{
    struct login *login = xcalloc(1, sizeof *login);
    json_t *settings = read_settings(fd, err);
    char *path = json_get_bytes(settings, "config_path");
    char *text = json_get_bytes(settings, "config_text");

    login->subject = json_get_bytes(settings, "subject");
    login->may_act = json_get_flag(settings, "may_act");
    login->folder = json_get_bytes(settings, "folder");
    login->host_subject = json_get_bytes(settings, "host_subject");
    login->port = (int)json_get_integer(settings, "port");
    if (path && text && login->subject && login->folder)
        login->config = agent_config_parse(path, text, err);
    else
        error_format(err, "--session is for the agent's own use; see gridagent --help");
    free(text);
    free(path);
    json_decref(settings);
    if (login->config)
        return login;
    login_destroy(login);
    return NULL;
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
