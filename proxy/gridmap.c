#include "proxy/gridmap.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "proxy/folder_lock.h"
#include "proxy/subject.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_GRIDMAP = 64 * 1024 * 1024 };

static const char blanks[] = " \t";

/* Undo the escapes of the quoted text at `from`, in place. Returns what follows the closing quote,
 * or nullptr if there is none. */
static char *unquote(char *from)
{
    char *to = from;

    for (; *from != '"'; from++) {
        if (!*from)
            return nullptr;
        if (from[0] == '\\' && from[1] == 'x' && isxdigit((unsigned char)from[2])
            && isxdigit((unsigned char)from[3]) && strncmp(from + 2, "00", 2) != 0) {
            *to++ = (char)strtol((char[]){from[2], from[3], '\0'}, nullptr, 16);
            from += 3;
            continue;
        }
        if (from[0] == '\\' && (from[1] == '"' || from[1] == '\\'))
            from++;
        *to++ = *from;
    }
    *to = '\0';
    return from + 1;
}

static bool is_account(const char *text)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at <= ' ' || strchr("\"#,/:=\x7f", *at))
            return false;
    return *text && *text != '-';
}

/* Cuts `line` up. Returns what is wrong with it, or nullptr. */
static const char *parse_entry(char *line, struct gridmap_entry *entry)
{
    bool quoted = *line == '"';
    char *subject = line + quoted;
    char *rest = quoted ? unquote(subject) : subject + strcspn(subject, blanks);

    if (!rest)
        return "the subject's quote is not closed; end it with \"";
    if (*subject != '/')
        return "this is not a subject; write \"/O=Example/CN=Name\" account, with plain quotes";
    if (!quoted && *rest)
        *rest++ = '\0';
    char *account = rest + strspn(rest, blanks);
    size_t length = strcspn(account, ", \t");
    char next = account[length + strspn(account + length, blanks)];
    account[length] = '\0';
    /* In `/CN=Ada Byron ada`, Byron must not be taken for the account of /CN=Ada. */
    if (!quoted && next && next != ',' && next != '#')
        return "a subject with spaces needs quotes; put \" around it";
    if (!is_account(account))
        return "no account follows the subject; add the name of one";
    entry->subject = subject;
    entry->account = account;
    return nullptr;
}

/* Parse a line in place. Returns false for a blank line or a comment. */
static bool parse_line(char *line, int number, struct gridmap_entry *entry)
{
    line += strspn(line, blanks);
    *entry = (struct gridmap_entry){.line = number};
    if (!*line || *line == '#')
        return false;
    entry->problem = parse_entry(line, entry);
    return true;
}

int gridmap_visit(const char *path, gridmap_visitor *visit, void *context, struct error *err)
{
    char *text = file_read_text(path, MAX_GRIDMAP, err), *rest = text;
    struct gridmap_entry entry;

    if (!text)
        return -1;
    for (int number = 1; rest; number++)
        if (parse_line(strsep(&rest, "\n"), number, &entry))
            visit(context, &entry);
    free(text);
    return 0;
}

struct subject_search {
    char *subject; /* normalized */
    char *account;
};

static void keep_first_match(void *context, const struct gridmap_entry *entry)
{
    struct subject_search *search = context;

    if (search->account || entry->problem)
        return;
    char *subject = subject_normalize(entry->subject);
    if (strcmp(subject, search->subject) == 0)
        search->account = xstrdup(entry->account);
    free(subject);
}

int gridmap_lookup(const char *path, const char *subject, char **account, struct error *err)
{
    struct subject_search search = {.subject = subject_normalize(subject)};
    int result = gridmap_visit(path, keep_first_match, &search, err);

    free(search.subject);
    *account = search.account;
    return result < 0 ? -1 : search.account != nullptr;
}

char *gridmap_format(const char *subject, const char *account)
{
    char *escaped = xcalloc(strlen(subject) + 1, 4), *end = escaped;

    for (; *subject; subject++) {
        if (*subject == '"' || *subject == '\\')
            *end++ = '\\';
        if ((unsigned char)*subject < ' ')
            end += sprintf(end, "\\x%02X", (unsigned)*subject);
        else
            *end++ = *subject;
    }
    char *line = xasprintf("\"%s\" %s\n", escaped, account);
    free(escaped);
    return line;
}

/* Write `text` to `out` with `replacement` in place of the subject's entries, or else at the end.
 * Returns how many there were. */
static int rewrite(char *text, const char *subject, const char *replacement, FILE *out)
{
    int found = 0;

    while (text && *text) {
        const char *line = strsep(&text, "\n");
        char *scratch = xstrdup(line);
        struct gridmap_entry entry;
        if (!parse_line(scratch, 0, &entry) || entry.problem
            || !subject_equal(entry.subject, subject))
            fprintf(out, "%s\n", line);
        else if (found++ == 0)
            fputs(replacement, out);
        free(scratch);
    }
    if (!found)
        fputs(replacement, out);
    return found;
}

static int edit_locked(const char *path, const char *subject, const char *replacement,
                       struct error *err)
{
    char *text = file_read_text(path, MAX_GRIDMAP, err), *edited = nullptr;
    struct stat status;
    size_t size;

    if (!text)
        return -1;
    FILE *out = xcheck(open_memstream(&edited, &size));
    int found = rewrite(text, subject, replacement, out);
    fclose(out);
    if (stat(path, &status) < 0)
        found = error_set(err, "cannot read %s: %m", path);
    else if (file_replace(path, edited, size, status.st_mode & ALLPERMS, err) < 0)
        found = -1;
    else if (chown(path, status.st_uid, status.st_gid) < 0 && errno != EPERM)
        found = error_set(err, "cannot give %s back to its owner: %m", path);
    free(edited);
    free(text);
    return found;
}

int gridmap_edit(const char *path, const char *subject, const char *account, struct error *err)
{
    if (account && !is_account(account))
        return error_set(err, "\"%s\" is not the name of an account; give one login name", account);
    char *real = realpath(path, nullptr);
    if (!real)
        return error_set(err, "cannot read %s: %m", path);
    char *folder = path_parent(real), *line = account ? gridmap_format(subject, account) : nullptr;
    struct folder_lock *lock = folder_lock(folder, err);
    int result = lock ? edit_locked(real, subject, line ? line : "", err) : -1;
    folder_unlock(lock);
    free(line);
    free(folder);
    free(real);
    return result;
}
