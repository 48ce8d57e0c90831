/* Calls the cdylib at the given path, on a system that has no Python. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words) {
    void *library = count == 2 ? dlopen(words[1], RTLD_NOW) : NULL;
    void (*report)(void) = library ? (void (*)(void))dlsym(library, "probe_report") : NULL;
    if (!report) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    report();
}
