/* gridrun-xml NAME: turns the JSDL or GT4 document on stdin, which messages call NAME, into RSL on
 * stdout. On failure it exits 1, and stdout holds the message instead, for gridrun to print. */
#include "common/util/file.h"
#include "rsl/source.h"
#include "rsl/xml/translate.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct error err;
    size_t size = 0;

    if (argc != 2) {
        fputs("gridrun-xml is a part of gridrun; to see a document as RSL, run gridrun -dumprsl "
              "FILE\n",
              stderr);
        return 2;
    }
    char *bytes = file_read_fd(STDIN_FILENO, SOURCE_MAX_BYTES, &size, &err);
    char *rsl = bytes ? translate_xml(argv[1], bytes, size, &err) : nullptr;
    fputs(rsl ? rsl : err.text, stdout);
    int status = rsl && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    free(bytes);
    free(rsl);
    return status;
}
