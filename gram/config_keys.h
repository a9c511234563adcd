/* The keys of agent.conf: their names, presets and values. For gram/config.c alone. */
#ifndef GRAM_CONFIG_KEYS_H
#define GRAM_CONFIG_KEYS_H

#include "gram/config.h"

/* These act on `service`, or on the [site] section if that is NULL. */

void config_keys_preset(struct agent_config *config, struct service *service);

/* Returns 0, or -1 with `err` set. */
int config_keys_set(struct agent_config *config, struct service *service, const char *name,
                    const char *value, struct error *err);

#endif
