/* Seeded fuzzing of the XML translator: damaged documents cause no crash and no silent loss. */
#include "common/test/unit.h"
#include "rsl/request.h"
#include "rsl/template.h"
#include "rsl/tree.h"
#include "rsl/xml/document.h"
#include "rsl/xml/translate.h"

#include <libxml/parser.h>

/* Every text in these has a meaning for the job. */
static const char *const samples[] = {
    "<JobDefinition><JobDescription>\n"
    "<JobIdentification><JobName>n</JobName><JobProject>p</JobProject></JobIdentification>\n"
    "<Application><POSIXApplication><Executable>app</Executable><Argument>a</Argument>\n"
    "<Argument filesystemName='HOME'>b</Argument><Input>i</Input><Output>o</Output>\n"
    "<Environment name='A'>1</Environment><WallTimeLimit>90</WallTimeLimit>\n"
    "</POSIXApplication></Application>\n"
    "<Resources><CandidateHosts><HostName>north</HostName><HostName>south</HostName>\n"
    "</CandidateHosts><TotalCPUCount><Exact>4</Exact></TotalCPUCount></Resources>\n"
    "<DataStaging><FileName>f</FileName><FilesystemName>HOME</FilesystemName>\n"
    "<CreationFlag>overwrite</CreationFlag><Source><URI>file:///a%20b</URI></Source>\n"
    "<Target><URI>https://h/f</URI></Target></DataStaging>\n"
    "</JobDescription></JobDefinition>",

    "<JobDefinition><JobDescription><Application><SPMDApplication>\n"
    "<Executable>/app</Executable><NumberOfProcesses>8</NumberOfProcesses>\n"
    "<ThreadsPerProcess>2</ThreadsPerProcess><WorkingDirectory>/w</WorkingDirectory>\n"
    "</SPMDApplication></Application><Resources><IndividualPhysicalMemory><Range>\n"
    "<LowerBound>4194304</LowerBound></Range></IndividualPhysicalMemory></Resources>\n"
    "</JobDescription></JobDefinition>",

    "<multiJob><executable>${GLOBUS_USER_HOME}/app</executable>\n"
    "<job><factoryEndpoint><Address>https://north:8443/wsrf</Address></factoryEndpoint>\n"
    "<count>2</count><environment><name>A</name><value>1</value></environment>\n"
    "<fileStageIn><transfer><sourceUrl>https://h/in</sourceUrl>\n"
    "<destinationUrl>file:///in</destinationUrl></transfer></fileStageIn>\n"
    "<fileCleanUp><deletion><file>file:///tmp/in</file></deletion></fileCleanUp></job>\n"
    "<job><argument>c</argument><argument>d</argument><maxWallTime>5</maxWallTime></job>\n"
    "</multiJob>",
};

/* To free. */
static char *random_text(void)
{
    static const char *const pieces[] = {"a",       " ",     "\"",  "'",   "$",        "$(HOME)",
                                         "(* 1 *)", ")",     "(",   "#",   "^",        "\n",
                                         "\r",      "&",     "<",   "/",   ":",        "%",
                                         "%00",     "file:", "://", "${",  "\xc3\xa9", "0",
                                         "-1",      "1e999", "nan", "true"};
    char *text = xstrdup("");

    for (size_t i = random_below(5); i > 0; i--) {
        char *longer = xasprintf("%s%s", text, RANDOM_OF(pieces));
        free(text);
        text = longer;
    }
    return text;
}

static xmlDoc *parse(const char *text)
{
    return xcheck(xmlReadDoc(BAD_CAST text, nullptr, nullptr, 0));
}

/* Any element but the root, each as likely as the next; nullptr if there is none. */
static xmlNode *random_element(const xmlNode *parent, xmlNode *chosen, size_t *seen)
{
    FOR_EACH_ELEMENT (child, parent) {
        chosen = random_below(++*seen) == 0 ? (xmlNode *)child : chosen;
        chosen = random_element(child, chosen, seen);
    }
    return chosen;
}

static xmlNode *choose(xmlDoc *tree)
{
    return random_element(xmlDocGetRootElement(tree), nullptr, &(size_t){});
}

static void set_text(xmlNode *node, const char *text)
{
    xmlNodeSetContent(node, nullptr);
    xmlNodeAddContent(node, BAD_CAST text);
}

/* Read a document, checking that any RSL is well-formed and any error points into the document. */
static struct job *read_text(char *text, size_t size)
{
    struct error err = {""};
    struct rsl_node root = {};
    char *rsl = translate_xml("doc", text, size, &err);
    const struct source source = {"doc", rsl, text};

