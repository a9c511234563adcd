/* JSDL 1.0, with its POSIX, HPC Profile and SPMD applications. */
#include "common/util/file.h"
#include "common/util/memory.h"
#include "rsl/location.h"
#include "rsl/xml/document.h"
#include "rsl/xml/jsdl_amounts.h"

#include <libxml/uri.h>
#include <string.h>

#define NO_BROKER "gridrun does not choose among sites"
#define NO_LOG "gridrun -v and --report tell what happened to the job"
#define ASK_SCHEDULER "ask the scheduler for it, with --scheduler-arg"
#define NO_LIMIT "the site sets the limits of a process; remove it, or use ulimit in --setup"
#define ONLY_HOME "the one file system with a name is HOME; write the path out"

static bool text_is(const xmlNode *node, const char *expected)
{
    char *text = element_text(node);
    bool same = strcasecmp(text, expected) == 0;

    free(text);
    return same;
}

static bool is_true(const xmlNode *node)
{
    return node && (text_is(node, "true") || text_is(node, "1"));
}

static const xmlNode *attribute_of(const xmlNode *node, const char *name)
{
    return (const xmlNode *)xmlHasProp(node, BAD_CAST name);
}

/* Write a value that may be relative to `file_system`, which is nullptr or holds its name. */
static int write_path(struct document *document, const xmlNode *node, const xmlNode *file_system,
                      bool keep_blanks)
{
    if (file_system && !text_is(file_system, "HOME"))
        return document_error(document, node, ONLY_HOME);
    if (file_system)
        fputs(" $(HOME)/ #", document->out);
    document_element_value(document, node, keep_blanks);
    return 0;
}

static int write_own_path(struct document *document, const xmlNode *node, bool keep_blanks)
{
    return write_path(document, node, attribute_of(node, "filesystemName"), keep_blanks);
}

static int write_file(struct document *document, const xmlNode *node, const char *attribute)
{
    document_line(document, node, "(%s =", attribute);
    int result = write_own_path(document, node, false);
    fputc(')', document->out);
    return result;
}

static int write_variable(struct document *document, const xmlNode *node, const char *attribute)
{
    const xmlNode *name = attribute_of(node, "name");

    if (!name)
        return document_error(document, node, "<Environment> lacks a name; add name=\"NAME\"");
    document_line(document, node, "(%s = (", attribute);
    document_element_value(document, name, false);
    int result = write_own_path(document, node, true);
    fputs("))", document->out);
    return result;
}

static int write_arguments(struct document *document, const xmlNode *application)
{
    const xmlNode *first = element_child(application, "Argument");

    if (!first)
        return 0;
    document_line(document, first, "(arguments =");
    FOR_EACH_ELEMENT (child, application) {
        if (element_is(child, "Argument") && write_own_path(document, child, true) < 0)
            return -1;
    }
    fputc(')', document->out);
    return 0;
}

static int check_variation(struct document *document, const xmlNode *node, const char *reason)
{
    char *text = element_text(node);
    bool is_pvm = strcasecmp(basename(text), "PVM") == 0;

    free(text);
    return is_pvm ? rule_refuse(document, node, reason) : 0;
}

static int hint_if_true(struct document *document, const xmlNode *node, const char *reason)
{
    return is_true(node) ? rule_hint(document, node, reason) : 0;
}

static int apply_beside_amounts(struct document *document, const xmlNode *parent,
                                const struct rule *rules)
{
    FOR_EACH_ELEMENT (child, parent) {
        if ((jsdl_is_amount(child) ? jsdl_check_amount(document, child)
                                   : rules_apply(document, child, rules))
            < 0)
            return -1;
    }
    return 0;
}

static int write_program(struct document *document, const xmlNode *node, const char *)
{
    static const struct rule rules[] = {
        {"Executable", write_file, "executable"},
        {"Argument", rule_part, RULE_MAY_REPEAT},
        {"Input", write_file, "stdin"},
        {"Output", write_file, "stdout"},
        {"Error", write_file, "stderr"},
        {"WorkingDirectory", write_file, "directory"},
        {"Environment", write_variable, "environment"},
        {"UserName", rule_text, "username"},
        {"SPMDVariation", check_variation, "gridrun runs MPI programs, not PVM"},
        {"GroupName", rule_refuse, "a job runs with its account's own groups; remove it"},
        {"FileSizeLimit", rule_refuse, NO_LIMIT},
        {"CoreDumpLimit", rule_hint, "use ulimit in --setup"},
        {"DataSegmentLimit", rule_refuse, NO_LIMIT},
        {"LockedMemoryLimit", rule_refuse, NO_LIMIT},
        {"OpenDescriptorsLimit", rule_refuse, NO_LIMIT},
        {"PipeSizeLimit", rule_refuse, NO_LIMIT},
        {"StackSizeLimit", rule_refuse, NO_LIMIT},
        {"ProcessCountLimit", rule_refuse, NO_LIMIT},
        {"VirtualMemoryLimit", rule_refuse, NO_LIMIT},
        {"ThreadCountLimit", rule_refuse, NO_LIMIT},
        {},
    };
    const xmlNode *description = node->parent->parent;

    if (element_check_single(document, node) < 0 || apply_beside_amounts(document, node, rules) < 0
        || !element_require(document, node, "Executable") || write_arguments(document, node) < 0)
        return -1;
    /* Staged files get a folder of their own, so that they replace nothing in the home folder. */
    if (!element_child(node, "WorkingDirectory") && element_child(description, "DataStaging"))
        document_line(document, node, "(directory = $(GRIDRUN_JOB_DIRECTORY))");
    return jsdl_write_amounts(document, node, element_child(description, "Resources"));
}

