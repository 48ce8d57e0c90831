/* Hides the host's development files, and logs what is read. */
#include "hook.h"

static bool uses_lto(void) {
    char mark[PATH_MAX];
    return append(strcpy(mark, folder), "/lto") && exists(mark, 0);
}

bool is_hidden(const char *path) {
    if (applies(FOR_LTO, path))
        return !uses_lto();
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

static bool is_in_work_folders(const char *path) {
    return !strncmp(path, literal(WORK), strrchr(literal(WORK), '/') + 1 - literal(WORK));
}

/* Replaces one of the build's own paths with the host's file that it leads to, if it does. */
static bool leads_out(enum event event, char path[PATH_MAX]) {
    char real[PATH_MAX];
    strcpy(real, path);
    resolve(real, event == LINK_READ ? O_NOFOLLOW : 0);
    return !is_in_work_folders(real) && strcpy(path, real);
}

/* Following each of the build's own paths is slow, so it starts with the first link that leads out. */
void note_link(const char *target, int at, const char *path) {
    char full[PATH_MAX], real[PATH_MAX];
    int saved = errno;
    if (target && is_watched() && absolute(at, path, full)) {
        *(*target == '/' ? full : strrchr(full, '/') + 1) = 0;
        bool is_whole = append(full, target);
        /* What a link lacks now may be there later. */
        if (*target == '/')
            may_see(TESTED, AT_FDCWD, target);
        if (is_whole && real_path(full, 0, real) && !is_in_work_folders(real) && !is_below(real, "/dev"))
            log_once(POINTED, "");
    }
    errno = saved;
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
    if (is_own && is_logged(POINTED, "") && leads_out(event, path))
        is_own = false;
    /* A test of a source tells its size too. */
    bool is_idle = event == TESTED && (has_mode(FOLLOWING) || !strstr(path, "/src/"));
    if (is_own && (is_idle || event == LISTED || event == LINK_READ) && !strstr(path, "/.."))
        return false;
    /* The other work folders hold the pinned packages, which are in the key. */
    if (event == TESTED && is_in_work_folders(path) && !is_below(path, literal(WORK)) && !strstr(path, "/.."))
        return false;
    if (event == READ && is_linker)
        event = LINKED;
    if (event == READ && has_mode(FOLLOWING) && is_own)
        event = FOLLOWED;
    if (is_own && !exists(path, 0))
        return false;
    if (is_own && (event == READ || event == FOLLOWED || event == LINKED || event == LOADED))
        log_for_command(event, path);
    uint64_t key, *slot = remembered(event, path, &key);
    uint64_t held = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if ((held & ~1ull) == key)
        return held & 1;
    tidy(path);
    bool is_there = is_own || exists(path, 0);
    /* What the loader has opened cannot be hidden any more. */
    bool hides = event != LOADED && event != SEARCHED && is_hidden(path);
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

bool defers_library(const char *path) {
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

#define TESTS(at, path) may_see(TESTED, at, (char *)path)

HOOK(fclose, -1, (settle_library(READ), true))
BOTH(lseek, -1, notes_seek(b))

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
BOTH(statfs, -1, TESTS(HERE, a))
BOTH(statvfs, -1, TESTS(HERE, a))
HOOK(pathconf, -1, TESTS(HERE, a))
HOOK(getxattr, -1, TESTS(HERE, a))
HOOK(lgetxattr, -1, TESTS(HERE, a))
HOOK(listxattr, -1, TESTS(HERE, a))
HOOK(llistxattr, -1, TESTS(HERE, a))

HOOK(readlink, -1, may_see(LINK_READ, HERE, (char *)a))
HOOK(readlinkat, -1, may_see(LINK_READ, a, (char *)b))
HOOK(__readlink_chk, -1, may_see(LINK_READ, HERE, (char *)a))
HOOK(__readlinkat_chk, -1, may_see(LINK_READ, a, (char *)b))

/* The C library walks the path without the hooks. The links of the system's own folders tell nothing. */
static bool may_resolve(word path) {
    char full[PATH_MAX];
    int saved = errno;
    if (is_active() && absolute(HERE, (char *)path, full) && !is_below(full, "/usr") && !is_in_work_folders(full))
        for (char *end = full + strlen(full); end > full; end = strrchr(full, '/')) {
            *end = 0;
            may_see(LINK_READ, HERE, full);
        }
    errno = saved;
    return TESTS(HERE, path);
}

/* A compiler resolves each header's path in each folder. The kernel does that in one walk, and the C library in one
 * for each part. After a failure, the C library leaves a part of the path in the buffer, which the toolchain ignores. */
EXPORT(realpath, const char *path, char *buffer) {
    char real[PATH_MAX];
    if (!may_resolve((word)path))
        return 0;
    int saved = errno;
    errno = 0;
    bool is_found = is_active() && real_path(path, 0, real) && *real == '/' && !strstr(real, " (deleted)");
    if (!is_found && errno == ENOENT && has_mode(IN_COMPILER))
        return 0;
    errno = saved;
    return is_found ? (word)(buffer ? strcpy(buffer, real) : strdup(real)) : NEXT(realpath, 0, (word)path, (word)buffer);
}

EXPORT(canonicalize_file_name, const char *path) {
    return hook_realpath(path, NULL);
}

EXPORT(__realpath_chk, const char *path, char *buffer, size_t size) {
    return size < PATH_MAX ? NEXT(__realpath_chk, 0, (word)path, (word)buffer, size) : hook_realpath(path, buffer);
}
