#include "gram/backend/allocate/batch_script.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gram/holder_protocol.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>

enum { HEADS_MAX = 16, LOG_LIMIT = 64 << 10 };

/* $0 is the script, and "$@" submits it. A site's own filters may print before the id. */
static const char guard_format[] =
    "trap '' PIPE; trap 'rm -f \"$0.key\"' EXIT; "
    "id=$(\"$@\" \"$0\" </dev/null); status=$?; rm -f \"$0\"; "
    "[ $status = 0 ] || { printf '%%s\\n' \"$id\" >&2; exit; }; "
    "id=$(printf '%%s\\n' \"$id\" | tail -n 1); printf '%%s\\n' \"$id\"; read -r _ && exit; "
    "for _ in 1 2 3 4 5 6 7 8 9 10; do (%s) >/dev/null 2>&1 && exit; sleep 1; done";

static bool may_reach_nodes(const struct ifaddrs *interface)
{
    const struct sockaddr *address = interface->ifa_addr;

    if (!address || (interface->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING)
        return false;
    return address->sa_family == AF_INET
           || (address->sa_family == AF_INET6
               && !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)address)->sin6_addr));
}

static void list_addresses(struct strv *heads)
{
    struct ifaddrs *interfaces = nullptr;
    char host[NI_MAXHOST];

    getifaddrs(&interfaces);
    for (const struct ifaddrs *at = interfaces; at && heads->count < HEADS_MAX; at = at->ifa_next)
        if (may_reach_nodes(at)
            && getnameinfo(at->ifa_addr, sizeof(struct sockaddr_in6), host, sizeof host, nullptr, 0,
                           NI_NUMERICHOST)
                   == 0)
            strv_add(heads, host);
    freeifaddrs(interfaces);
    if (!heads->count)
        strv_add(heads, "127.0.0.1");
}

/* One line of JSON, to free. */
static char *describe_holder(const struct allocation *allocation, size_t serial)
{
    struct holder_config config = {.node = allocation->helper_config, .serial = serial};

    if (config.node.head)
        strv_add(&config.heads, config.node.head);
    else
        list_addresses(&config.heads);
    json_t *json = ENCODE(holder_config, &config);
    char *text = json_print(json);
    json_decref(json);
    strv_clear(&config.heads);
    return text;
}

static void write_quoted(FILE *script, const char *before, const char *word)
{
    fprintf(script, "%s'", before);
    for (; *word; word++)
        fprintf(script, *word == '\'' ? "'\\%c'" : "%c", *word);
    fputc('\'', script);
}

static char *log_path(const struct allocation *allocation)
{
    return path_join(allocation->helper_config.run_folder, "batch.log");
}

/* The holder reads `config`, or else the file `key_path`. PATH is set since not every scheduler
 * passes it on, and the holder needs the scheduler's own commands. */
static char *compose(const struct allocation *allocation, const char *config, const char *key_path)
{
    char *text = nullptr, *log = log_path(allocation);
    size_t size;
    FILE *script = xcheck(open_memstream(&text, &size));

    write_quoted(script,
                 "#!/bin/sh\nexport PATH=", getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin");
    write_quoted(script, "\n[ ! -w ", allocation->helper_config.run_folder);
    write_quoted(script, " ] || exec 2>>", log);
    write_quoted(script, "\nexec ", allocation->helper);
    if (config)
        fprintf(script, " " HOLDER_OPTION " <<'END'\n%s\nEND", config);
    else
        write_quoted(script, " " HOLDER_OPTION " <", key_path);
    fputc('\n', script);
    fclose(script);
    free(log);
    return text;
}

static int write_files(const struct allocation *allocation, const struct scheduler *scheduler,
                       const char *path, size_t serial, struct error *err)
{
    char *config = describe_holder(allocation, serial), *key_path = xasprintf("%s.key", path);
    char *script = compose(allocation, scheduler->shows_scripts ? nullptr : config, key_path);
    int result =
        scheduler->shows_scripts ? file_replace(key_path, config, strlen(config), S_IRUSR, err) : 0;

    if (result == 0)
        result = file_replace(path, script, strlen(script), S_IRUSR, err);
    secret_free(script);
    secret_free(config);
    free(key_path);
    return result;
}

static int start_guard(struct allocation *allocation, const struct scheduler *scheduler,
                       const struct strv *request, char *path, int messages, struct error *err)
{
    struct strv command = {};

    strv_add_all(&command, (char *[]){"/bin/sh", "-c", nullptr});
    strv_take(&command, xasprintf(guard_format, scheduler->cancel));
    strv_add(&command, path);
    strv_add_all(&command, request->items);
    int socket = allocation_spawn(allocation,
                                  &(struct command_spec){command.items, PROCESS_SOCKET,
                                                         PROCESS_SOCKET, messages, nullptr},
                                  err)
                     .socket;
    strv_clear(&command);
    return socket;
}

/* A key that is not in the script lies in the home, which the nodes must then share. */
int batch_script_submit(struct allocation *allocation, const struct scheduler *scheduler,
                        const struct strv *request, size_t serial, int messages, struct error *err)
{
    char *folder = scheduler->shows_scripts ? path_in_state("nodes")
                                            : xstrdup(allocation->helper_config.run_folder);
    char *path = xasprintf("%s/%s-%zu", folder, allocation->job_name, serial);
    int socket = -1;

    if (folder_create(folder, S_IRWXU, err) == 0
        && write_files(allocation, scheduler, path, serial, err) == 0)
        socket = start_guard(allocation, scheduler, request, path, messages, err);
    free(path);
    free(folder);
    return socket;
}

char *batch_script_read_log(const struct allocation *allocation)
{
    char *path = log_path(allocation);

    file_refresh(path);
    char *text = file_read(path, LOG_LIMIT, nullptr, &(struct error){});
    free(path);
    return text ? text : xstrdup("");
}
