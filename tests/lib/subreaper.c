/* subreaper COMMAND [ARG...]: run a command that adopts its orphaned descendants, so that it can
 * find every process that it started, daemons too. */
#include <err.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: subreaper COMMAND [ARG...]");
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        err(1, "prctl");
    execvp(argv[1], argv + 1);
    err(127, "%s", argv[1]);
}
