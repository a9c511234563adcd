/* Lines of a grid-mapfile that are malformed, have no effect, or name no account. */
#ifndef PROXY_GRIDMAP_AUDIT_H
#define PROXY_GRIDMAP_AUDIT_H

#include "proxy/audit.h"

void gridmap_audit(struct audit *audit, const char *path);

#endif
