#include "common/util/owner.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/text.h"
#include "common/util/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { BEAT_MILLISECONDS = 1000, NANOSECONDS = 1000000000 };

struct owner {
    char *folder;
    char *beat_path, *identity_path;
    unsigned long number;
    pthread_t heartbeat;
    int stop; /* an eventfd; -1 while there is no heartbeat */
    atomic_bool is_replaced;
};

/* `machine` outlasts a reboot. `boot` is equal for processes that see each other's ids. */
struct process_identity {
    uint64_t machine, boot, started;
    pid_t pid;
    char host[HOST_NAME_MAX + 1];
};

/* The folder's names, and what they say of its latest owner. */
struct claim_listing {
    const char *folder;
    struct strv names;
    unsigned long number; /* 0 if it has had none */
    uint64_t beat;        /* in nanoseconds since the epoch, by some host's clock */
};

/* FNV-1a. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

static uint64_t hash_file(uint64_t hash, const char *path)
{
    struct error ignored;
    char *text = file_read(path, PATH_MAX, nullptr, &ignored);

    hash = hash_text(hash, text);
    free(text);
    return hash;
}

static struct process_identity identify(pid_t pid)
{
    struct process_identity identity = {.pid = pid, .started = process_start_time(pid)};
    char pid_namespace[64] = "";

    gethostname(identity.host, sizeof identity.host - 1);
    for (char *slash; (slash = strchr(identity.host, '/'));)
        *slash = '_';
    (void)!readlink("/proc/self/ns/pid", pid_namespace, sizeof pid_namespace - 1);
    uint64_t name = hash_text(UINT64_C(0xcbf29ce484222325), identity.host);
    identity.machine = hash_file(name, "/etc/machine-id");
    identity.boot = hash_file(hash_text(name, pid_namespace), "/proc/sys/kernel/random/boot_id");
    return identity;
}

static char *path_of_beat(const char *folder, unsigned long number)
{
    return xasprintf("%s/owner.%lu", folder, number);
}

static char *path_of_identity(const struct owner *owner, pid_t pid)
{
    struct process_identity identity = identify(pid);

    return xasprintf("%s.is.%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%x.%s", owner->beat_path,
                     identity.machine, identity.boot, identity.started, (unsigned)pid,
                     identity.host);
}

/* Take a hexadecimal number and the dot after it. */
static uint64_t take_field(const char **text)
{
    char *end;
    uint64_t value = strtoull(*text, &end, 16);

    *text = *end ? end + 1 : end;
    return value;
}

static struct process_identity parse_identity(const char *text)
{
    struct process_identity identity;

    identity.machine = take_field(&text);
    identity.boot = take_field(&text);
    identity.started = take_field(&text);
    identity.pid = (pid_t)take_field(&text);
    snprintf(identity.host, sizeof identity.host, "%s", text);
    return identity;
}

static int create_exclusively(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

    return fd < 0 ? -1 : close(fd);
}

/* List the folder instead of looking names up, since NFS would cache that a name was absent. */
static int list_owners(const char *folder, struct claim_listing *listing)
{
    static const char prefix[] = "owner.";

    *listing = (struct claim_listing){.folder = folder};
    if (folder_list(folder, &listing->names) < 0)
        return -1;
    for (size_t i = 0; i < listing->names.count; i++) {
        const char *name = listing->names.items[i];
        if (!text_after(name, prefix))
            continue;
        char *end;
        unsigned long number = strtoul(name + strlen(prefix), &end, 10);
        if (!*end && number > listing->number)
            listing->number = number;
    }
    return 0;
}

static int read_beat(struct claim_listing *listing)
{
    char *path = path_of_beat(listing->folder, listing->number);
    struct statx status;
    int result = statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_MTIME, &status);

    if (result == 0)
        listing->beat = (uint64_t)status.stx_mtime.tv_sec * NANOSECONDS + status.stx_mtime.tv_nsec;
    free(path);
    return result;
}

/* What follows `prefix` in the first name that starts so, or nullptr. */
static const char *find_name(const struct claim_listing *listing, const char *prefix)
{
    for (size_t i = 0; i < listing->names.count; i++)
        if (text_after(listing->names.items[i], prefix))
            return listing->names.items[i] + strlen(prefix);
    return nullptr;
}

/* Seconds since this host first saw the present heartbeat. That time is noted in a file's name, so
 * that it carries over from one short command to the next. */
static double measure_silence(const struct claim_listing *listing,
                              const struct process_identity *self)
{
    char *prefix = xasprintf("owner.%lu.seen.%" PRIx64 ".", listing->number, self->boot);
    uint64_t now = (uint64_t)(time_monotonic() * NANOSECONDS), since = now;
    bool is_noted = false;

    for (size_t i = 0; i < listing->names.count; i++) {
        const char *name = listing->names.items[i];
        if (!text_after(name, prefix))
            continue;
        const char *fields = name + strlen(prefix);
        if (take_field(&fields) == listing->beat) {
            since = take_field(&fields);
            is_noted = true;
        } else {
            char *outdated = path_join(listing->folder, name);
            unlink(outdated);
            free(outdated);
        }
    }
    if (!is_noted) {
        char *note =
            xasprintf("%s/%s%" PRIx64 ".%" PRIx64, listing->folder, prefix, listing->beat, now);
        create_exclusively(note);
        free(note);
    }
    free(prefix);
    return since < now ? (double)(now - since) / NANOSECONDS : 0;
}

static double age_of_beat(const struct claim_listing *listing)
{
    return time_now() - (double)listing->beat / NANOSECONDS;
}

