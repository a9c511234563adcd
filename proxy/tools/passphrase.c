#include "proxy/tools/passphrase.h"

#include "common/util/memory.h"
#include "proxy/pem.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <string.h>
#include <unistd.h>

/* OpenSSL's own tools accept no shorter passphrase. */
enum { MIN_LENGTH = 4 };

static char *from_stdin(const char *, struct error *err)
{
    char *line = xcalloc(1, PEM_BUFSIZE);

    /* Unbuffered, so that no copy stays behind. */
    setvbuf(stdin, nullptr, _IONBF, 0);
    if (!fgets(line, PEM_BUFSIZE, stdin)) {
        error_format(err, "there is no passphrase on stdin; give it as one line");
    } else if (strlen(line) == PEM_BUFSIZE - 1) {
        error_format(err, "the passphrase is longer than %d bytes; shorten it", PEM_BUFSIZE - 3);
    } else {
        line[strcspn(line, "\r\n")] = '\0';
        return line;
    }
    secret_free(line);
    return nullptr;
}

static char *prompt_for(const char *path, bool is_new, struct error *err)
{
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);

    if (terminal < 0) {
        error_format(err, "there is no terminal to ask for a passphrase; pass it with --pwstdin%s",
                     is_new ? ", or use --no-passphrase" : "");
        return nullptr;
    }
    close(terminal);
    char *prompt = xasprintf("%s for %s: ", is_new ? "New passphrase" : "Passphrase", path);
    char *passphrase = xcalloc(1, PEM_BUFSIZE);
    int failed = EVP_read_pw_string(passphrase, PEM_BUFSIZE - 1, prompt, is_new);
    free(prompt);
    if (!failed)
        return passphrase;
    error_format(err, "no passphrase was given%s; try again", is_new ? ", or the two differ" : "");
    secret_free(passphrase);
    return nullptr;
}

static char *from_terminal(const char *path, struct error *err)
{
    return prompt_for(path, false, err);
}

passphrase_source *passphrase_source_for(const struct invocation *call)
{
    return option_value(call, "pwstdin") ? from_stdin : from_terminal;
}

char *passphrase_choose(const struct invocation *call, const char *path, struct error *err)
{
    char *passphrase =
        option_value(call, "pwstdin") ? from_stdin(path, err) : prompt_for(path, true, err);

    if (!passphrase || strlen(passphrase) >= MIN_LENGTH)
        return passphrase;
    error_format(err, "the passphrase is too short; use at least %d characters", MIN_LENGTH);
    secret_free(passphrase);
    return nullptr;
}
