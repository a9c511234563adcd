#include "proxy/gridmap_audit.h"

#include "common/util/memory.h"
#include "proxy/gridmap.h"
#include "proxy/subject.h"

#include <pwd.h>
#include <uthash.h>

struct mapped_subject {
    char *subject;
    int line;
    UT_hash_handle hh;
};

struct gridmap_audit {
    struct audit *audit;
    const char *path;
    struct mapped_subject *mapped;
};

static void check_entry(void *context, const struct gridmap_entry *entry)
{
    struct gridmap_audit *check = context;
    const char *path = check->path;
    struct mapped_subject *mapped;

    if (entry->problem) {
        audit_report(check->audit, PROBLEM, path, entry->line, "%s", entry->problem);
        return;
    }
    char *subject = subject_normalize(entry->subject);
    HASH_FIND_STR(check->mapped, subject, mapped);
    if (mapped) {
        audit_report(
            check->audit, WARNING, path, entry->line,
            "line %d maps this subject already, so this one has no effect; remove one of them",
            mapped->line);
        free(subject);
        return;
    }
    mapped = xcalloc(1, sizeof *mapped);
    mapped->subject = subject;
    mapped->line = entry->line;
    HASH_ADD_KEYPTR(hh, check->mapped, subject, strlen(subject), mapped);
    if (!getpwnam(entry->account))
        audit_report(check->audit, WARNING, path, entry->line,
                     "there is no account %s; create it, or map the subject to another",
                     entry->account);
}

void gridmap_audit(struct audit *audit, const char *path)
{
    struct gridmap_audit state = {audit, path, nullptr}, *check = &state;
    struct error err;

    if (gridmap_visit(path, check_entry, check, &err) < 0)
        audit_report(check->audit, PROBLEM, path, 0, "%s", err.text);
    else if (!check->mapped)
        audit_report(check->audit, WARNING, path, 0,
                     "nobody is mapped yet; admit users with gridadmin map");
    struct mapped_subject *mapped = check->mapped;
    HASH_CLEAR(hh, check->mapped);
    while (mapped) {
        struct mapped_subject *next = mapped->hh.next;
        free(mapped->subject);
        free(mapped);
        mapped = next;
    }
}