/* Whether the owner ran on this machine before its last boot. A host made from the same image can
 * have our name and id, but a live owner there would have beaten since we booted. */
static bool was_before_reboot(const struct claim_listing *listing,
                              const struct process_identity *owner,
                              const struct process_identity *self)
{
    struct timespec uptime;

    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return owner->machine == self->machine && age_of_beat(listing) > (double)uptime.tv_sec + 1;
}

static struct owner_status judge(const struct claim_listing *listing, double patience)
{
    char *prefix = xasprintf("owner.%lu.is.", listing->number);
    const char *named = find_name(listing, prefix);
    struct process_identity self = identify(getpid()), owner = parse_identity(named ? named : "");
    struct owner_status status = {.state = OWNER_GONE, .pid = owner.pid};

    free(prefix);
    memcpy(status.host, owner.host, sizeof status.host);
    if (!listing->beat)
        return status;
    if (owner.boot == self.boot) {
        if (process_is_alive(owner.pid, owner.started))
            status.state = OWNER_HERE;
    } else if (!was_before_reboot(listing, &owner, &self)) {
        double age = age_of_beat(listing);
        status.seems_recent = age > -OWNER_LATE_SECONDS && age < OWNER_LATE_SECONDS;
        status.silence = measure_silence(listing, &self);
        if (status.silence <= patience)
            status.state = OWNER_ELSEWHERE;
    }
    return status;
}

static struct owner_status look_once(const char *folder, double patience, unsigned long *number)
{
    struct owner_status status = {.state = OWNER_ELSEWHERE};
    struct claim_listing listing;
    int listed = list_owners(folder, &listing);

    if (listed < 0 ? errno == ENOENT : !listing.number)
        status.state = OWNER_NEVER;
    else if (listed == 0 && read_beat(&listing) == 0)
        status = judge(&listing, patience);
    *number = listing.number;
    strv_clear(&listing.names);
    return status;
}

/* Look twice before saying OWNER_GONE: the listed process may have passed the folder to its child
 * and exited since the listing. */
static struct owner_status look(const char *folder, double patience, unsigned long *number)
{
    struct owner_status status = look_once(folder, patience, number);

    return status.state == OWNER_GONE ? look_once(folder, patience, number) : status;
}

struct owner_status owner_look(const char *folder, double patience)
{
    unsigned long number;

    return look(folder, patience, &number);
}

static void free_owner(struct owner *owner)
{
    free(owner->identity_path);
    free(owner->beat_path);
    free(owner->folder);
    free(owner);
}

static int take_number(const char *folder, unsigned long number, struct owner **taken,
                       struct error *err)
{
    struct owner *owner = xcalloc(1, sizeof *owner);

    owner->folder = xstrdup(folder);
    owner->number = number;
    owner->stop = -1;
    owner->beat_path = path_of_beat(folder, number);
    owner->identity_path = path_of_identity(owner, getpid());
    if (create_exclusively(owner->beat_path) < 0) {
        int result = errno == EEXIST ? 0 : error_set(err, "cannot write in %s: %m", folder);
        free_owner(owner);
        return result;
    }
    if (create_exclusively(owner->identity_path) < 0) {
        error_format(err, "cannot write in %s: %m", folder);
        owner_release(owner);
        return -1;
    }
    *taken = owner;
    return 1;
}

int owner_claim(const char *folder, double patience, struct owner **owner, struct error *err)
{
    unsigned long number;
    struct owner_status status = look(folder, patience, &number);

    /* If the file server stalled, it may have answered us before the owner's next heartbeat. */
    if (status.state == OWNER_GONE && status.silence > 0) {
        sleep(OWNER_LATE_SECONDS);
        status = look(folder, patience, &number);
    }
    if (status.state == OWNER_HERE || status.state == OWNER_ELSEWHERE)
        return 0;
    return take_number(folder, number + 1, owner, err);
}

/* Parent and child both rename the file, so that it is done even if one of them dies. */
void owner_pass_to_child(struct owner *owner, pid_t forked)
{
    char *path = path_of_identity(owner, forked ? forked : getpid());

    rename(owner->identity_path, path);
    replace_text(&owner->identity_path, path);
    if (forked)
        free_owner(owner);
}

unsigned long owner_number(const struct owner *owner)
{
    return owner->number;
}

static void *beat(void *context)
{
    struct owner *owner = context;
    struct pollfd stop = {.fd = owner->stop, .events = POLLIN};

    while (poll(&stop, 1, BEAT_MILLISECONDS) <= 0) {
        struct claim_listing listing;
        utimensat(AT_FDCWD, owner->beat_path, nullptr, 0);
        if (list_owners(owner->folder, &listing) == 0 && listing.number > owner->number)
            owner->is_replaced = true;
        strv_clear(&listing.names);
    }
    return nullptr;
}

void owner_start_heartbeat(struct owner *owner)
{
    owner->stop = eventfd(0, EFD_CLOEXEC);
    if (owner->stop >= 0 && process_start_thread(&owner->heartbeat, beat, owner) < 0) {
        close(owner->stop);
        owner->stop = -1;
    }
}

bool owner_is_replaced(const struct owner *owner)
{
    return owner->is_replaced;
}

void owner_release(struct owner *owner)
{
    static const struct timespec never[2];

    if (!owner)
        return;
    if (owner->stop >= 0) {
        eventfd_write(owner->stop, 1);
        pthread_join(owner->heartbeat, nullptr);
        close(owner->stop);
    }
    utimensat(AT_FDCWD, owner->beat_path, never, 0);
    free_owner(owner);
}
