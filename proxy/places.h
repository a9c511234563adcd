/* Where GSI keeps things when nobody says otherwise. Each path is to free. */
#ifndef PROXY_PLACES_H
#define PROXY_PLACES_H

/* $X509_USER_PROXY, or else place_of_default_proxy(). */
char *place_of_proxy(void);

/* /tmp/x509up_u<uid>. */
char *place_of_default_proxy(void);

/* ~/.globus/NAME. As in Globus, the home is the password database's, not $HOME. */
char *place_in_globus_folder(const char *name);

/* $X509_CERT_DIR, or else the first of the usual trust folders that exists, or else nullptr. */
char *place_of_trust(void);

/* The value of a variable, not to free; nullptr if it is unset or empty. */
const char *place_from_environment(const char *variable);

#endif
