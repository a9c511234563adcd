#include "gram/node/term_shield.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* The C library's own sigaction(). */
int real_sigaction(int, const struct sigaction *, struct sigaction *) __asm__("__sigaction");

static pid_t scheduler;
static bool will_be_warned;

static void take_term(int number, siginfo_t *sender, void *)
{
    bool is_schedulers = sender->si_pid == scheduler || sender->si_uid != getuid();

    if (is_schedulers && will_be_warned)
        return;
    if (is_schedulers)
        sleep(1);
    real_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, nullptr);
    raise(number);
}

static const struct sigaction shield = {.sa_sigaction = take_term,
                                        .sa_flags = SA_SIGINFO | SA_RESTART};

/* To the program, the shield is the default action. Python, for one, cannot restore a handler that
 * it did not set. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    if (scheduler && number == SIGTERM && action && action->sa_handler == SIG_DFL)
        action = &shield;
    int result = real_sigaction(number, action, before);
    if (result == 0 && before && before->sa_sigaction == take_term)
        *before = (struct sigaction){.sa_handler = SIG_DFL};
    return result;
}

[[gnu::constructor]] static void raise_shield(void)
{
    const char *sender = getenv(TERM_SHIELD_SENDER_VARIABLE);
    struct sigaction present;

    /* Not strtol(), which in C23 needs a C library that many sites lack. */
    for (; sender && *sender >= '0' && *sender <= '9'; sender++)
        scheduler = scheduler * 10 + (*sender - '0');
    will_be_warned = getenv(TERM_SHIELD_WARNED_VARIABLE);
    if (scheduler && real_sigaction(SIGTERM, nullptr, &present) == 0
        && present.sa_handler == SIG_DFL)
        real_sigaction(SIGTERM, &shield, nullptr);
}
