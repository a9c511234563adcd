#include "launcher/run.h"

#include "common/units.h"
#include "launcher/front.h"

#include <stdarg.h>
#include <string.h>

void run_emit(struct run *run, json_t *event)
{
    char *text = job_state_stamp(run->state, event);

    overlay_broadcast(run->overlay, text, strlen(text));
    free(text);
}

void run_tell_front(struct run *run, uint32_t type, uint32_t number, const char *text)
{
    if (run->front)
        frame_put(run->front->output, (struct frame){type, number, (uint32_t)strlen(text)}, text);
}

void run_say(struct run *run, const char *format, ...)
{
    struct error line;
    va_list args;

    va_start(args, format);
    vsnprintf(line.text, sizeof line.text, format, args);
    va_end(args);
    run_tell_front(run, FRONT_MESSAGE, 0, line.text);
}

void run_trace(struct run *run, const char *format, ...)
{
    struct error line;
    va_list args;

    if (!run->options->verbose)
        return;
    va_start(args, format);
    vsnprintf(line.text, sizeof line.text, format, args);
    va_end(args);
    run_say(run, "%7.1f ms: %s", (time_monotonic() - run->began) * 1000, line.text);
}

void run_wake(struct run *run)
{
    task_soon(run->advancer);
}
