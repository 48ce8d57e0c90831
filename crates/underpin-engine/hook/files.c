/* Hides the host's development files, logs what is read, and refuses writes outside the build. */
#include "hook.h"

#include <dirent.h>
#include <sys/stat.h>

static bool is_hidden(const char *path) {
    /* A launcher's server outlives the build, and may then serve another compiler's links. */
    bool hides = applies(HIDDEN_HEADER, path) || (!has_mode(LAUNCHED) && applies(HIDDEN, path));
    return hides && !applies(SHOWN, path) && (!applies(OF_LIBC, path) || applies(STRAY, path));
}

/* Whether this is the first file that Meson opens after it has listed a folder of the needs, and a library. */
static bool is_sample(enum event event, const char *path) {
    static bool has_listed;
    if (!samples_libraries || (event != LISTED && event != READ))
        return false;
    bool follows_listing = has_listed, is_needed = is_below(path, literal(NEEDS));
    has_listed = event == LISTED && is_needed;
    return follows_listing && is_needed && event == READ && !strcmp(path + strlen(path) - 3, ".so");
}

/* Logs the event the first time. Returns whether the file is hidden. */
static bool observe(enum event event, char path[PATH_MAX]) {
    if (!has_mode(WATCHED)) {
        tidy(path);
        return is_hidden(path);
    }
    if (is_sample(event, path))
        event = TESTED;
    /* The build's own files matter when they are read: they may be sources, or links that lead out. */
    bool is_own = is_below(path, literal(WORK)) && !strstr(path, strrchr(literal(NEEDS), '/'));
    /* A test of a source tells its size too. */
    bool is_idle = event == TESTED && (has_mode(FOLLOWING) || !strstr(path, "/src/"));
    if (is_own && (is_idle || event == LISTED || event == LINK_READ) && !strstr(path, "/.."))
        return false;
    if (event == READ && is_linker)
        event = LINKED;
    if (event == READ && has_mode(FOLLOWING) && is_own)
        event = FOLLOWED;
    if (is_own && (event == READ || event == FOLLOWED || event == LINKED || event == LOADED))
        log_for_command(event, path);
    uint64_t key, *slot = remembered(event, path, &key);
    uint64_t held = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if ((held & ~1ull) == key)
        return held & 1;
    bool is_there = exists(path, 0);
    if (is_own && !is_there)
        return false;
    tidy(path);
    /* What the loader has opened cannot be hidden any more. */
    bool hides = event != LOADED && is_hidden(path);
    if (is_there || !hides)
        log_event(hides ? WITHHELD : is_there ? event : MISSED, path);
    __atomic_store_n(slot, key | hides, __ATOMIC_RELAXED);
    return hides;
}

bool may_see(enum event event, int at, const char *path) {
    char full[PATH_MAX];
    int saved = errno;
    bool hides = is_active() && absolute(at, path, full) && observe(event, full);
    errno = hides ? ENOENT : saved;
    return !hides;
}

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
    bool is_guarded = is_active() && has_mode(WATCHED) && absolute(at, (char *)path, full);
    bool is_allowed = !is_guarded || is_writable(change, full);
    errno = is_allowed ? saved : EROFS;
    return is_allowed;
}

/* Logs a write that adds to what an earlier build has left. The hook's own file is as old as this build. */
static void note_append(int at, word path) {
    char full[PATH_MAX];
    struct stat file, start;
    int saved = errno;
    if (is_active() && has_mode(WATCHED) && absolute(at, (char *)path, full) &&
        !syscall(SYS_newfstatat, AT_FDCWD, full, &file, 0) && S_ISREG(file.st_mode) && file.st_size &&
        !syscall(SYS_newfstatat, AT_FDCWD, library, &start, 0) &&
        (file.st_ctim.tv_sec - start.st_ctim.tv_sec) * 1000000000 + file.st_ctim.tv_nsec < start.st_ctim.tv_nsec)
        log_event(APPENDED, full);
    errno = saved;
}

static bool may_open(int at, word path, int flags) {
    if (flags & O_APPEND)
        note_append(at, path);
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return true;
    if (flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC))
        return may_change(THROUGH_LINK, at, path);
    return may_see(flags & (O_PATH | O_DIRECTORY) ? TESTED : READ, at, (char *)path);
}