/* Handles <JobIdentification> and <Application> alike, since some writers mix their elements. */
static int write_heading(struct document *document, const xmlNode *node, const char *)
{
    static const struct rule rules[] = {
        {"JobName", rule_text, "job_name"},
        {"JobProject", rule_text, "project"},
        {"POSIXApplication", write_program, nullptr},
        {"HPCProfileApplication", write_program, nullptr},
        {"SPMDApplication", write_program, nullptr},
        {.element = "Description"},
        {.element = "JobAnnotation"},
        {.element = "ApplicationName"},
        {.element = "ApplicationVersion"},
        {},
    };

    if (element_check_single(document, node) < 0)
        return -1;
    return rules_apply_to_children(document, node, rules);
}

static int write_hosts(struct document *document, const xmlNode *node, const char *)
{
    static const struct rule rules[] = {{"HostName", rule_text, "resource_manager_contact"}, {}};

    if (!element_require(document, node, "HostName"))
        return -1;
    document_line(document, node, "(|");
    int result = rules_apply_to_children(document, node, rules);
    fputc(')', document->out);
    return result;
}

/* Another file system matters only to a path that names it, which is then refused. */
static int check_file_system(struct document *document, const xmlNode *node, const char *reason)
{
    static const struct rule rules[] = {
        {"MountPoint", rule_refuse,
         "HOME is the account's home folder, wherever that is; remove it"},
        {"DiskSpace", rule_hint, NO_BROKER},
        {.element = "Description"},
        {.element = "FileSystemType"},
        {},
    };
    const xmlNode *name = attribute_of(node, "name");

    return name && text_is(name, "HOME") ? rules_apply_to_children(document, node, rules)
                                         : rule_hint(document, node, reason);
}

static int check_linux(struct document *document, const xmlNode *node, const char *reason)
{
    return text_is(node, "LINUX") ? 0 : document_error(document, node, "%s", reason);
}

static int write_platform(struct document *document, const xmlNode *node, const char *)
{
    static const struct rule rules[] = {
        {"OperatingSystemType", write_platform, nullptr},
        {"OperatingSystemName", check_linux, "every site runs Linux; write LINUX, or remove it"},
        {"OperatingSystemVersion", rule_hint, NO_BROKER},
        {"CPUArchitectureName", rule_text, "architecture"},
        {.element = "Description"},
        {},
    };

    return rules_apply_to_children(document, node, rules);
}

static int write_resources(struct document *document, const xmlNode *node, const char *)
{
    static const struct rule rules[] = {
        {"CandidateHosts", write_hosts, nullptr},
        {"FileSystem", check_file_system, NO_BROKER},
        {"OperatingSystem", write_platform, nullptr},
        {"CPUArchitecture", write_platform, nullptr},
        {"ExclusiveExecution", hint_if_true, ASK_SCHEDULER},
        {"TotalCPUTime", rule_hint, "<CPUTimeLimit> limits the time of each process"},
        {"IndividualCPUSpeed", rule_hint, NO_BROKER},
        {"IndividualNetworkBandwidth", rule_hint, NO_BROKER},
        {"IndividualVirtualMemory", rule_hint, NO_BROKER},
        {"IndividualDiskSpace", rule_hint, NO_BROKER},
        {"TotalVirtualMemory", rule_hint, NO_BROKER},
        {"TotalDiskSpace", rule_hint, NO_BROKER},
        /* ARC's additions */
        {"GridTimeLimit", rule_hint, NO_BROKER},
        {"Middleware", rule_hint, NO_BROKER},
        {"SessionLifeTime", rule_hint, "the site decides how long it keeps a job"},
        {},
    };

    if (element_check_single(document, node) < 0)
        return -1;
    return apply_beside_amounts(document, node, rules);
}

