#include "gram/fence_puts.h"

/* Keeps a message below the limit of a frame, even if every byte must be escaped. */
enum { STRINGS_PER_MESSAGE = 2 * 512 };

void puts_send(json_t *puts, void (*send)(void *context, json_t *part, bool is_last), void *context)
{
    /* Work on a copy, since `send` may call this function again, for the next fence. */
    json_t *all = json_copy(puts);
    size_t total = json_array_size(all), sent = 0;

    json_array_clear(puts);
    do {
        json_t *piece = json_array();
        while (sent < total && json_array_size(piece) < STRINGS_PER_MESSAGE)
            json_array_append(piece, json_array_get(all, sent++));
        send(context, piece, sent == total);
        json_decref(piece);
    } while (sent < total);
    json_decref(all);
}
