#include "launcher/staging/input_survey.h"

#include "common/util/file.h"
#include "common/util/units.h"
#include "launcher/cli/describe_sync.h"

#include <stdlib.h>

/* More bytes than this would not fit a site's default cache, and so be sent anew each time. */
static const uint64_t SYNC_BYTES_MAX = 10ULL << 30;
enum { SYNC_ENTRIES_MAX = 200000 };

/* How long we go on counting a folder that is already known to be refused. */
static const double COUNTING_SECONDS = 2;

static bool holds_home(const char *folder)
{
    const char *named = getenv("HOME");
    char *home = named ? realpath(named, nullptr) : nullptr, *real = realpath(folder, nullptr);
    bool holds = home && real && path_lies_within(home, real);

    free(real);
    free(home);
    return holds;
}

static bool is_too_large(const struct archive *archive)
{
    return archive_size(archive) > SYNC_BYTES_MAX || archive_count(archive) > SYNC_ENTRIES_MAX;
}

static int refuse(const struct archive *archive, const char *folder, bool is_home, bool is_counted,
                  struct error *err)
{
    char *real = realpath(folder, nullptr);
    const char *largest = archive_largest(archive, archive_size(archive) <= SYNC_BYTES_MAX);

    error_format(err, "--sync would send %s, with %s%s in %zu files", real ? real : folder,
                 is_counted ? "" : "over ", size_format(archive_size(archive)).text,
                 archive_count(archive));
    free(real);
    if (is_home)
        return error_set(err,
                         "%s, which is all of your home; run the job from a folder of its own, or "
                         "name its files with --in and --out",
                         err->text);
    return error_set(err,
                     "%s, and its limit is %s in %d; list what the job does not need, such as "
                     "\"%s\", in " SYNC_IGNORE_FILE ", or send it all with --in . --out .",
                     err->text, size_format(SYNC_BYTES_MAX).text, SYNC_ENTRIES_MAX, largest);
}

int input_survey_sync(struct archive *archive, const char *folder, struct error *err)
{
    bool is_home = holds_home(folder);
    int scanned = 0;

    while (scanned == 0 && !is_home && !is_too_large(archive))
        scanned = archive_scan(archive, err);
    if (!is_home && !is_too_large(archive))
        return scanned < 0 ? -1 : 0;
    for (double until = time_monotonic() + COUNTING_SECONDS;
         scanned == 0 && time_monotonic() < until;)
        scanned = archive_scan(archive, err);
    return refuse(archive, folder, is_home, scanned > 0, err);
}

int input_survey_pattern(struct archive *archive, const char *folder, const char *pattern,
                         struct error *err)
{
    int scanned = 0;

    while (scanned == 0)
        scanned = archive_scan(archive, err);
    if (scanned > 0 && archive_lacks_match(archive))
        return error_set(err, "nothing in %s matches %s; check the input's pattern", folder,
                         pattern);
    return scanned < 0 ? -1 : 0;
}
