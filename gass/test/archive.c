#include "common/test/unit.h"

#include "common/util/file.h"
#include "gass/transfer/archive.h"
#include "gass/transfer/unpacker.h"

#include <event2/buffer.h>
#include <ftw.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each test works in a new folder, and unpacks to "cell/target". */
static int enter_folder(void **state)
{
    char *folder = xasprintf("%s/archive-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");

    *state = folder;
    return mkdtemp(folder) && chdir(folder) == 0 ? mkdir("cell", S_IRWXU) : -1;
}

static int leave_folder(void **state)
{
    file_remove_tree(*state);
    free(*state);
    return chdir("/");
}

static void put_entry(struct evbuffer *bytes, enum archive_kind kind, unsigned depth,
                      const char *name, const char *content)
{
    unsigned char header[ARCHIVE_HEADER_SIZE];

    archive_header_encode(
        (struct archive_header){kind, depth, 07755, strlen(name), strlen(content)}, header);
    evbuffer_add(bytes, header, sizeof header);
    evbuffer_add_printf(bytes, "%s%s", name, content);
}

static struct evbuffer *begin_folder(void)
{
    struct evbuffer *bytes = evbuffer_new();

    put_entry(bytes, ARCHIVE_FOLDER, 0, "", "");
    return bytes;
}

/* Feeds it in bits of any size, and frees it. */
static enum commit_result unpack_filtered(struct evbuffer *bytes, json_t *filter, struct error *err)
{
    struct unpacker *unpacker =
        unpacker_create(&(struct destination){.path = "cell/target", .filter = filter});
    enum commit_result result = COMMIT_MORE;

    for (size_t left; result == COMMIT_MORE && (left = evbuffer_get_length(bytes)) > 0;) {
        size_t most = random_below(2) ? 20 : 100000, size = 1 + random_below(MIN(left, most));
        ssize_t taken = unpacker_feed(unpacker, evbuffer_pullup(bytes, (ssize_t)size), size, err);
        if (taken < 0)
            result = COMMIT_FAILED;
        else
            evbuffer_drain(bytes, (size_t)taken);
    }
    while (result == COMMIT_MORE)
        result = unpacker_commit(unpacker, err);
    unpacker_destroy(unpacker);
    evbuffer_free(bytes);
    return result;
}

static enum commit_result unpack(struct evbuffer *bytes, struct error *err)
{
    return unpack_filtered(bytes, nullptr, err);
}

static void assert_refused(struct evbuffer *bytes, const char *fault)
{
    struct error err;

    put_entry(bytes, ARCHIVE_END, 0, "", "");
    assert_int_equal(unpack(bytes, &err), COMMIT_FAILED);
    assert_contains(err.text, fault);
    assert_int_equal(rmdir("cell"), 0);
    assert_int_equal(mkdir("cell", S_IRWXU), 0);
}

TEST(names_that_leave_the_folder_are_refused)
{
    static const char *const names[] = {"..", ".", "", "../x", "a/b"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct evbuffer *bytes = begin_folder();
        put_entry(bytes, ARCHIVE_FILE, 1, names[i], "text");
        assert_refused(bytes, "plain file name");
    }
}

TEST(links_that_leave_the_folder_are_refused)
{
    static const char *const targets[] = {"/", "../..", "x/../..", "./../../x", "x/..", ""};

    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        struct evbuffer *bytes = begin_folder();
        put_entry(bytes, ARCHIVE_FOLDER, 1, "sub", "");
        put_entry(bytes, ARCHIVE_LINK, 2, "link", targets[i]);
        assert_refused(bytes, "leads out");
    }
}

TEST(nothing_is_written_through_a_link)
{
    struct evbuffer *bytes = begin_folder();

    put_entry(bytes, ARCHIVE_LINK, 1, "link", "x");
    put_entry(bytes, ARCHIVE_FILE, 1, "link", "text");
    assert_refused(bytes, "exists");
    bytes = begin_folder();
    put_entry(bytes, ARCHIVE_LINK, 1, "link", ".");
    put_entry(bytes, ARCHIVE_FILE, 2, "x", "text");
    assert_refused(bytes, "outside its folders");
}

TEST(what_a_filter_leaves_out_is_refused)
{
    static const struct {
        const char *folder, *file;
        enum commit_result result;
    } cases[] = {{"run", "notes", COMMIT_FAILED},
                 {"run", ".hidden.log", COMMIT_FAILED},
                 {"old", "a.log", COMMIT_FAILED},
                 {"run", "b.log", COMMIT_FAILED},
                 {"run", "a.log", COMMIT_DONE}};
    json_t *filter = json_pack("{ss s[ss]}", "match", "*/*.log", "exclude", "old/", "b.*");
    struct error err;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct evbuffer *bytes = begin_folder();
        put_entry(bytes, ARCHIVE_FOLDER, 1, cases[i].folder, "");
        put_entry(bytes, ARCHIVE_FILE, 2, cases[i].file, "text");
        put_entry(bytes, ARCHIVE_END, 0, "", "");
        assert_int_equal(unpack_filtered(bytes, filter, &err), cases[i].result);
        assert_int_equal(access("cell/target", F_OK) == 0, cases[i].result == COMMIT_DONE);
    }
    json_decref(filter);
}

