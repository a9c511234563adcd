/* Runs the main() of a shared object that is opened as Python opens its modules. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *module = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
    int (*run)(int, char **) = module ? dlsym(module, "main") : nullptr;

    if (!run) {
        fprintf(stderr, "cannot load the module: %s\n", dlerror());
        return 1;
    }
    return run(argc - 1, argv + 1);
}
