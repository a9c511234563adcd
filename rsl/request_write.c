/* Writes a job as RSL, by the table of attributes. */
#include "rsl/request.h"

#include "common/util/memory.h"
#include "rsl/attributes.h"
#include "rsl/location.h"
#include "rsl/members.h"
#include "rsl/template.h"
#include "rsl/variables.h"

#include <string.h>

#define VALUE(type) MEMBER_AT(type, draft, attribute->offset)
#define COUNT MEMBER_AT(size_t, draft, attribute->count_offset)

static void put_quoted(FILE *out, const char *text)
{
    fputc('"', out);
    for (; *text; text++) {
        if (*text == '\r')
            fputs("\" # " TEMPLATE_OF(VARIABLE_CARRIAGE_RETURN) " # \"", out);
        else if (*text == '"')
            fputs("\"\"", out);
        else
            fputc(*text, out);
    }
    fputc('"', out);
}

static void put_template(FILE *out, const char *template)
{
    for (;;) {
        size_t length;
        const char *variable = template_find_variable(template, &length);
        if (variable == template) {
            fprintf(out, "%.*s", (int)length + 3, variable);
            template += length + 3;
        } else {
            length = variable ? (size_t)(variable - template) : strlen(template);
            char *text = template_unquote(template, length);
            put_quoted(out, text);
            free(text);
            template += length;
        }
        if (!*template)
            return;
        fputs(" # ", out);
    }
}

static void put_location(FILE *out, const struct location *location)
{
    char *template = location_template(location);

    put_template(out, template);
    free(template);
}

static void put_variable(FILE *out, const char *entry)
{
    char *name = xstrndup(entry, strcspn(entry, "="));

    fputc('(', out);
    put_template(out, name);
    fputc(' ', out);
    put_template(out, entry + strlen(name) + 1);
    fputc(')', out);
    free(name);
}

static void put_words(FILE *out, const struct strv *words, enum form form)
{
    for (size_t i = 0; i < words->count; i++) {
        fputs(i > 0 ? " " : "", out);
        if (form == FORM_ENVIRONMENT)
            put_variable(out, words->items[i]);
        else if (form == FORM_TEMPLATES)
            put_template(out, words->items[i]);
        else
            put_quoted(out, words->items[i]);
    }
}

static void put_destinations(FILE *out, const struct location *locations, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fputs(count > 1 ? "(" : "", out);
        put_location(out, &locations[i]);
        fputs(count > 1 ? ")" : "", out);
    }
}

static void put_amount(FILE *out, const struct draft *draft, const struct attribute *attribute)
{
    if (attribute->form == FORM_MINUTES) {
        long seconds = (long)VALUE(double);
        fprintf(out, "%ld%s", seconds % 60 ? seconds : seconds / 60, seconds % 60 ? "s" : "");
    } else if (VALUE(uint64_t) % (1 << 20)) {
        /* Ten decimal places hold any number of 1024ths exactly. */
        fprintf(out, "%.*fK", VALUE(uint64_t) % 1024 ? 10 : 0, (double)VALUE(uint64_t) / 1024);
    } else {
        fprintf(out, "%ju", (uintmax_t)(VALUE(uint64_t) >> 20));
    }
}

static bool is_given(const struct draft *draft, const struct attribute *attribute)
{
    switch (attribute->form) {
    case FORM_TEXT:
    case FORM_TEMPLATE:
    case FORM_CONTACT:
    case FORM_BINDING:
    case FORM_SIGNAL:
        return VALUE(char *) != nullptr;
    case FORM_COUNT:
    case FORM_INDEX:
        return VALUE(long) > (&VALUE(long) == &draft->appnum ? -1 : 0);
    case FORM_MINUTES:
        return VALUE(double) > 0;
    case FORM_MEGABYTES:
        return VALUE(uint64_t) > 0;
    case FORM_FLAG:
    case FORM_COMMS_TYPE:
        return VALUE(bool);
    case FORM_START_TYPE:
        return VALUE(enum start_type) != START_STRICT_BARRIER;
    case FORM_LOCATION:
        return VALUE(struct location).place != PLACE_NONE;
    case FORM_TEXTS:
    case FORM_TEMPLATES:
    case FORM_ENVIRONMENT:
        return VALUE(struct strv).count > 0;
    case FORM_DESTINATIONS:
        return COUNT > 0;
    default:
        return false;
    }
}

