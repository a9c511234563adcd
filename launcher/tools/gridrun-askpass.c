/* gridrun-askpass: puts one of ssh's questions to the user. See common/util/terminal.h. */
#include "common/util/file.h"
#include "common/util/subprocess.h"
#include "common/util/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <termios.h>
#include <unistd.h>

static int terminal;
static struct termios usual;

[[noreturn]] static void leave(int signal)
{
    tcsetattr(terminal, TCSANOW, &usual);
    _exit(signal ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void hide_typing(void)
{
    struct termios mode = usual;

    mode.c_lflag = (mode.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    tcsetattr(terminal, TCSANOW, &mode);
}

/* A banner, or where to approve the login, is on ssh's stderr. gridrun gave it a file for that. */
static void show_messages(void)
{
    char *news = subprocess_take_news(STDERR_FILENO);

    file_write_all(terminal, news, strlen(news));
    free(news);
}

int main(int argc, char **argv)
{
    const char *path = getenv(TERMINAL_VARIABLE), *kind = getenv("SSH_ASKPASS_PROMPT");
    char answer[1024] = "";

    terminal = path && argc == 2 ? open(path, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
    if (terminal < 0 || flock(terminal, LOCK_EX) < 0 || tcgetattr(terminal, &usual) < 0) {
        fputs("gridrun-askpass: this program is started by gridrun, on a terminal\n", stderr);
        return EXIT_FAILURE;
    }
    signal(SIGTERM, leave);
    bool notice = kind && strcmp(kind, "none") == 0, choice = kind && !notice;
    if (!kind && !strstr(argv[1], "(yes/no"))
        hide_typing();
    /* The line may hold gridrun's progress. */
    dprintf(terminal, "\r\033[K");
    show_messages();
    dprintf(terminal, "%s%s", argv[1], notice ? "\n" : choice ? " (yes/no) " : "");
    if (notice)
        return EXIT_SUCCESS;
    ssize_t size = read(terminal, answer, sizeof answer);
    bool given =
        size > 0
        && (choice ? answer[0] == 'y' : file_write_all(STDOUT_FILENO, answer, (size_t)size) == 0);
    explicit_bzero(answer, sizeof answer);
    leave(!given);
}
