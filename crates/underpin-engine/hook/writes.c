/* Refuses writes outside the build, and tells them from reads where a file is opened. */
#include "hook.h"

#include <stddef.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

/* Some builds ignore TMPDIR. A name that a build makes in /tmp is its own, and a mark says so. */
static bool owns_temporary(const char *path, bool is_new) {
    char top[PATH_MAX] = "", mark[PATH_MAX] = "";
    if (strncmp(path, "/tmp/", 5) || !append(top, path))
        return false;
    *strchrnul(top + 5, '/') = 0;
    if (!append(mark, folder) || !append(mark, top))
        return false;
    if (is_new || !exists(top, AT_SYMLINK_NOFOLLOW))
        syscall(SYS_mkdirat, AT_FDCWD, mark, 0700);
    return exists(mark, 0);
}

/* How a call treats the last part of its path. */
enum change { THROUGH_LINK, ITSELF, NEW_NAME, OLD_NAME };

static bool is_writable(enum change change, char path[PATH_MAX]) {
    char real[PATH_MAX];
    bool is_there = real_path(path, change == THROUGH_LINK ? 0 : O_NOFOLLOW, real);
    /* These fail by themselves, in the way that `mkdir -p` and `rm -f` expect. */
    if (is_there ? change == NEW_NAME : change == OLD_NAME)
        return true;
    if (!is_there) {
        if (change == THROUGH_LINK)
            follow(path);
        tidy(path);
        char *name = strrchr(path, '/');
        *name = 0;
        if (!real_path(*path ? path : "/", 0, real))
            return true;
        *name = '/';
        if (!append(real, name))
            return true;
        tidy(real);
    }
    /* A pipe has no path. */
    if (*real != '/' || applies(WRITABLE, real) || owns_temporary(real, false))
        return true;
    log_event(REFUSED, real);
    return false;
}

static bool may_change(enum change change, int at, word path) {
    char full[PATH_MAX];
    int saved = errno;
    bool is_guarded = is_watched() && absolute_or_open(at, (char *)path, full);
    bool is_allowed = !is_guarded || is_writable(change, full);
    errno = is_allowed ? saved : EROFS;
    return is_allowed;
}

/* The hook's own file is as old as this build. */
static bool is_left_by_earlier_build(const char *path) {
    struct stat file, start;
    return !syscall(SYS_newfstatat, AT_FDCWD, path, &file, 0) && S_ISREG(file.st_mode) && file.st_size &&
           !syscall(SYS_newfstatat, AT_FDCWD, library, &start, 0) &&
           (file.st_ctim.tv_sec - start.st_ctim.tv_sec) * 1000000000 + file.st_ctim.tv_nsec < start.st_ctim.tv_nsec;
}

/* Logs a write whose result rests on an earlier build's: one that appends, or an install step's edit. */
static bool notes_write(int at, word path, bool appends) {
    char full[PATH_MAX];
    int saved = errno;
    bool installs = is_active() && has_mode(FOLLOWING) && !has_mode(IN_COMPILER);
    if ((appends || installs) && is_watched() && absolute(at, (char *)path, full) &&
        (appends || is_logged(FOLLOWED, full)) && is_left_by_earlier_build(full))
        log_event(APPENDED, full);
    errno = saved;
    return true;
}

static bool may_rename(int from_at, word from, int at, word path) {
    return may_change(OLD_NAME, from_at, from) && may_change(ITSELF, at, path) && notes_write(at, path, false);
}

static bool is_present(int at, word path) {
    struct stat file;
    int saved = errno, status = syscall(SYS_newfstatat, at, path, &file, 0);
    errno = saved;
    return !status;
}

static bool may_open(int at, word path, int flags) {
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return true;
    if (flags & (O_WRONLY | O_RDWR | O_TRUNC) || (flags & O_CREAT && !is_present(at, path)))
        return may_change(THROUGH_LINK, at, path) && notes_write(at, path, flags & O_APPEND);
    return may_see(flags & (O_PATH | O_DIRECTORY) ? TESTED : READ, at, (char *)path);
}

/* Through a hard link, a build could change the host's file. Programs know this error, and copy instead. */
static bool may_link(int at, word path, int flags) {
    char full[PATH_MAX], real[PATH_MAX];
    if (!is_watched() || !absolute(at, (char *)path, full))
        return true;
    if (!real_path(full, flags & AT_SYMLINK_FOLLOW ? 0 : O_NOFOLLOW, real))
        return true;
    if (applies(WRITABLE, real) || owns_temporary(real, false))
        return may_see(READ, at, (char *)path);
    errno = EXDEV;
    return false;
}

static bool may_point(word target, int at, word path) {
    note_link((char *)target, at, (char *)path);
    return may_change(NEW_NAME, at, path);
}

static bool may_stream(word path, word mode) {
    if (path && !strpbrk((char *)mode, "wa+") && defers_library((char *)path))
        return true;
    int appends = *(char *)mode == 'a' ? O_APPEND : 0;
    return may_open(AT_FDCWD, path, strpbrk((char *)mode, "wa+") ? O_WRONLY | appends : O_RDONLY);
}

/* A socket's name is a file too, and need not end with a zero. */
static bool may_bind(const struct sockaddr_un *address, unsigned size) {
    enum { START = offsetof(struct sockaddr_un, sun_path) };
    char path[sizeof *address] = "";
    if (address && size > START && size <= sizeof *address && address->sun_family == AF_UNIX)
        memcpy(path, address->sun_path, size - START);
    return may_change(NEW_NAME, AT_FDCWD, (word)path);
}

