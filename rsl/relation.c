/* Reads one relation into a draft, in the form that the table of attributes gives for it. */
#include "common/util/memory.h"
#include "common/util/units.h"
#include "rsl/attributes.h"
#include "rsl/contact.h"
#include "rsl/limit.h"
#include "rsl/location.h"
#include "rsl/members.h"
#include "rsl/template.h"
#include "rsl/variables.h"

#include <string.h>

#define TARGET(type) MEMBER_AT(type, draft, attribute->offset)
#define TARGET_COUNT MEMBER_AT(size_t, draft, attribute->count_offset)

/* The text of a value that is needed before any site is asked. To free; nullptr with `err` set. */
static char *plain_text(const char *template, struct error *err)
{
    size_t length;
    const char *variable = template_find_variable(template, &length);

    if (!variable)
        return template_unquote(template, strlen(template));
    if (location_check_site_text(template, err) == 0)
        error_format(err, "%.*s is known only at the site, too late for this; write the value out",
                     (int)length + 3, variable);
    return nullptr;
}

/* The position of `text` among `names`, or -1 with `err` listing them. */
static int read_choice(const char *text, const char *const *names, struct error *err)
{
    for (int i = 0; names[i]; i++)
        if (strcasecmp(text, names[i]) == 0)
            return i;
    error_format(err, "\"%.100s\" is not supported; write %s", text, names[0]);
    for (int i = 1; names[i]; i++)
        error_format(err, "%s%s %s", err->text, names[i + 1] ? "," : " or", names[i]);
    return -1;
}

/* Set `*flag` to whether `text` is among the first `true_count` of `names`. */
static int read_flag(const char *text, const char *const *names, int true_count, bool *flag,
                     struct error *err)
{
    int choice = read_choice(text, names, err);

    *flag = choice < true_count;
    return choice < 0 ? -1 : 0;
}

static int read_start_type(const char *text, enum start_type *start, struct error *err)
{
    int choice = read_choice(text, start_type_names, err);

    if (choice < 0)
        return -1;
    *start = (enum start_type)choice;
    return 0;
}

static int read_minutes(const char *text, double *limit, struct error *err)
{
    double seconds;

    if (limit_parse_time(text, 60, &seconds, err) < 0)
        return -1;
    if (*limit == 0 || (seconds > 0 && seconds < *limit))
        *limit = seconds;
    return 0;
}

static int read_megabytes(const char *text, uint64_t *need, struct error *err)
{
    uint64_t bytes;

    if (size_parse(text, 1 << 20, &bytes, err) < 0)
        return -1;
    if (bytes > *need)
        *need = bytes;
    return 0;
}

static int keep_text(const char *text, char **target, struct error *err)
{
    if (*target)
        return error_set(err, "another attribute has said this already; remove one");
    if (!*text)
        return error_set(err, "the value is empty; give one, or remove the attribute");
    *target = xstrdup(text);
    return 0;
}

static int read_plain(struct draft *draft, const struct attribute *attribute, const char *text,
                      struct error *err)
{
    static const char *const flags[] = {"yes", "true", "no", "false", nullptr};
    static const char *const job_types[] = {"single", "multiple", "mpi", nullptr};
    static const char *const comms_types[] = {"independent", "blocking-join", nullptr};

    switch (attribute->form) {
    case FORM_CONTACT:
        return contact_check(text, err) < 0 ? -1 : keep_text(text, &TARGET(char *), err);
    case FORM_BINDING:
        return limit_parse_binding(text, &TARGET(char *), err);
    case FORM_SIGNAL:
        if (limit_parse_signal(text, &(struct warning){}, err) < 0)
            return -1;
        return keep_text(text, &TARGET(char *), err);
    case FORM_COUNT:
    case FORM_INDEX:
        if (TARGET(long) > 0)
            return error_set(err, "another attribute has said this already; remove one");
        return number_parse(text, attribute->form == FORM_COUNT, attribute->max, &TARGET(long),
                            err);
    case FORM_MINUTES:
        return read_minutes(text, &TARGET(double), err);
    case FORM_MEGABYTES:
        return read_megabytes(text, &TARGET(uint64_t), err);
    case FORM_FLAG:
        return read_flag(text, flags, 2, &TARGET(bool), err);
    case FORM_JOB_TYPE:
        return read_flag(text, job_types, 1, &TARGET(bool), err);
    case FORM_COMMS_TYPE:
        return read_flag(text, comms_types, 1, &TARGET(bool), err);
    case FORM_START_TYPE:
        return read_start_type(text, &TARGET(enum start_type), err);
    case FORM_IGNORED:
        if (attribute->harmless && strcasecmp(text, attribute->harmless) != 0)
            return error_set(err, "only %s is supported: %s", attribute->harmless,
                             attribute->reason);
        return 0;
    case FORM_TEXTS:
        strv_add(&TARGET(struct strv), text);
        return 0;
    default:
        return keep_text(text, &TARGET(char *), err);
    }
}

