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

void log_list(enum event event, const char *list) {
    char path[PATH_MAX];
    while (next_folder(&list, path))
        if (strcmp(path, library))
            may_see(event, HERE, path);
}

static word no_function(PARAMETERS) {
    return (void)(word[]){a, b, c, d, e, f}, 0;
}

__attribute__((noinline)) static function *log_request(const char *opener, word given) {
    const char *name = (char *)given;
    if (name && is_watched())
        strchr(name, '/') && *name != '$' ? (void)may_see(LOADED, HERE, name) : log_once(SOUGHT, name);
    return replaced(opener) ?: no_function;
}

/* These must compile to a jump: the loader takes the RUNPATH of the code that the call returns to. */
EXPORT(dlopen, PARAMETERS) {
    return log_request("dlopen", a)(a, b, c, d, e, f);
}

EXPORT(dlmopen, PARAMETERS) {
    return log_request("dlmopen", b)(a, b, c, d, e, f);
}