TEST(the_top_is_one_file_or_folder)
{
    struct evbuffer *bytes = begin_folder();

    put_entry(bytes, ARCHIVE_FILE, 0, "", "text");
    assert_refused(bytes, "more than the one");
    put_entry(bytes = evbuffer_new(), ARCHIVE_LINK, 0, "", "x");
    assert_refused(bytes, "more than the one");
    assert_refused(evbuffer_new(), "no file");
}

TEST(an_archive_that_is_cut_short_leaves_nothing)
{
    struct evbuffer *bytes = begin_folder();
    struct error err;

    put_entry(bytes, ARCHIVE_FILE, 1, "file", "text");
    assert_int_equal(unpack(bytes, &err), COMMIT_FAILED);
    assert_int_equal(rmdir("cell"), 0);
}

TEST(a_file_never_arrives_set_uid)
{
    struct evbuffer *bytes = evbuffer_new();
    struct error err;
    struct stat status;

    put_entry(bytes, ARCHIVE_FILE, 0, "", "text");
    put_entry(bytes, ARCHIVE_END, 0, "", "");
    assert_int_equal(unpack(bytes, &err), COMMIT_DONE);
    assert_int_equal(stat("cell/target", &status), 0);
    assert_int_equal(status.st_mode & ALLPERMS, 0755);
}

static int check_confined(const char *path, const struct stat *, int, struct FTW *where)
{
    char *real = realpath(path, nullptr);

    if (where->level > 1 && real)
        assert_contains(real, "/cell/target");
    else if (where->level == 1)
        assert_string_equal(path, "./cell");
    free(real);
    return 0;
}

TEST(random_entries_stay_in_their_target)
{
    static const char *const words[] = {"a", "b", "c", "d", "e", ".", "..", "../a", "a/..", "a/b"};
    struct error err;
    size_t accepted = 0;

    for (int round = 0; round < 1000; round++) {
        struct evbuffer *bytes = begin_folder();
        for (size_t count = random_below(5); count > 0; count--) {
            enum archive_kind kind = ARCHIVE_FILE + random_below(3);
            put_entry(bytes, kind, 1 + random_below(2), RANDOM_OF(words),
                      kind == ARCHIVE_FOLDER ? "" : RANDOM_OF(words));
        }
        put_entry(bytes, ARCHIVE_END, 0, "", "");
        if (random_below(4) == 0)
            evbuffer_pullup(bytes, -1)[random_below(evbuffer_get_length(bytes))] ^= 1;
        accepted += unpack(bytes, &err) == COMMIT_DONE;
        nftw(".", check_confined, 8, FTW_PHYS);
        if (round % 10 == 0)
            file_remove_tree("cell/target");
    }
    assert_in_range(accepted, 100, 900);
}

static void make_tree(const char *folder, unsigned depth)
{
    static char content[1500000];
    struct error err;

    assert_int_equal(mkdir(folder, S_IRWXU), 0);
    for (size_t i = 0; i < 12; i++) {
        char *path = xasprintf("%s/%zu", folder, i);
        size_t size = random_below(random_below(15) ? 3 + i * i : sizeof content);
        for (size_t at = 0; at < size; at += 1 + at / 100)
            content[at] = (char)random_below(256);
        if (depth && i % 4 == 0)
            make_tree(path, depth - 1);
        else if (i == 1)
            assert_int_equal(symlink("2", path), 0);
        else
            assert_int_equal(file_replace(path, content, size, 0400 | random_below(0400), &err), 0);
        free(path);
    }
}

static struct evbuffer *read_by_cuts(const char *path)
{
    static char piece[ARCHIVE_CUT_MAX];
    struct evbuffer *bytes = evbuffer_new();
    struct error err;
    struct archive *archive = archive_open(path, (struct baseline){}, &err);

    assert_non_null(archive);
    while (archive_scan(archive, &err) == 0)
        continue;
    for (uint64_t at = 0, end; at < archive_size(archive); at = end) {
        end = archive_cut(archive, at);
        assert_in_range(end - at, 1, sizeof piece);
        assert_true(archive_read(archive, at, piece, end - at, &err) >= 0);
        evbuffer_add(bytes, piece, end - at);
    }
    archive_destroy(archive);
    return bytes;
}

TEST(a_tree_that_was_unpacked_gives_the_same_archive)
{
    struct error err;

    make_tree("tree", 2);
    assert_int_equal(unpack(read_by_cuts("tree"), &err), COMMIT_DONE);
    struct evbuffer *original = read_by_cuts("tree"), *copy = read_by_cuts("cell/target");
    assert_true(evbuffer_get_length(original) > ARCHIVE_CUT_MAX);
    assert_int_equal(evbuffer_get_length(original), evbuffer_get_length(copy));
    assert_memory_equal(evbuffer_pullup(original, -1), evbuffer_pullup(copy, -1),
                        evbuffer_get_length(copy));
    evbuffer_free(original);
    evbuffer_free(copy);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(names_that_leave_the_folder_are_refused),
        IN_FOLDER(links_that_leave_the_folder_are_refused),
        IN_FOLDER(nothing_is_written_through_a_link),
        IN_FOLDER(the_top_is_one_file_or_folder),
        IN_FOLDER(what_a_filter_leaves_out_is_refused),
        IN_FOLDER(an_archive_that_is_cut_short_leaves_nothing),
        IN_FOLDER(a_file_never_arrives_set_uid),
        IN_FOLDER(random_entries_stay_in_their_target),
        IN_FOLDER(a_tree_that_was_unpacked_gives_the_same_archive),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
