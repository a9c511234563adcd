/* Where gridagent and gridadmin look for a site's settings. */
#ifndef COMMON_UTIL_DEFAULT_CONFIG_H
#define COMMON_UTIL_DEFAULT_CONFIG_H

#define AGENT_DEFAULT_CONFIG "/etc/gridrun/agent.conf"

#endif
