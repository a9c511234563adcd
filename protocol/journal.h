/* Events on disk, so that another process can take a member's place. Each is appended as one line,
 * "ORIGIN TEXT"; a line that a kill or a full disk cut short is skipped. */
#ifndef PROTOCOL_JOURNAL_H
#define PROTOCOL_JOURNAL_H

#include "common/util/error.h"

#include <stddef.h>
#include <stdint.h>

#define JOURNAL_FILE "events"

/* Open or create the journal in `folder`. Returns its descriptor, or -1 with `err` set. */
int journal_open(const char *folder, struct error *err);

/* The overlay incarnation for the folder's owner (common/util/owner.h), above that of any earlier
 * process. Older gridruns use the journal's size instead, so this starts above any such size. */
#define JOURNAL_INCARNATION(owner_number) ((uint32_t)(1 << 24) + (uint32_t)(owner_number))

/* Set disk space aside for the next few events, so that a full disk can still be reported. */
void journal_reserve(int journal);

/* Returns 0, or -1 with errno set. */
int journal_append(int journal, unsigned origin, const char *text, size_t size);

/* Call `visit` for each event, in order. */
void journal_replay(int journal,
                    void (*visit)(void *context, unsigned origin, const char *text, size_t size),
                    void *context);

#endif
