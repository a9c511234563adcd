/* Reading files that hold keys, without parsing them. It needs no OpenSSL. */
#ifndef PROXY_KEY_FILE_H
#define PROXY_KEY_FILE_H

#include "common/util/schema.h"
#include "proxy/audit.h"

/* As file_read() and file_read_text(), but the file must belong to the caller and be closed to
 * everyone else. Errors do not include the path. */
char *key_file_read(const char *path, size_t *size, struct error *err);
char *key_file_read_text(const char *path, struct error *err);

/* A host's credential, which one process may read and another parse. */
struct host_files {
    char *certificate_path, *key_path;
    char *certificate, *key; /* their text; nullptr if unread. The key is read second */
};
extern const struct schema host_files_schema;

/* Returns 0, or -1 with `err` set. Either way, call host_files_clear(), which wipes the key. */
int host_files_read(struct host_files *files, const char *certificate_path, const char *key_path,
                    struct error *err);
void host_files_clear(struct host_files *files);

/* host_files_read(), with a failure as a finding. Returns `files`, or nullptr for a failure. */
struct host_files *host_files_audit(struct audit *audit, struct host_files *files,
                                    const char *certificate_path, const char *key_path);

#endif
