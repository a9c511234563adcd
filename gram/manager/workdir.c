#include "gram/manager/workdir.h"

#include "common/file.h"
#include "common/json.h"
#include "gass/courier.h"
#include "gram/results.h"

#include <stdlib.h>

void workdir_send(void *context, const struct rest_request *request)
{
    const struct manager *manager = context;
    struct channel *stream = request->stream;
    char key[24];

    snprintf(key, sizeof key, "%ju", (uintmax_t)rest_query_number(stream, "subjob"));
    char *folder = json_get_bytes(
        json_object_get(manager->state->sites[manager->site].ready, "workdirs"), key);
    char *name = json_get_bytes(request->body, "path");
    if (!folder) {
        rest_refuse(stream, 404, "sub-job %s has no working directory here", key);
    } else if (!name || !path_stays_inside(name)) {
        rest_refuse(stream, 400, "give a \"path\" within the working directory");
    } else {
        char *path = path_join(folder, name);
        rest_accept(stream);
        courier_send(stream, &(struct shipment){
                                 .path = path,
                                 .baseline.inputs = results_inputs(manager->start.folder),
                                 .from = {rest_query_number(stream, "fingerprint"),
                                          rest_query_number(stream, "offset")},
                             });
        free(path);
    }
    free(name);
    free(folder);
}