/* Node.js and others make the calls that an older C library lacks by their number. */
static bool may_call(word number, word a, word b, word c, word d) {
    switch (number) {
    case SYS_statx:
    case SYS_newfstatat:
    case SYS_faccessat:
        return may_see(TESTED, a, (char *)b);
    case SYS_openat:
        return may_open(a, b, c);
    case SYS_renameat2:
        return may_rename(a, b, c, d);
    default:
        return true;
    }
}

__attribute__((visibility("default"))) word hook_syscall(word number, PARAMETERS) __asm__("syscall");
word hook_syscall(word number, PARAMETERS) {
    return may_call(number, a, b, c, d) ? syscall(number, a, b, c, d, e, f) : -1;
}

#define BY_FLAGS(flags) (flags & AT_SYMLINK_NOFOLLOW ? ITSELF : THROUGH_LINK)

BOTH(open, -1, may_open(HERE, a, b))
BOTH(openat, -1, may_open(a, b, c))
BOTH(__open, -1, may_open(HERE, a, b))
HOOK(__open_2, -1, may_open(HERE, a, b))
HOOK(__open64_2, -1, may_open(HERE, a, b))
HOOK(__openat_2, -1, may_open(a, b, c))
HOOK(__openat64_2, -1, may_open(a, b, c))
BOTH(fopen, 0, may_stream(a, b))
BOTH(freopen, 0, may_stream(a, b))
HOOK(posix_spawn_file_actions_addopen, EROFS, may_open(HERE, c, d))

BOTH(creat, -1, may_change(THROUGH_LINK, HERE, a))
BOTH(truncate, -1, may_change(THROUGH_LINK, HERE, a))
HOOK(mkdir, -1, may_change(NEW_NAME, HERE, a))
HOOK(mkdirat, -1, may_change(NEW_NAME, a, b))
HOOK(mkfifo, -1, may_change(NEW_NAME, HERE, a))
HOOK(mkfifoat, -1, may_change(NEW_NAME, a, b))
HOOK(mknod, -1, may_change(NEW_NAME, HERE, a))
HOOK(mknodat, -1, may_change(NEW_NAME, a, b))
HOOK(__xmknod, -1, may_change(NEW_NAME, HERE, b))
HOOK(__xmknodat, -1, may_change(NEW_NAME, b, c))
HOOK(bind, -1, may_bind((void *)b, c))
HOOK(symlink, -1, may_point(a, HERE, b))
HOOK(symlinkat, -1, may_point(a, b, c))
HOOK(link, -1, may_link(HERE, a, 0) && may_change(NEW_NAME, HERE, b))
HOOK(linkat, -1, may_link(a, b, e) && may_change(NEW_NAME, c, d))
HOOK(unlink, -1, may_change(OLD_NAME, HERE, a))
HOOK(unlinkat, -1, may_change(OLD_NAME, a, b))
HOOK(remove, -1, may_change(OLD_NAME, HERE, a))
HOOK(rmdir, -1, may_change(OLD_NAME, HERE, a))
HOOK(rename, -1, may_rename(HERE, a, HERE, b))
HOOK(renameat, -1, may_rename(a, b, c, d))
HOOK(renameat2, -1, may_rename(a, b, c, d))
HOOK(fchmod, -1, may_change(THROUGH_LINK, a, 0))
HOOK(fchown, -1, may_change(THROUGH_LINK, a, 0))
HOOK(futimens, -1, may_change(THROUGH_LINK, a, 0))
HOOK(futimes, -1, may_change(THROUGH_LINK, a, 0))
HOOK(fsetxattr, -1, may_change(THROUGH_LINK, a, 0))
HOOK(fremovexattr, -1, may_change(THROUGH_LINK, a, 0))
HOOK(chmod, -1, may_change(THROUGH_LINK, HERE, a))
HOOK(lchmod, -1, may_change(ITSELF, HERE, a))
HOOK(fchmodat, -1, may_change(BY_FLAGS(d), a, b))
HOOK(chown, -1, may_change(THROUGH_LINK, HERE, a))
HOOK(lchown, -1, may_change(ITSELF, HERE, a))
HOOK(fchownat, -1, may_change(BY_FLAGS(e), a, b))
HOOK(utime, -1, may_change(THROUGH_LINK, HERE, a))
HOOK(utimes, -1, may_change(THROUGH_LINK, HERE, a))
HOOK(lutimes, -1, may_change(ITSELF, HERE, a))
HOOK(futimesat, -1, may_change(THROUGH_LINK, a, b))
HOOK(utimensat, -1, may_change(BY_FLAGS(d), a, b))
HOOK(setxattr, -1, may_change(THROUGH_LINK, HERE, a))
HOOK(lsetxattr, -1, may_change(ITSELF, HERE, a))
HOOK(removexattr, -1, may_change(THROUGH_LINK, HERE, a))
HOOK(lremovexattr, -1, may_change(ITSELF, HERE, a))

/* These choose their name inside the C library. */
#define TEMPORARY(name, failure)                                   \
    EXPORT(name, PARAMETERS) {                                     \
        if (!may_change(NEW_NAME, HERE, a))                        \
            return failure;                                        \
        word result = NEXT(name, failure, a, b, c, d, e, f);       \
        bool is_made = failure ? (int)result >= 0 : result != 0;   \
        if (is_made && is_watched() && strrchr((char *)a, '/') == (char *)a + 4) \
            owns_temporary((char *)a, true);                       \
        return result;                                             \
    }

TEMPORARY(mkdtemp, 0)
TEMPORARY(mkstemp, -1)
TEMPORARY(mkstemp64, -1)
TEMPORARY(mkstemps, -1)
TEMPORARY(mkstemps64, -1)
TEMPORARY(mkostemp, -1)
TEMPORARY(mkostemp64, -1)
TEMPORARY(mkostemps, -1)
TEMPORARY(mkostemps64, -1)
