/* Keeps the hook in each program that is started, and sends each compiler through the wrapper. */
#include "hook.h"

#include <stdarg.h>
#include <sys/stat.h>

#define PRELOAD "LD_PRELOAD="
#define LIBRARY_PATH "LD_LIBRARY_PATH="

/* The call that starts the program in the end. Only a spawn has the last three. */
struct start {
    enum { EXEC, EXEC_OR_SHELL, SPAWN } how;
    word child, actions, attributes;
};

static word finish(struct start start, const char *path, char *const *words, char *const *variables) {
    if (start.how == SPAWN)
        return NEXT(posix_spawn, ENOSYS, start.child, (word)path, start.actions, start.attributes,
                    (word)words, (word)variables);
    if (start.how == EXEC_OR_SHELL)
        return NEXT(execvpe, -1, (word)path, (word)words, (word)variables);
    return NEXT(execve, -1, (word)path, (word)words, (word)variables);
}

static size_t count(char *const *list) {
    size_t length = 0;
    while (list && list[length])
        length++;
    return length;
}

/* Appends the libraries that a program wants preloaded, after the hook. */
static char *append_preloaded(char list[PATH_MAX], const char *others) {
    log_list(TESTED, *others ? others : NULL);
    if (!strstr(others, library)) {
        append(list, library);
        append(list, *others ? ":" : "");
    }
    append(list, others);
    return list;
}

static word with_hook(struct start start, const char *path, char *const *words, char *const *given) {
    if (has_mode(LAUNCHED))
        return finish(start, path, words, given);
    /* The caller may have closed every descriptor, and the loader follows a RUNPATH before the hook has run. */
    if (syscall(SYS_fcntl, NEEDS_FILE, F_GETFD))
        open_needs();
    char *variables[count(given) + 3], **end = variables, preload[PATH_MAX] = PRELOAD;
    const char *others = "";
    bool has_modes = false;
    for (; given && *given; given++) {
        has_modes |= !strncmp(*given, VARIABLE "=", sizeof VARIABLE);
        /* The program may not start for want of a library. */
        if (!strncmp(*given, LIBRARY_PATH, strlen(LIBRARY_PATH)))
            log_list(SEARCHED, *given + strlen(LIBRARY_PATH));
        if (strncmp(*given, PRELOAD, strlen(PRELOAD)))
            *end++ = *given;
        else
            others = *given + strlen(PRELOAD);
    }
    *end++ = append_preloaded(preload, others);
    if (!has_modes)
        *end++ = modes;
    *end = NULL;
    return finish(start, path, words, variables);
}

/* A compiler may run in a launcher's server, so it gets the real folder of the needs. A macro and
 * a word for the linker may end up in the output, so they keep the alias. */
static const char *alias_in(const char *word) {
    return strncmp(word, "-D", 2) && strncmp(word, "-Wl,", 4) ? strstr(word, NEEDS_ALIAS) : NULL;
}

static word to_wrapper(struct start start, const char *path, char *const *words, char *const *variables) {
    size_t length = count(words), size = 1;
    for (size_t i = 0; i < length; i++)
        if (alias_in(words[i]))
            size += strlen(words[i]) + strlen(literal(NEEDS));
    char text[size], *end = text, *real[length + 1];
    for (size_t i = 0; i < length; i++) {
        const char *alias = alias_in(words[i]);
        real[i] = alias ? end : words[i];
        if (alias) {
            end = stpcpy(mempcpy(end, words[i], alias - words[i]), literal(NEEDS));
            end = stpcpy(end, alias + strlen(NEEDS_ALIAS)) + 1;
        }
    }
    real[length] = NULL;
    return with_hook(start, path, real, variables);
}

static bool is_program(const char *path) {
    struct stat status;
    return !syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) && S_ISREG(status.st_mode) &&
           !syscall(SYS_faccessat, AT_FDCWD, path, X_OK);
}

/* A program of the build's own is no compiler by itself, whatever its name. */
static bool is_compiler(const char *path) {
    return !is_below(path, literal(WORK)) && applies(COMPILER, path);
}

/* Replaces a link of any name with the compiler or the wrapper that it leads to. */
static bool follow_to_compiler(char path[PATH_MAX]) {
    char next[PATH_MAX];
    strcpy(next, path);
    for (int i = 0; !is_compiler(next) && !applies(PASSIVE, next); i++) {
        if (i == MOST_LINKS || !follow_once(next))
            return false;
        tidy(next);
    }
    if (!strcmp(next, path))
        return false;
    may_see(LINK_READ, AT_FDCWD, path);
    strcpy(path, next);
    return true;
}

