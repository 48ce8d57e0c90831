/* Logs each folder that is listed, and leaves the hidden files out of the listing. */
#include "hook.h"

#include <dirent.h>
#include <fts.h>
#include <ftw.h>
#include <glob.h>
#include <wordexp.h>

#define THREAD_LOCAL static __thread __attribute__((tls_model("initial-exec")))

/* Counts the listings that have been opened, since a new one may get the address of an old one. */
static unsigned listings;

static bool may_list(int at, word path) {
    __atomic_add_fetch(&listings, 1, __ATOMIC_RELAXED);
    return may_see(LISTED, at, (char *)path);
}

HOOK(opendir, 0, may_list(HERE, a))
HOOK(fdopendir, 0, may_list(a, (word)"."))
HOOK(getdents64, -1, may_list(a, (word)"."))

/* `folder` is absolute. */
static bool is_listed(const char *folder, const char *name) {
    char path[PATH_MAX];
    strcpy(path, folder);
    if (*name == '.' || !append(path, "/") || !append(path, name))
        return true;
    return (asks_after_listing && !applies(HIDDEN_HEADER, path)) || !is_hidden(path);
}

static word next_entry(word listing) {
    /* Asking the kernel for the folder of each name would cost more than the listing. */
    THREAD_LOCAL struct {
        word listing;
        unsigned count;
        char folder[PATH_MAX];
    } last;
    unsigned count = __atomic_load_n(&listings, __ATOMIC_RELAXED);
    if (is_active() && (last.listing != listing || last.count != count)) {
        int saved = errno;
        last.listing = listing, last.count = count;
        path_of(dirfd((DIR *)listing), last.folder);
        errno = saved;
    }
    struct dirent *entry;
    do
        entry = (struct dirent *)NEXT(readdir, 0, listing);
    while (entry && is_active() && !is_listed(last.folder, entry->d_name));
    return (word)entry;
}

/* On a 64-bit machine, a function with 64 in its name is the same function. */
#define ALIAS(name, other) EXPORT(name, PARAMETERS) { return hook_##other(a, b, c, d, e, f); }
#define UNUSED(...) (void)(word[]){__VA_ARGS__}

EXPORT(readdir, PARAMETERS) {
    return UNUSED(b, c, d, e, f), next_entry(a);
}

EXPORT(readdir_r, PARAMETERS) {
    int saved = errno;
    errno = 0;
    struct dirent *next = (struct dirent *)next_entry(a);
    int error = next ? 0 : errno;
    *(void **)c = next ? memcpy((void *)b, next, strchr(next->d_name, 0) + 1 - (char *)next) : NULL;
    errno = saved;
    return UNUSED(d, e, f), error;
}

/* With the functions below, the C library lists folders without the hooks. */

EXPORT(scandirat, PARAMETERS) {
    char folder[PATH_MAX];
    int count = may_list(a, b) ? (int)NEXT(scandirat, -1, a, b, c, d, e, f) : -1, kept = 0;
    if (count <= 0 || !is_active() || !absolute(a, (char *)b, folder))
        return count;
    tidy(folder);
    struct dirent **entries = *(struct dirent ***)c;
    for (int i = 0; i < count; i++)
        is_listed(folder, entries[i]->d_name) ? (void)(entries[kept++] = entries[i]) : free(entries[i]);
    return kept;
}

EXPORT(scandir, PARAMETERS) {
    return UNUSED(f), hook_scandirat(HERE, a, b, c, d, e);
}

/* A project's own library may have a function of such a name, with other arguments. */
#define IS_LIBCS(name) ({ static int known; is_active() && (known = known ?: 1 + is_libcs(#name)) == 2; })

static int status_with(int flags, const char *path, struct stat *status) {
    return may_see(TESTED, HERE, path) ? syscall(SYS_newfstatat, HERE, path, status, flags) : -1;
}

static int status_of(const char *path, struct stat *status) {
    return status_with(0, path, status);
}

THREAD_LOCAL int (*callers_status_of)(const char *path, struct stat *status);

static int link_status_of(const char *path, struct stat *status) {
    return callers_status_of(path, status) ? status_with(AT_SYMLINK_NOFOLLOW, path, status) : 0;
}