static void put_values(FILE *out, const struct draft *draft, const struct attribute *attribute)
{
    switch (attribute->form) {
    case FORM_TEMPLATE:
        put_template(out, VALUE(char *));
        break;
    case FORM_COUNT:
    case FORM_INDEX:
        fprintf(out, "%ld", VALUE(long));
        break;
    case FORM_MINUTES:
    case FORM_MEGABYTES:
        put_amount(out, draft, attribute);
        break;
    case FORM_FLAG:
        fputs("yes", out);
        break;
    case FORM_COMMS_TYPE:
        fputs("independent", out);
        break;
    case FORM_START_TYPE:
        fputs(start_type_names[VALUE(enum start_type)], out);
        break;
    case FORM_LOCATION:
        put_location(out, &VALUE(struct location));
        break;
    case FORM_TEXTS:
    case FORM_TEMPLATES:
    case FORM_ENVIRONMENT:
        put_words(out, &VALUE(struct strv), attribute->form);
        break;
    case FORM_DESTINATIONS:
        put_destinations(out, VALUE(struct location *), COUNT);
        break;
    default:
        put_quoted(out, VALUE(char *));
    }
}

/* Each transfer is written as its own relation, so that different kinds keep their order. */
static void put_transfer(FILE *out, const struct transfer *transfer, const struct attribute *list,
                         int indent)
{
    const struct attribute *attribute = attributes;
    const enum form form = list->form;
    struct location near = {PLACE_SITE, transfer->near};

    while (attribute->form != form || attribute->offset != list->offset
           || attribute->shared != transfer->shared || attribute->patterned != transfer->patterned
           || attribute->matches != (transfer->match != nullptr))
        attribute++;
    fprintf(out, "\n%*s(%s=(", indent, "", attribute->name);
    put_location(out, form == FORM_STAGE_IN ? &transfer->far : &near);
    fputc(' ', out);
    put_location(out, form == FORM_STAGE_IN ? &near : &transfer->far);
    if (transfer->match) {
        fputc(' ', out);
        put_quoted(out, transfer->match);
    }
    fputs("))", out);
}

static void put_draft(FILE *out, const struct draft *draft, int indent)
{
    const char *line_break = "";

    fputs("( &", out);
    for (const struct attribute *attribute = attributes; attribute->name; attribute++) {
        bool transfers = attribute->form == FORM_STAGE_IN || attribute->form == FORM_STAGE_OUT;
        if (attribute->synonym)
            continue;
        for (size_t i = 0; transfers && i < COUNT; i++)
            put_transfer(out, &VALUE(struct transfer *)[i], attribute, indent);
        if (!is_given(draft, attribute))
            continue;
        fprintf(out, "%s%*s(%s=", line_break, *line_break ? indent : 0, "", attribute->name);
        put_values(out, draft, attribute);
        fputc(')', out);
        line_break = "\n";
    }
    fprintf(out, "\n%*s)\n", indent - 3, "");
}

/* The draft that reading would turn into `subjob`. It owns nothing. */
static struct draft draft_of(const struct job *job, size_t index, const struct subjob *subjob,
                             bool local)
{
    struct draft draft = {
        .subjob = *subjob,
        .job_name = index == 0 ? job->name : nullptr,
        .dry_run = index == 0 && job->dry_run,
        .long_run = index == 0 ? job->long_run : (struct long_run){},
        .appnum = subjob->appnum == (long)index ? -1 : subjob->appnum,
        .search_path = subjob->executable.place == PLACE_SITE && !subjob->directory_first
                       && !strchr(subjob->executable.path, '/'),
    };

    if (!local && !subjob->directory)
        draft.subjob.directory = TEMPLATE_OF(VARIABLE_JOB_DIRECTORY);
    return draft;
}

void request_write(const struct job *job, bool local, FILE *out)
{
    fputs("+\n", out);
    for (size_t i = 0; i < job->subjob_count; i++) {
        bool has_alternatives = job->subjobs[i].alternative != nullptr;
        fputs(has_alternatives ? "( |\n" : "", out);
        for (const struct subjob *choice = &job->subjobs[i]; choice; choice = choice->alternative) {
            struct draft draft = draft_of(job, i, choice, local);
            fputs(has_alternatives ? "  " : "", out);
            put_draft(out, &draft, has_alternatives ? 5 : 3);
        }
        fputs(has_alternatives ? ")\n" : "", out);
    }
}
