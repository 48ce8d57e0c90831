/* Logs what the loader takes and where it looks, since it does not go through the hooks. */
#include "hook.h"

#include <link.h>

static int log_object(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    if (strchr(object->dlpi_name, '/') && strcmp(object->dlpi_name, library))
        may_see(LOADED, HERE, object->dlpi_name);
    return 0;
}

/* What `dlopen` adds is there until `dlclose` or the end. */
__attribute__((destructor)) void log_objects(void) {
    settle_library(READ);
    if (is_watched())
        dl_iterate_phdr(log_object, NULL);
}

HOOK(dlclose, -1, (log_objects(), true))

void log_library_path(const char *folders) {
    char folder[PATH_MAX];
    while (next_folder(&folders, folder))
        may_see(SEARCHED, HERE, folder);
}

typedef void *opener(const char *name, int flags);

__attribute__((noinline)) static opener *log_request(const char *name) {
    static opener *real;
    if (name && is_watched())
        strchr(name, '/') ? (void)may_see(LOADED, HERE, name) : log_once(SOUGHT, name);
    return real ? real : (real = (opener *)(void *)replaced("dlopen"));
}

/* This must compile to a jump: the loader takes the RUNPATH of the code that the call returns to. */
EXPORT(dlopen, const char *name, int flags) {
    return (word)log_request(name)(name, flags);
}