static int read_single(struct draft *draft, const struct attribute *attribute, const char *template,
                       struct error *err)
{
    if (attribute->offset == offsetof(struct draft, subjob.sync)
        && !template_uses(template, VARIABLE_SUBMIT_HOST))
        return error_set(err, "the folder must be on the submit host; start it with $(HERE)");
    if (attribute->form == FORM_LOCATION)
        return location_parse(template, &TARGET(struct location), err);
    if (attribute->form == FORM_DESTINATIONS)
        return location_parse(template, ARRAY_APPEND(TARGET(struct location *), TARGET_COUNT), err);
    if (location_check_site_text(template, err) < 0)
        return -1;
    if (attribute->form == FORM_TEMPLATE)
        return keep_text(template, &TARGET(char *), err);
    if (attribute->form == FORM_TEMPLATES) {
        strv_add(&TARGET(struct strv), template);
        return 0;
    }
    char *text = plain_text(template, err);
    int result = text ? read_plain(draft, attribute, text, err) : -1;
    free(text);
    return result;
}

static int read_variable(struct draft *draft, const char *name, const char *value,
                         struct error *err)
{
    size_t length;

    if (!*name || strchr(name, '=') || template_find_variable(name, &length))
        return error_set(err, "\"%.100s\" is not the name of a variable; write (NAME value)", name);
    if (strcmp(name, DUROC_INDEX) == 0)
        return number_parse(value, 0, JOB_MAX_RANKS, &draft->duroc_index, err);
    if (location_check_site_text(value, err) < 0)
        return -1;
    strv_take(&draft->subjob.environment, xasprintf("%s=%s", name, value));
    return 0;
}

/* In xRSL a path that is no URL is on the submit host, and "" is the same name as at the site. */
static char *xrsl_far_side(const char *far, const char *near)
{
    if (!*far)
        far = near;
    if (location_file_url_path(far))
        far = location_file_url_path(far);
    else if (strncasecmp(far, "file://", strlen("file://")) == 0)
        far += strlen("file://");
    if (location_is_url(far) || template_uses(far, VARIABLE_SUBMIT_HOST))
        return xstrdup(far);
    return xasprintf(TEMPLATE_OF(VARIABLE_SUBMIT_HOST) "%s%s", far[0] == '/' ? "" : "/./", far);
}

static int read_transfer(struct draft *draft, const struct attribute *attribute, const char *far,
                         const char *near, struct error *err)
{
    struct transfer *transfer = ARRAY_APPEND(TARGET(struct transfer *), TARGET_COUNT);
    struct location at_site;

    if (location_parse(near, &at_site, err) < 0)
        return -1;
    *transfer = (struct transfer){
        .near = at_site.path, .shared = attribute->shared, .patterned = attribute->patterned};
    if (at_site.place != PLACE_SITE)
        return error_set(err, "the %s of the pair must be a path at the site; swap the two",
                         attribute->form == FORM_STAGE_IN ? "second" : "first");
    if (location_parse(far, &transfer->far, err) < 0)
        return -1;
    if (attribute->offset == offsetof(struct draft, subjob.checkpoints)
        && transfer->far.place != PLACE_SUBMIT)
        return error_set(err, "a checkpoint is kept on the submit host; start it with $(HERE)");
    if (transfer->patterned && transfer->far.place != PLACE_SUBMIT)
        return error_set(err, "a pattern must be on the submit host; start it with $(HERE)");
    return transfer->patterned ? location_check_pattern(transfer->far.path, err) : 0;
}

static int read_pair(struct draft *draft, const struct attribute *attribute, const char *first,
                     const char *second, struct error *err)
{
    if (attribute->form == FORM_ENVIRONMENT)
        return read_variable(draft, first, second, err);
    if (attribute->form == FORM_STAGE_IN)
        return read_transfer(draft, attribute, first, second, err);
    if (attribute->form == FORM_STAGE_OUT)
        return read_transfer(draft, attribute, second, first, err);
    if (first[0] == '@')
        return error_set(err, "a list that the job writes is not read; name the files or a folder");
    draft->xrsl = true;
    /* xRSL's "/" is the whole of the job's folder. */
    const char *near = strcmp(first, "/") == 0 ? "." : first;
    char *far = xrsl_far_side(second, near);
    int result = read_transfer(draft, attribute, far, near, err);
    free(far);
    return result;
}

