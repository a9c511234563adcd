/* Credentials for sites that last one job. */
#ifndef PROXY_TEMPORARY_CA_H
#define PROXY_TEMPORARY_CA_H

#include "proxy/credential.h"

/* Make a CA whose key is never stored, and write into the private `folder`: hostcert.pem and
 * hostkey.pem for 127.0.0.1, the trust folder certificates/, and a grid-mapfile that maps one user
 * to `account`. Returns that user's credential, which can delegate, or nullptr with `err` set.
 * This is on the path of every local run, so all keys are P-256. */
struct credential *throwaway_create(const char *folder, const char *account, struct error *err);

#endif
