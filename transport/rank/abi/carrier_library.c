#include "transport/rank/abi/carrier_library.h"

#include "transport/rank/abi/vendor_calls.h"
#include "transport/rank/rank_process.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *_Atomic core, *_Atomic carrier;

/* RTLD_DEEPBIND or a namespace would break sanitizers and a program's own malloc(). */
static void *load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    if (!library)
        process_fail("cannot load gridrun's carrier (%s); install gridrun where the nodes see it, "
                     "with a carrier that runs there",
                     dlerror());
    return library;
}

static void load_both(void)
{
    char path[PATH_MAX];
    Dl_info front;

    dladdr(load_both, &front);
    snprintf(path, sizeof path, "%.*s%s", (int)(basename(front.dli_fname) - front.dli_fname),
             front.dli_fname, CORE_LIBRARY_NAME);
    core = load(path);
    carrier = load(getenv(RANK_CARRIER_VARIABLE));

    typeof(&core_attach) attach = dlsym(core, "core_attach");
    if (!attach)
        process_fail("%s is not gridrun's core; install gridrun again", path);
    attach(carrier, &vendor_calls);
}

void *carrier_find(const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_both);
    void *found = dlsym(core, symbol);
    return found ? found : dlsym(carrier, symbol);
}

void *carrier_require(void *_Atomic *kept, const char *symbol)
{
    void *found = *kept;

    if (found)
        return found;
    if (!(found = carrier_find(symbol)))
        process_fail("gridrun's carrier has no %s; build gridrun with another carrier", symbol);
    *kept = found;
    return found;
}