/* Through a hard link, a build could change the host's file. Programs know this error, and copy instead. */
static bool may_link(int at, word path, int flags) {
    char full[PATH_MAX], real[PATH_MAX];
    if (!is_active() || !has_mode(WATCHED) || !absolute(at, (char *)path, full))
        return true;
    if (!real_path(full, flags & AT_SYMLINK_FOLLOW ? 0 : O_NOFOLLOW, real))
        return true;
    if (applies(WRITABLE, real) || owns_temporary(real, false))
        return may_see(READ, at, (char *)path);
    errno = EXDEV;
    return false;
}

/* A test of the build's own link is not logged, so its target is, when the link is made. */
static bool may_point(word target, int at, word path) {
    if (target && *(char *)target == '/')
        may_see(TESTED, AT_FDCWD, (char *)target);
    return may_change(NEW_NAME, at, path);
}

/* CMake opens each needed library to learn its SONAME, and a project can have it read or copy one too.
 * Only the first goes straight to the section headers, so the event waits until that shows. */
enum { ELF_MAGIC = 0x464c457f };
static uint64_t section_headers;
static char open_library[PATH_MAX];

void settle_library(enum event event) {
    if (section_headers) {
        section_headers = 0;
        may_see(event, AT_FDCWD, open_library);
    }
}

static bool defers_library(const char *path) {
    struct { uint32_t magic, unused[9]; uint64_t section_headers; } header = {0};
    if (!is_active() || !asks_after_listing || !has_mode(WATCHED) || !is_below(path, literal(NEEDS)))
        return false;
    settle_library(READ);
    int saved = errno, file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    syscall(SYS_read, file, &header, sizeof header);
    syscall(SYS_close, file);
    errno = saved;
    *open_library = 0;
    if (header.magic == ELF_MAGIC && append(open_library, path))
        section_headers = header.section_headers;
    return section_headers;
}

static bool notes_seek(word offset) {
    if ((uint64_t)offset == section_headers)
        settle_library(LINKED);
    return true;
}

static bool may_stream(word path, word mode) {
    if (path && !strpbrk((char *)mode, "wa+") && defers_library((char *)path))
        return true;
    int appends = *(char *)mode == 'a' ? O_APPEND : 0;
    return may_open(AT_FDCWD, path, strpbrk((char *)mode, "wa+") ? O_WRONLY | appends : O_RDONLY);
}

#define HERE AT_FDCWD
#define BOTH(name, failure, check) HOOK(name, failure, check) HOOK(name##64, failure, check)
#define TESTS(at, path) may_see(TESTED, at, (char *)path)
#define LISTS(at, path) may_see(LISTED, at, (char *)path)
#define BY_FLAGS(flags) (flags & AT_SYMLINK_NOFOLLOW ? ITSELF : THROUGH_LINK)

BOTH(open, -1, may_open(HERE, a, b))
BOTH(openat, -1, may_open(a, b, c))
HOOK(__open_2, -1, may_open(HERE, a, b))
HOOK(__open64_2, -1, may_open(HERE, a, b))
HOOK(__openat_2, -1, may_open(a, b, c))
HOOK(__openat64_2, -1, may_open(a, b, c))
BOTH(fopen, 0, may_stream(a, b))
BOTH(freopen, 0, may_stream(a, b))
HOOK(fclose, -1, (settle_library(READ), true))
BOTH(lseek, -1, notes_seek(b))
HOOK(posix_spawn_file_actions_addopen, EROFS, may_open(HERE, c, d))

BOTH(stat, -1, TESTS(HERE, a))
BOTH(lstat, -1, TESTS(HERE, a))
BOTH(fstatat, -1, TESTS(a, b))
BOTH(__xstat, -1, TESTS(HERE, b))
BOTH(__lxstat, -1, TESTS(HERE, b))
BOTH(__fxstatat, -1, TESTS(b, c))
HOOK(statx, -1, TESTS(a, b))
HOOK(access, -1, TESTS(HERE, a))
HOOK(eaccess, -1, TESTS(HERE, a))
HOOK(euidaccess, -1, TESTS(HERE, a))
HOOK(faccessat, -1, TESTS(a, b))
HOOK(chdir, -1, TESTS(HERE, a))

/* jemalloc reads a link while it starts, when `dlsym` must not be called yet. */
EXPORT(readlinkat, int at, char *path, char *text, size_t size) {
    return may_see(LINK_READ, at, path) ? syscall(SYS_readlinkat, at, path, text, size) : -1;
}

EXPORT(readlink, char *path, char *text, size_t size) {
    return may_see(LINK_READ, HERE, path) ? syscall(SYS_readlinkat, HERE, path, text, size) : -1;
}