static word by_path(struct start start, const char *path, char *const *words, char *const *variables) {
    char full[PATH_MAX];
    if (!is_active() || !absolute(AT_FDCWD, path, full))
        return finish(start, path, words, variables);
    if (!has_mode(IN_COMPILER) && follow_to_compiler(full))
        path = full;
    if (has_mode(IN_COMPILER) || !is_compiler(full) || !is_program(full)) {
        may_see(STARTED, AT_FDCWD, full);
        if (applies(PASSIVE, full))
            return to_wrapper(start, path, words, variables);
        return with_hook(start, is_below(path, NEEDS_ALIAS) ? full : path, words, variables);
    }
    size_t length = count(words);
    const char *wrapped[length + 4], **end = wrapped;
    *end++ = literal(WRAPPER);
    *end++ = full;
    for (size_t i = 1; i < length; i++)
        *end++ = words[i];
    *end = NULL;
    return to_wrapper(start, literal(WRAPPER), (char **)wrapped, variables);
}

/* The C library would search PATH without the hooks. */
static word by_name(struct start start, const char *name, char *const *words, char *const *variables) {
    if (strchr(name, '/'))
        return by_path(start, name, words, variables);
    const char *places = getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
    char path[PATH_MAX];
    int error = ENOENT;
    while (next_folder(&places, path)) {
        if (append(path, "/") && append(path, name) && is_program(path))
            return by_path(start, path, words, variables);
        if (may_see(TESTED, AT_FDCWD, path) && exists(path, 0))
            error = EACCES;
    }
    errno = error;
    return start.how == SPAWN ? error : -1;
}

static const struct start plain = {.how = EXEC}, or_shell = {.how = EXEC_OR_SHELL};

EXPORT(execve, char *path, char **words, char **variables) {
    return by_path(plain, path, words, variables);
}

EXPORT(execv, char *path, char **words) {
    return by_path(plain, path, words, environ);
}

EXPORT(execveat, int at, char *path, char **words, char **variables, int flags) {
    char full[PATH_MAX];
    if (is_active() && absolute_or_open(at, path, full))
        return by_path(plain, full, words, variables);
    return NEXT(execveat, -1, at, (word)path, (word)words, (word)variables, flags);
}

EXPORT(fexecve, int file, char **words, char **variables) {
    char full[PATH_MAX];
    if (is_active() && absolute_or_open(file, NULL, full))
        return by_path(plain, full, words, variables);
    return NEXT(fexecve, -1, file, (word)words, (word)variables);
}

EXPORT(execvpe, char *name, char **words, char **variables) {
    return by_name(or_shell, name, words, variables);
}

EXPORT(execvp, char *name, char **words) {
    return by_name(or_shell, name, words, environ);
}

EXPORT(posix_spawn, word child, char *path, word actions, word attributes, char **words, char **variables) {
    return by_path((struct start){SPAWN, child, actions, attributes}, path, words, variables);
}

EXPORT(posix_spawnp, word child, char *name, word actions, word attributes, char **words, char **variables) {
    return by_name((struct start){SPAWN, child, actions, attributes}, name, words, variables);
}

#define WITH_LIST(name, search, start, variables)           \
    EXPORT(name, char *path, char *first, ...) {            \
        va_list list;                                       \
        size_t length = 1;                                  \
        va_start(list, first);                              \
        while (first && va_arg(list, char *))               \
            length++;                                       \
        va_end(list);                                       \
        char *words[length + 1];                            \
        words[0] = first;                                   \
        va_start(list, first);                              \
        for (size_t i = 1; first && i <= length; i++)       \
            words[i] = va_arg(list, char *);                \
        word result = search(start, path, words, variables); \
        va_end(list);                                       \
        return result;                                      \
    }

WITH_LIST(execl, by_path, plain, environ)
WITH_LIST(execlp, by_name, or_shell, environ)
WITH_LIST(execle, by_path, plain, va_arg(list, char **))

/* These start a shell inside the C library, with the variables as the program has left them.
 * They allocate anyway. */
static bool restores_hook(void) {
    if (is_active() && !has_mode(LAUNCHED)) {
        char preload[PATH_MAX] = "";
        const char *given = getenv("LD_PRELOAD") ?: "";
        if (strcmp(given, append_preloaded(preload, given)))
            setenv("LD_PRELOAD", preload, 1);
        setenv(VARIABLE, modes + sizeof VARIABLE, 0);
    }
    return true;
}

HOOK(system, -1, restores_hook())
HOOK(popen, 0, restores_hook())