    if (rsl && tree_parse(&source, &root, &err) < 0)
        fail_msg("%s\ngave\n%s\n%s", text, rsl, err.text);
    struct job *job = rsl ? request_read(&source, "/here", false, &err) : nullptr;
    if (!job && strncmp(err.text, "doc:", strlen("doc:")) != 0)
        fail_msg("%s\ngave \"%s\"", text, err.text);
    tree_clear(&root);
    free(rsl);
    return job;
}

/* To free. */
static char *write_tree(xmlDoc *tree)
{
    xmlChar *bytes;

    xmlDocDumpMemory(tree, &bytes, &(int){});
    char *text = xstrdup((char *)bytes);
    xmlFree(bytes);
    return text;
}

/* The job as RSL, to free; or nullptr if it is refused. */
static char *dump_job(xmlDoc *tree)
{
    char *text = write_tree(tree), *dump = nullptr;
    struct job *job = read_text(text, strlen(text));
    size_t size;

    if (job) {
        FILE *out = xcheck(open_memstream(&dump, &size));
        request_write(job, false, out);
        fclose(out);
    }
    job_destroy(job);
    free(text);
    return dump;
}

static void damage(xmlDoc *tree)
{
    xmlDoc *donor = parse(RANDOM_OF(samples));
    xmlNode *node = choose(tree), *other = choose(donor);
    char *text = random_text();

    switch (node ? random_below(6) : SIZE_MAX) {
    case 0:
        xmlUnlinkNode(node);
        xmlFreeNode(node);
        break;
    case 1:
        xmlAddNextSibling(node, xmlDocCopyNode(node, tree, 1));
        break;
    case 2:
        xmlAddChild(node, xmlDocCopyNode(other, tree, 1));
        break;
    case 3:
        xmlNodeSetName(node, other->name);
        break;
    case 4:
        xmlSetProp(node, BAD_CAST(random_below(2) ? "name" : "filesystemName"), BAD_CAST text);
        break;
    case 5:
        set_text(node, text);
        break;
    default:
        break;
    }
    free(text);
    xmlFreeDoc(donor);
}

TEST(a_damaged_tree_is_a_job_or_is_refused_with_a_place)
{
    enum { ROUNDS = 6000 };
    int accepted = 0;

    for (int round = 0; round < ROUNDS; round++) {
        xmlDoc *tree = parse(RANDOM_OF(samples));
        for (size_t i = 1 + random_below(3); i > 0; i--)
            damage(tree);
        char *dump = dump_job(tree);
        accepted += dump != nullptr;
        free(dump);
        xmlFreeDoc(tree);
    }
    assert_in_range(accepted, ROUNDS / 20, ROUNDS - ROUNDS / 20);
}

TEST(so_are_damaged_bytes)
{
    for (int round = 0; round < 6000; round++) {
        char *text = xstrdup(RANDOM_OF(samples));
        size_t size = random_below(8) ? strlen(text) : random_below(strlen(text));
        for (size_t i = random_below(3); size && i > 0; i--)
            text[random_below(size)] = (char)random_below(256);
        text[size] = '\0';
        job_destroy(read_text(text, size));
        free(text);
    }
}

/* Adds a duplicate element with other text, or an unknown child. <Exact> may repeat, so it gets
 * only the child. */
TEST(no_added_element_is_dropped_silently)
{
    for (int round = 0; round < 3000; round++) {
        xmlDoc *tree = parse(RANDOM_OF(samples));
        char *before = xcheck(dump_job(tree));
        xmlNode *node = choose(tree);
        if (xmlFirstElementChild(node) || element_is(node, "Exact") || random_below(2))
            xmlNewChild(node, nullptr, BAD_CAST "unknown", nullptr);
        else
            set_text(xmlAddNextSibling(node, xmlDocCopyNode(node, tree, 1)), "7");
        char *after = dump_job(tree);
        if (after && strcmp(before, after) == 0)
            fail_msg("what was added at <%s> was dropped:\n%s", node->name, write_tree(tree));
        free(before);
        free(after);
        xmlFreeDoc(tree);
    }
}

TEST(an_argument_stays_the_text_that_it_was)
{
    for (int round = 0; round < 3000; round++) {
        xmlDoc *tree = parse("<job><argument/><executable>a</executable></job>");
        char *argument = random_text(), *template = template_quote(argument);
        set_text(xmlFirstElementChild(xmlDocGetRootElement(tree)), argument);
        char *text = write_tree(tree);
        struct job *job = xcheck(read_text(text, strlen(text)));
        assert_int_equal(job->subjobs[0].arguments.count, 1);
        assert_string_equal(job->subjobs[0].arguments.items[0], template);
        job_destroy(job);
        free(text);
        free(template);
        free(argument);
        xmlFreeDoc(tree);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_tree_is_a_job_or_is_refused_with_a_place),
        cmocka_unit_test(so_are_damaged_bytes),
        cmocka_unit_test(no_added_element_is_dropped_silently),
        cmocka_unit_test(an_argument_stays_the_text_that_it_was),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