/* Counts the listings that have been opened, since a new one may get the address of an old one. */
static unsigned listings;

static bool may_list(int at, word path) {
    __atomic_add_fetch(&listings, 1, __ATOMIC_RELAXED);
    return LISTS(at, path);
}

HOOK(opendir, 0, may_list(HERE, a))
HOOK(fdopendir, 0, may_list(a, "."))
BOTH(scandir, -1, LISTS(HERE, a))

BOTH(creat, -1, may_change(THROUGH_LINK, HERE, a))
BOTH(truncate, -1, may_change(THROUGH_LINK, HERE, a))
HOOK(mkdir, -1, may_change(NEW_NAME, HERE, a))
HOOK(mkdirat, -1, may_change(NEW_NAME, a, b))
HOOK(mkfifo, -1, may_change(NEW_NAME, HERE, a))
HOOK(mknod, -1, may_change(NEW_NAME, HERE, a))
HOOK(symlink, -1, may_point(a, HERE, b))
HOOK(symlinkat, -1, may_point(a, b, c))
HOOK(link, -1, may_link(HERE, a, 0) && may_change(NEW_NAME, HERE, b))
HOOK(linkat, -1, may_link(a, b, e) && may_change(NEW_NAME, c, d))
HOOK(unlink, -1, may_change(OLD_NAME, HERE, a))
HOOK(unlinkat, -1, may_change(OLD_NAME, a, b))
HOOK(remove, -1, may_change(OLD_NAME, HERE, a))
HOOK(rmdir, -1, may_change(OLD_NAME, HERE, a))
HOOK(rename, -1, may_change(OLD_NAME, HERE, a) && may_change(ITSELF, HERE, b))
HOOK(renameat, -1, may_change(OLD_NAME, a, b) && may_change(ITSELF, c, d))
HOOK(renameat2, -1, may_change(OLD_NAME, a, b) && may_change(ITSELF, c, d))
HOOK(chmod, -1, may_change(THROUGH_LINK, HERE, a))
HOOK(lchmod, -1, may_change(ITSELF, HERE, a))
HOOK(fchmodat, -1, may_change(BY_FLAGS(d), a, b))
HOOK(chown, -1, may_change(THROUGH_LINK, HERE, a))
HOOK(lchown, -1, may_change(ITSELF, HERE, a))
HOOK(fchownat, -1, may_change(BY_FLAGS(e), a, b))
HOOK(utime, -1, may_change(THROUGH_LINK, HERE, a))
HOOK(utimes, -1, may_change(THROUGH_LINK, HERE, a))
HOOK(utimensat, -1, may_change(BY_FLAGS(d), a, b))
HOOK(setxattr, -1, may_change(THROUGH_LINK, HERE, a))

/* These choose their name inside the C library. */
#define TEMPORARY(name, failure)                                   \
    EXPORT(name, PARAMETERS) {                                     \
        if (!may_change(NEW_NAME, HERE, a))                        \
            return failure;                                        \
        word result = NEXT(name, failure, a, b, c, d, e, f);       \
        bool is_made = failure ? (int)result >= 0 : result != 0;   \
        if (is_made && is_active() && has_mode(WATCHED) && strrchr((char *)a, '/') == (char *)a + 4) \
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

static bool is_listed(DIR *listing, const char *name) {
    /* Asking the kernel for the folder of each name would cost more than the listing. */
    static __thread __attribute__((tls_model("initial-exec"))) struct {
        DIR *listing;
        unsigned count;
        char folder[PATH_MAX];
    } last;
    if (!is_active() || *name == '.')
        return true;
    unsigned count = __atomic_load_n(&listings, __ATOMIC_RELAXED);
    if (last.listing != listing || last.count != count) {
        int saved = errno;
        last.listing = listing, last.count = count;
        if (absolute(dirfd(listing), ".", last.folder))
            last.folder[strlen(last.folder) - 1] = 0;
        errno = saved;
    }
    char path[PATH_MAX];
    strcpy(path, last.folder);
    return !append(path, name) || (asks_after_listing && !applies(HIDDEN_HEADER, path)) || !is_hidden(path);
}

#define READS_FOLDER(name)                                           \
    EXPORT(name, word listing) {                                     \
        struct dirent *entry;                                        \
        do                                                           \
            entry = (struct dirent *)NEXT(name, 0, listing);         \
        while (entry && !is_listed((DIR *)listing, entry->d_name));  \
        return (word)entry;                                          \
    }

READS_FOLDER(readdir)
READS_FOLDER(readdir64)