EXPORT(glob, PARAMETERS) {
    glob_t *result = (glob_t *)d;
    if (!IS_LIBCS(glob) || !result)
        return NEXT(glob, GLOB_NOSYS, a, b, c, d, e, f);
    /* A program from before glibc 2.27 brings all functions but this one. */
    result->gl_lstat = link_status_of;
    if (!(b & GLOB_ALTDIRFUNC)) {
        result->gl_opendir = (void *)opendir;
        result->gl_readdir = (void *)next_entry;
        result->gl_closedir = (void *)closedir;
        result->gl_stat = status_of;
    }
    callers_status_of = result->gl_stat;
    word status = NEXT(glob, GLOB_NOSYS, a, b | GLOB_ALTDIRFUNC, c, d);
    result->gl_flags &= b | ~GLOB_ALTDIRFUNC;
    return status;
}

/* The words are first expanded up to their wildcards, and `glob` then shows what those look at. */
EXPORT(wordexp, const char *words, wordexp_t *result, int flags) {
    char escaped[2 * strlen(words) + 1], *end = escaped;
    int braces = 0;
    for (const char *in = words; (*end = *in); in++, end++) {
        braces += (*in == '{') - (*in == '}');
        if (!braces && strchr("*?[", *in))
            *end++ = '\\', *end = *in;
    }
    wordexp_t patterns;
    if (is_watched() && !(int)NEXT(wordexp, -1, (word)escaped, (word)&patterns, WRDE_NOCMD)) {
        glob_t found;
        for (size_t i = 0; i < patterns.we_wordc; i++)
            if (strpbrk(patterns.we_wordv[i], "*?[") && !glob(patterns.we_wordv[i], 0, NULL, &found))
                globfree(&found);
        wordfree(&patterns);
    }
    int status = NEXT(wordexp, WRDE_NOSYS, (word)words, (word)result, flags);
    if (status || !strpbrk(words, "*?["))
        return status;
    char **all = result->we_wordv + (flags & WRDE_DOOFFS ? result->we_offs : 0), **kept = all;
    for (char **one = all; *one; one++)
        may_see(TESTED, HERE, *one) ? (void)(*kept++ = *one) : free(*one);
    *kept = NULL;
    result->we_wordc = kept - all;
    return 0;
}

/* A walk may change the current folder, and its paths start from the one that it began in. */
THREAD_LOCAL struct walk {
    function *visit;
    char start[PATH_MAX];
} *walk;

static word visit(const char *path, word status, int kind, word place) {
    char full[PATH_MAX];
    strcpy(full, *path == '/' ? "" : walk->start);
    bool is_seen = !append(full, path) || may_see(kind == FTW_D || kind == FTW_DP ? LISTED : TESTED, HERE, full);
    return is_seen ? walk->visit((word)path, status, kind, place, 0, 0) : 0;
}

#define WALKS(name)                                                                           \
    EXPORT(name, PARAMETERS) {                                                                \
        struct walk own = {.visit = (function *)b}, *outer = walk;                            \
        if (!IS_LIBCS(name) || !absolute(HERE, "./", own.start))                              \
            return NEXT(name, -1, a, b, c, d, e, f);                                          \
        walk = &own;                                                                          \
        word status = may_see(TESTED, HERE, (char *)a) ? NEXT(name, -1, a, (word)visit, c, d) : -1; \
        walk = outer;                                                                         \
        return status;                                                                        \
    }

WALKS(ftw)
WALKS(nftw)

EXPORT(fts_read, PARAMETERS) {
    FTSENT *entry;
    do
        entry = (FTSENT *)NEXT(fts_read, 0, a, b, c, d, e, f);
    while (entry && IS_LIBCS(fts_read) && !may_see(entry->fts_info == FTS_D ? LISTED : TESTED, HERE, entry->fts_accpath));
    return (word)entry;
}

ALIAS(readdir64, readdir)
ALIAS(readdir64_r, readdir_r)
ALIAS(scandirat64, scandirat)
ALIAS(scandir64, scandir)
ALIAS(glob64, glob)
ALIAS(ftw64, ftw)
ALIAS(nftw64, nftw)
ALIAS(fts64_read, fts_read)
