#include "gram/spool/claim.h"

#include "common/io/address.h"
#include "common/io/local_socket.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "gram/spool/site_record.h"
#include "protocol/event.h"
#include "protocol/journal.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

static json_t *read_part(const char *folder, const char *name)
{
    char *path = path_join(folder, name);
    struct error ignored;

    file_refresh(path);
    json_t *json = json_read_file(path, &ignored);
    free(path);
    return json;
}

static bool has_ended(const char *folder)
{
    json_t *record = read_part(folder, RECORD_FILE);
    bool ended = record_has_ended(record);

    json_decref(record);
    return ended;
}

static struct submission *read_submission(const char *folder)
{
    json_t *submitted = read_part(folder, RECORD_SUBMISSION_FILE);
    struct error ignored;
    struct submission *submission = submitted ? submission_from_json(submitted, &ignored) : nullptr;

    json_decref(submitted);
    return submission;
}

static double find_patience(const char *folder)
{
    struct submission *submission = has_ended(folder) ? nullptr : read_submission(folder);
    double lease = submission ? submission->plan.lease : 0;

    submission_destroy(submission);
    return MAX(lease, CLAIM_PATIENCE_MIN_SECONDS);
}

struct address_search {
    unsigned site;
    struct owner_status *owner;
};

static void note_address(void *context, unsigned origin, const char *text, size_t size)
{
    struct address_search *search = context;
    json_t *event = json_loadb(text, size, 0, nullptr);
    struct event_address address;

    if (origin == search->site && EVENT_READ(event_address, event, &address)) {
        snprintf(search->owner->host, sizeof search->owner->host, "%s", address.host);
        CLEAR(event_address, &address);
    }
    json_decref(event);
}

/* Whether the journal says that ssh reached the job's manager at an address that is not ours. */
static bool began_elsewhere(const char *folder, int journal, struct owner_status *owner)
{
    struct submission *submission = read_submission(folder);
    struct error ignored;

    if (submission)
        journal_replay(journal, note_address, &(struct address_search){submission->site, owner});
    submission_destroy(submission);
    if (!owner->host[0])
        return false;
    int trial = address_listen(owner->host, 0, &ignored);
    if (trial >= 0)
        close(trial);
    return trial < 0;
}

/* Managers of earlier versions named no owner, and only locked the journal. */
static struct claim_status look_for_old_manager(const char *folder)
{
    struct claim_status status = {.owner.state = OWNER_GONE};
    char *path = path_join(folder, JOURNAL_FILE);
    int journal = open(path, O_RDONLY | O_CLOEXEC);

    free(path);
    if (journal < 0)
        return status;
    bool is_bound = local_socket_is_bound(folder, RECORD_API_SOCKET);
    if (!is_bound && !has_ended(folder) && began_elsewhere(folder, journal, &status.owner)) {
        status.owner.state = OWNER_ELSEWHERE;
        status.is_old_version = true;
    } else if (is_bound || (flock(journal, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK)) {
        status.owner.state = OWNER_HERE;
    }
    close(journal);
    return status;
}

struct claim_status claim_look(const char *folder)
{
    struct claim_status status = {.owner = owner_look(folder, INFINITY), .patience = INFINITY};

    if (status.owner.state == OWNER_NEVER)
        return look_for_old_manager(folder);
    if (status.owner.state == OWNER_ELSEWHERE && status.owner.silence > OWNER_LATE_SECONDS)
        status.patience = find_patience(folder);
    if (status.owner.silence > status.patience)
        status.owner.state = OWNER_GONE;
    return status;
}

int claim_take(const char *folder, struct owner **owner, struct error *err)
{
    struct claim_status status = claim_look(folder);

    if (status.owner.state != OWNER_GONE)
        return 0;
    return owner_claim(folder, status.owner.silence > 0 ? status.patience : INFINITY, owner, err);
}
