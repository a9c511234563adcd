/* gridproxy info */
#include "proxy/tools/gridproxy.h"

#include "common/util/log.h"
#include "common/util/memory.h"
#include "proxy/certificate.h"
#include "proxy/name.h"
#include "proxy/places.h"
#include "proxy/proxy.h"

#include <string.h>

static const struct option_spec options[] = {
    {.name = "file", .alias = "f", .value = "FILE", .help = "the proxy to describe"},
    {.name = "subject", .alias = "s", .help = "print its subject"},
    {.name = "issuer", .alias = "i", .help = "print its issuer"},
    {.name = "identity", .help = "print whom it speaks for: the subject that sites map"},
    {.name = "type", .help = "print its kind"},
    {.name = "timeleft", .help = "print the seconds until it expires, or -1"},
    {.name = "strength", .help = "print the size of its key"},
    {.name = "path", .help = "print its file's name"},
    {.name = "all", .help = "print all of these, labelled (the default)"},
    {.name = "text", .help = "print its whole certificate"},
    {.name = "rfc2253", .help = "print names as CN=Name,O=Example"},
    {.name = "exists", .alias = "e", .help = "exit 0 if there is a valid proxy, else 1"},
    {.name = "valid", .alias = "v", .value = "H:M", .help = "with -exists: that lasts this long"},
    {.name = "hours", .alias = "h", .value = "H", .help = "the same, in hours"},
    {.name = "bits", .alias = "b", .value = "N", .help = "with -exists: with a key this large"},
    {.name = "debug", .help = "with -exists: say why a proxy cannot be read"},
    {},
};

struct view {
    const struct credential *proxy;
    const char *path;
    long left; /* seconds */
    bool rfc2253, labelled;
};

static void print_name(const struct view *view, const X509_NAME *name)
{
    if (view->rfc2253)
        X509_NAME_print_ex_fp(stdout, name, 0, XN_FLAG_RFC2253);
    puts(view->rfc2253 ? "" : name_format(name).text);
}

static void print_subject(const struct view *view)
{
    print_name(view, X509_get_subject_name(view->proxy->certificate));
}

static void print_issuer(const struct view *view)
{
    print_name(view, X509_get_issuer_name(view->proxy->certificate));
}

static void print_identity(const struct view *view)
{
    const X509 *identity = proxy_identity(view->proxy);
    const X509 *last = credential_at(view->proxy, credential_length(view->proxy) - 1);

    print_name(view, identity ? X509_get_subject_name(identity) : X509_get_issuer_name(last));
}

static void print_type(const struct view *view)
{
    puts(proxy_kind_name(proxy_kind_of(view->proxy->certificate)));
}

static void print_strength(const struct view *view)
{
    printf("%d%s\n", EVP_PKEY_get_bits(view->proxy->key), view->labelled ? " bits" : "");
}

static void print_path(const struct view *view)
{
    puts(view->path);
}

static void print_time_left(const struct view *view)
{
    long left = view->left > 0 ? view->left : 0;

    if (!view->labelled) {
        printf("%ld\n", left > 0 ? left : -1);
        return;
    }
    printf("%ld:%02ld:%02ld", left / SECONDS_PER_HOUR, left / 60 % 60, left % 60);
    if (left > SECONDS_PER_DAY)
        printf("  (%.1f days)", (double)left / SECONDS_PER_DAY);
    putchar('\n');
}

static const struct {
    const char *name;
    void (*print)(const struct view *view);
} fields[] = {
    {"subject", print_subject},    {"issuer", print_issuer},     {"identity", print_identity},
    {"type", print_type},          {"strength", print_strength}, {"path", print_path},
    {"timeleft", print_time_left},
};

static void print_all(struct view view)
{
    view.labelled = true;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        printf("%-8s : ", fields[i].name);
        fields[i].print(&view);
    }
}

/* Returns whether `option` is one that prints. */
static bool print_for(const struct view *view, const char *option)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (strcmp(option, fields[i].name) == 0) {
            fields[i].print(view);
            return true;
        }
    }
    if (strcmp(option, "all") == 0)
        print_all(*view);
    else if (strcmp(option, "text") == 0)
        X509_print_fp(stdout, view->proxy->certificate);
    else
        return false;
    return true;
}

static int describe(const struct invocation *call, const char *path, long seconds, long bits,
                    struct error *err)
{
    bool test = option_value(call, "exists"), printed = false;
    struct credential *proxy = credential_read_proxy(path, err);

    if (!proxy && test && option_value(call, "debug"))
        log_line("%s", err->text);
    if (!proxy)
        return test ? EXIT_FAILURE : -1;
    struct view view = {.proxy = proxy,
                        .path = path,
                        .left = credential_expiry(proxy) - time(nullptr),
                        .rfc2253 = option_value(call, "rfc2253")};
    for (size_t i = 0; i < call->names.count; i++)
        printed |= print_for(&view, call->names.items[i]);
    if (!printed && !test)
        print_all(view);
    bool good = view.left > 0 && view.left >= seconds && EVP_PKEY_get_bits(proxy->key) >= bits;
    credential_destroy(proxy);
    return test && !good ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(const struct invocation *call, struct error *err)
{
    const char *named = option_value(call, "file");
    long seconds = -1, bits = -1;

    if (option_lifetime(call, &seconds, err) < 0
        || option_number(call, "bits", 0, INT_MAX, &bits, err) < 0)
        return -1;
    if ((seconds >= 0 || bits >= 0) && !option_value(call, "exists"))
        return error_set(err, "-valid, -hours and -bits are conditions for -exists; add that");
    char *path = named ? xstrdup(named) : place_of_proxy();
    int status = describe(call, path, seconds, bits, err);
    free(path);
    return status;
}

const struct subcommand info_command = {
    .name = "info",
    .operands = "",
    .summary = "Describe a proxy, or test for one.",
    .options = options,
    .run = run,
};
