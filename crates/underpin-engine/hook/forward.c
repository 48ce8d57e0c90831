/* Finds the functions that the hook replaces. `dlsym` would do, but it allocates and takes a lock,
 * and before glibc 2.34 it lies in a library that each program would then have to load. */
#include "hook.h"

#include <link.h>

/* Where the loaders of glibc and of musl list what they have loaded. */
extern struct r_debug _r_debug __attribute__((weak)), *_dl_debug_addr __attribute__((weak));

const struct link_map *first_object(void) {
    return (&_r_debug ? &_r_debug : _dl_debug_addr)->r_map;
}

const struct link_map *own_object(void) {
    const struct link_map *object = first_object();
    while (object && object->l_ld != _DYNAMIC)
        object = object->l_next;
    return object;
}

/* The loader has made these addresses absolute, unless it could not write to them. */
static const void *table(const struct link_map *object, long tag) {
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag; entry++)
        if (entry->d_tag == tag)
            return (char *)entry->d_un.d_ptr + (entry->d_un.d_ptr < object->l_addr ? object->l_addr : 0);
    return NULL;
}

const char *runpath_of(const struct link_map *object) {
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag; entry++)
        if (entry->d_tag == DT_RUNPATH || entry->d_tag == DT_RPATH)
            return (char *)table(object, DT_STRTAB) + entry->d_un.d_val;
    return NULL;
}

/* Of several versions, it takes the default one. */
static function *defined_in(const struct link_map *object, const char *name) {
    enum { OLD_VERSION = 0x8000 };
    const struct { uint32_t buckets, first, filter_words, shift, rest[]; } *hashes = table(object, DT_GNU_HASH);
    if (!hashes || !hashes->buckets)
        return NULL;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + *letter;
    const uint32_t *buckets = hashes->rest + 2 * hashes->filter_words;
    const uint32_t *chain = buckets + hashes->buckets - hashes->first;
    function *found = NULL;
    for (uint32_t i = buckets[hash % hashes->buckets]; i; i = chain[i] & 1 ? 0 : i + 1) {
        if ((chain[i] | 1) != (hash | 1))
            continue;
        const ElfW(Sym) *symbol = (ElfW(Sym) *)table(object, DT_SYMTAB) + i;
        const uint16_t *versions = table(object, DT_VERSYM);
        bool is_named = symbol->st_shndx && !strcmp((char *)table(object, DT_STRTAB) + symbol->st_name, name);
        if (is_named && !(found && versions && versions[i] & OLD_VERSION))
            found = (function *)(object->l_addr + symbol->st_value);
    }
    return found;
}

/* The first library after the hook that has such a function. */
static const struct link_map *next_with(const char *name) {
    const struct link_map *object = own_object();
    while (object && (object = object->l_next) && !defined_in(object, name)) {
    }
    return object;
}

bool is_libcs(const char *name) {
    const struct link_map *object = next_with(name);
    return object && strstr(object->l_name, "/libc.so");
}

function *replaced(const char *name) {
    const struct link_map *object = next_with(name);
    return object ? defined_in(object, name) : NULL;
}

word forward(function **real, const char *name, word failure, const word with[6]) {
    if (!*real && !(*real = replaced(name))) {
        errno = ENOSYS;
        return failure;
    }
    return (*real)(with[0], with[1], with[2], with[3], with[4], with[5]);
}

long unwatched_syscall(const word with[7]) {
    static long (*real)(long, ...);
    if (!real)
        real = (void *)replaced("syscall");
    return real(with[0], with[1], with[2], with[3], with[4], with[5], with[6]);
}