/* A file: URI, or a bare path, is on the submit host. Other schemes are for RSL to judge. */
static int write_uri(struct document *document, const xmlNode *node)
{
    char *uri = element_text(node);
    size_t scheme = strcspn(uri, ":/");
    bool is_file = strncasecmp(uri, "file:", scheme + 1) == 0 && uri[scheme];
    bool is_url = uri[scheme] == ':' && !is_file;
    const char *path = is_file ? uri + scheme + 1 : uri;
    int result = 0;

    if (location_file_url_path(uri))
        path = location_file_url_path(uri);
    if (!*path || (is_url && strncmp(uri + scheme, "://", 3) != 0)
        || (is_file && strncmp(path, "//", 2) == 0) || (!is_url && strstr(path, "%00"))) {
        result = document_error(
            document, node,
            "gridrun cannot use \"%.100s\"; name a path, or a file:///, https, http or ftp URL",
            uri);
    } else if (is_url) {
        document_value(document, uri);
    } else {
        char *unescaped = xcheck(xmlURIUnescapeString(path, 0, nullptr));
        fputs(path[0] == '/' ? " $(GLOBUSRUN_GASS_URL) #" : " $(HERE)/ #", document->out);
        document_value(document, unescaped);
        xmlFree(unescaped);
    }
    free(uri);
    return result;
}

static int write_staged_name(struct document *document, const xmlNode *staging)
{
    return write_path(document, element_child(staging, "FileName"),
                      element_child(staging, "FilesystemName"), false);
}

static int write_transfer(struct document *document, const xmlNode *node, const char *attribute)
{
    static const struct rule rules[] = {{"URI", rule_part, nullptr}, {}};
    const xmlNode *uri = element_require(document, node, "URI");
    bool is_input = element_is(node, "Source");

    if (!uri || element_check_single(document, node) < 0
        || rules_apply_to_children(document, node, rules) < 0)
        return -1;
    document_line(document, uri, "(%s = (", attribute);
    if ((is_input && write_uri(document, uri) < 0) || write_staged_name(document, node->parent) < 0
        || (!is_input && write_uri(document, uri) < 0))
        return -1;
    fputs("))", document->out);
    return 0;
}

static int list_if_true(struct document *document, const xmlNode *node, const char *attribute)
{
    if (element_check_single(document, node) < 0)
        return -1;
    if (!is_true(node))
        return 0;
    document_line(document, node, "(%s =", attribute);
    int result = write_staged_name(document, node->parent);
    fputc(')', document->out);
    return result;
}

/* Whether the file only comes in, to the job's own folder, where it finds nothing to replace. */
static bool lands_in_empty_folder(const xmlNode *staging)
{
    char *name = element_text(element_child(staging, "FileName"));
    bool is_empty = path_stays_inside(name) && name[0] != '$' && !element_child(staging, "Target")
                    && !element_child(staging, "FilesystemName");

    free(name);
    FOR_EACH_ELEMENT (program, element_child(staging->parent, "Application"))
        is_empty = is_empty && !element_child(program, "WorkingDirectory");
    return is_empty;
}

static int check_creation(struct document *document, const xmlNode *node, const char *reason)
{
    if (text_is(node, "overwrite")
        || (text_is(node, "dontOverwrite") && lands_in_empty_folder(node->parent)))
        return 0;
    return document_error(document, node, "%s", reason);
}

static int write_staging(struct document *document, const xmlNode *node, const char *)
{
    static const struct rule rules[] = {
        {"FileName", rule_part, nullptr},
        {"FilesystemName", rule_part, nullptr},
        {"CreationFlag", check_creation,
         "a staged file always replaces its target; write overwrite"},
        {"DeleteOnTermination", list_if_true, "file_clean_up"},
        {"Source", write_transfer, "file_stage_in"},
        {"Target", write_transfer, "file_stage_out"},
        /* ARC's additions */
        {"IsExecutable", list_if_true, "executables"},
        {"DownloadToCache", rule_hint, "each site runs its own cache"},
        {},
    };

    if (!element_require(document, node, "FileName"))
        return -1;
    return rules_apply_to_children(document, node, rules);
}

static int write_description(struct document *document, const xmlNode *node, const char *)
{
    static const struct rule rules[] = {
        {"JobIdentification", write_heading, nullptr},
        {"Application", write_heading, nullptr},
        {"Resources", write_resources, nullptr},
        {"DataStaging", write_staging, nullptr},
        /* ARC's additions */
        {"LocalLogging", rule_hint, NO_LOG},
        {"RemoteLogging", rule_hint, NO_LOG},
        {"Notify", rule_hint, "gridrun sends no mail; " ASK_SCHEDULER},
        {"Reruns", rule_hint, "gridrun --retries runs a job again"},
        {"AccessControl", rule_hint, "only its owner can see or change a job"},
        {"CredentialServer", rule_hint, "gridrun delegates a proxy by itself"},
        {},
    };
    const xmlNode *application = element_require(document, node, "Application");

    if (!application || element_check_single(document, node) < 0)
        return -1;
    if (!element_child(application, "HPCProfileApplication")
        && !element_child(application, "SPMDApplication")
        && !element_require(document, application, "POSIXApplication"))
        return -1;
    return rules_apply_to_children(document, node, rules);
}

int jsdl_translate(struct document *document, const xmlNode *root)
{
    static const struct rule rules[] = {
        {"JobDescription", write_description, nullptr},
        {"Sweep", rule_refuse, "a document describes one job; run gridrun once for each value"},
        {},
    };

    if (!element_require(document, root, "JobDescription"))
        return -1;
    document_line(document, root, "&");
    return rules_apply_to_children(document, root, rules);
}
