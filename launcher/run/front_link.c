#include "launcher/run/front_link.h"

#include "common/io/frame.h"

#include <string.h>

void front_link_send(struct front_link *front, uint32_t type, uint32_t number, const char *text)
{
    if (front->channel)
        frame_put(front->channel->output, (struct frame){type, number, (uint32_t)strlen(text)},
                  text);
}