/* Give the transfer that was just read its pattern. */
static int read_match(struct draft *draft, const struct attribute *attribute, const char *template,
                      struct error *err)
{
    struct transfer *transfer = &TARGET(struct transfer *)[TARGET_COUNT - 1];

    if (transfer->far.place != PLACE_SUBMIT)
        return error_set(err, "one folder must be on the submit host; start it with $(HERE)");
    transfer->match = plain_text(template, err);
    return transfer->match ? location_check_match(transfer->match, err) : -1;
}

static int read_value(struct draft *draft, const struct attribute *attribute,
                      const struct rsl_node *value, struct error *err)
{
    bool takes_pairs = attribute->form >= FORM_ENVIRONMENT;
    bool takes_options = attribute->form >= FORM_XRSL_IN;

    if (attribute->form == FORM_DESTINATIONS && value->count == 1)
        value = &value->children[0];
    size_t count = takes_pairs ? value->count : 1;
    const struct rsl_node *texts = takes_pairs ? value->children : value;
    if (attribute->matches && count != 3)
        return error_set(err, "each entry must be two folders and a pattern, in parentheses");
    if (takes_pairs && !attribute->matches && (count < 2 || (count > 2 && !takes_options)))
        return error_set(err, "each entry must be two values in parentheses; put a value with "
                              "spaces in \"quotes\"");
    for (size_t i = 0; i < count; i++) {
        if (texts[i].kind != NODE_TEXT)
            return error_set(err, "a list is not expected here; remove its parentheses, or put "
                                  "them in \"quotes\"");
        if (template_uses(texts[i].text, VARIABLE_SCRATCH))
            draft->scratch_use = &texts[i];
        if (takes_options && i >= 2 && location_check_option(texts[i].text, err) < 0)
            return -1;
    }
    if (!takes_pairs)
        return read_single(draft, attribute, value->text, err);
    if (read_pair(draft, attribute, texts[0].text, texts[1].text, err) < 0)
        return -1;
    return attribute->matches ? read_match(draft, attribute, texts[2].text, err) : 0;
}

/* An amount meets a bound that includes it. */
static bool is_met_by_value(const struct attribute *attribute, const char *sign)
{
    bool is_amount = attribute->form >= FORM_COUNT && attribute->form <= FORM_MEGABYTES;

    return strcmp(sign, "=") == 0
           || (is_amount && (strcmp(sign, ">=") == 0 || strcmp(sign, "<=") == 0));
}

static void note_hint(const struct attribute *attribute, const struct rsl_node *relation,
                      struct draft *draft)
{
    const struct rsl_node *value = relation->children;

    if (!attribute->harmless || value->kind != NODE_TEXT
        || strcasecmp(value->text, attribute->harmless) != 0)
        strv_take(&draft->notes,
                  xasprintf("%s has no effect; %s", attribute->name, attribute->reason));
}

static int check_use(const struct attribute *attribute, struct rsl_node *relation,
                     struct draft *draft, struct error *err)
{
    bool *seen = &draft->seen[attribute - attributes];

    if (attribute->form == FORM_REFUSED)
        return error_set(err, "%s is not supported: %s", attribute->name, attribute->reason);
    if (!is_met_by_value(attribute, relation->sign))
        return error_set(err,
                         "gridrun does not search for what satisfies %s; give %s a value with =",
                         relation->sign, attribute->name);
    if (*seen && !attribute->repeats)
        return error_set(err, "%s is given twice for one sub-job; remove one", attribute->name);
    *seen = true;
    if (attribute->form > FORM_IGNORED)
        return 0;
    variables_join_touching(relation, 1);
    if (relation->count > 1)
        return error_set(err, "%s takes one value; put a value with spaces in \"quotes\"",
                         attribute->name);
    return 0;
}

int relation_read(const struct source *source, struct rsl_node *relation, struct draft *draft,
                  struct error *err)
{
    const struct attribute *attribute = attribute_find(relation->text, err);

    if (attribute && attribute->form == FORM_HINT) {
        note_hint(attribute, relation, draft);
        return 0;
    }
    if (!attribute || check_use(attribute, relation, draft, err) < 0)
        return source_locate(source, relation->at, err);
    for (size_t i = 0; i < relation->count; i++) {
        if (read_value(draft, attribute, &relation->children[i], err) < 0) {
            error_prefix(err, "%s", attribute->name);
            return source_locate(source, relation->children[i].at, err);
        }
    }
    return 0;
}
