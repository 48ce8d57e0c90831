/* What all programs of a build share: the rules, the log, and the table of what is logged already. */
#include "hook.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/uio.h>

/* The file `state` holds the table, and then the rules. */
enum { SLOTS = 1 << 17, PROBES = 8 };

/* The wildcards of a rule. No path that a rule quotes has these bytes. */
enum { ANY_NAME = 1, ANY_PATH = 2, ANY_VERSION = 3 };

#define DIGITS "0123456789"

char library[PATH_MAX], folder[PATH_MAX], modes[64];
bool asks_after_listing, samples_libraries, is_linker;
static uint64_t *table;
static const char *first_rule[128];
/* A hash of the program's arguments. */
static char own_number[17] = "0";
static enum { NEW, IDLE, ACTIVE } stage;

static bool map_state(void) {
    const struct link_map *own = own_object();
    char path[PATH_MAX] = "";
    if (!own || !append(library, own->l_name) || !strrchr(library, '/'))
        return false;
    memcpy(folder, library, strrchr(library, '/') - library);
    if (!append(path, folder) || !append(path, "/state"))
        return false;
    int file = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return false;
    long size = syscall(SYS_lseek, file, 0L, SEEK_END);
    table = (void *)syscall(SYS_mmap, 0L, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0L);
    syscall(SYS_close, file);
    if (table == MAP_FAILED)
        return false;
    /* The rules of one kind stand together. */
    for (const char *rule = (char *)(table + SLOTS); *rule; rule += strlen(rule) + 1)
        if (!first_rule[*rule & 127])
            first_rule[*rule & 127] = rule;
    return true;
}

/* Another library's constructor may call a hook before ours has run. */
bool is_active(void) {
    if (stage == NEW && environ) {
        int saved = errno;
        stage = IDLE;
        const char *value = getenv(VARIABLE), *program = (char *)getauxval(AT_EXECFN);
        strcpy(modes, VARIABLE "=");
        strncat(modes, value ? value : "", 40);
        if (program && map_state() && !applies(PASSIVE, program)) {
            asks_after_listing = applies(ASKS_AFTER_LISTING, program);
            samples_libraries = applies(SAMPLES_LIBRARIES, program);
            stage = ACTIVE;
        }
        errno = saved;
    }
    return stage == ACTIVE;
}

bool has_mode(enum mode mode) {
    return strchr(modes + sizeof VARIABLE, mode);
}

bool is_watched(void) {
    return is_active() && has_mode(WATCHED);
}

const char *literal(enum rule kind) {
    return first_rule[kind] + 1;
}

static bool matches(const char *pattern, const char *path) {
    for (; *pattern; pattern++, path++) {
        if (*pattern == ANY_VERSION) {
            size_t length = strspn(path, DIGITS ".");
            /* A dot after the last digit belongs to the ending. */
            length -= length && path[length - 1] == '.';
            return length && matches(pattern + 1, path + length);
        }
        if (*pattern == ANY_NAME || *pattern == ANY_PATH) {
            for (; !matches(pattern + 1, path); path++)
                if (!*path || (*path == '/' && *pattern == ANY_NAME))
                    return false;
            return true;
        }
        if (*pattern != *path)
            return false;
    }
    return !*path;
}

/* Most rules of a kind start alike, and differ in their last byte. */
bool applies(enum rule kind, const char *path) {
    char last = *path ? path[strlen(path) - 1] : 0;
    for (const char *rule = first_rule[kind], *end; rule && *rule == (char)kind; rule = end + 1) {
        end = rule + strlen(rule);
        if ((end[-1] == last || (unsigned char)end[-1] <= ANY_VERSION) && matches(rule + 1, path))
            return true;
    }
    return false;
}

/* A log is opened for each entry, since programs close descriptors that they do not know. */
static void write_entry(const char *log, char letter, const char *number, const char *subject) {
    char path[PATH_MAX];
    *path = 0;
    append(path, folder);
    append(path, log);
    struct iovec entry[] = {
        {&letter, 1}, {(void *)number, strspn(number, DIGITS)}, {(void *)subject, strlen(subject) + 1}};
    int file = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CLOEXEC);
    bool is_whole = syscall(SYS_writev, file, entry, 3) == (long)(1 + entry[1].iov_len + entry[2].iov_len);
    syscall(SYS_close, file);
    /* A log with a gap must not pass for the record, and a full disk still lets it be removed. */
    if (!is_whole)
        syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}

void log_event(enum event event, const char *subject) {
    write_entry("/log", event, "", subject);
}

/* The wrapper puts a number for each compile and link among the modes. Any other program is a command of its own. */
void log_for_command(enum event event, const char *path) {
    const char *number = strpbrk(modes, DIGITS);
    write_entry("/commands", number ? event : READ, number ? number : own_number, path);
}

static uint64_t with_text(uint64_t hash, const char *text) {
    do
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    while (*text++);
    return hash;
}

static void take_number(int count, char **words) {
    uint64_t hash = 0xcbf29ce484222325;
    for (int i = 0; i < count; i++)
        hash = with_text(hash, words[i]);
    for (size_t i = 0; i < sizeof own_number - 1; i++, hash /= 10)
        own_number[i] = DIGITS[hash % 10];
}

/* The slot that holds `key` if the event is logged, and else the one for it. The key's lowest bit
 * is the caller's. A race or a full table only makes an event appear twice. */
uint64_t *remembered(enum event event, const char *path, uint64_t *key) {
    uint64_t hash = with_text((0xcbf29ce484222325 ^ event) * 0x100000001b3, path);
    uint64_t *first = table + (hash ^ hash >> 32) % (SLOTS - PROBES);
    *key = hash << 1;
    for (uint64_t *slot = first; slot < first + PROBES; slot++) {
        uint64_t held = __atomic_load_n(slot, __ATOMIC_RELAXED);
        if (!held || (held & ~1ull) == *key)
            return slot;
    }
    return first;
}

bool is_logged(enum event event, const char *path) {
    uint64_t key, *slot = remembered(event, path, &key);
    return (__atomic_load_n(slot, __ATOMIC_RELAXED) & ~1ull) == key;
}

void log_once(enum event event, const char *subject) {
    uint64_t key, *slot = remembered(event, subject, &key);
    if (__atomic_load_n(slot, __ATOMIC_RELAXED) != key) {
        log_event(event, subject);
        __atomic_store_n(slot, key, __ATOMIC_RELAXED);
    }
}

void open_needs(void) {
    int saved = errno, file = syscall(SYS_openat, AT_FDCWD, literal(NEEDS), O_RDONLY | O_DIRECTORY);
    if (file >= 0 && file != NEEDS_FILE) {
        syscall(SYS_dup3, file, NEEDS_FILE, 0);
        syscall(SYS_close, file);
    }
    errno = saved;
}

const char *gnu_get_libc_version(void) __attribute__((weak));

__attribute__((constructor)) static void enter(int count, char **words) {
    /* Only glibc gives a constructor the program's arguments. */
    if (!gnu_get_libc_version)
        count = 0;
    if (is_active())
        open_needs();
    if (!is_watched())
        return;
    int saved = errno;
    char *program = (char *)getauxval(AT_EXECFN), real[PATH_MAX];
    take_number(count, words);
    /* With the format `binary`, a linker takes a file's every byte. */
    is_linker = applies(LINKER, program);
    for (int i = 1; is_linker && i < count; i++)
        is_linker = strcmp(words[i], "binary") && strcmp(words[i], "-bbinary") && !strstr(words[i], "=binary");
    /* For a script, this is its interpreter. Asking is slow, and a program of the host always has the same. */
    bool is_own = *program != '/' || is_below(program, literal(WORK));
    if (is_own || !is_logged(ENTERED, program)) {
        long length = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", real, PATH_MAX - 1);
        real[length < 0 ? 0 : length] = 0;
        may_see(LOADED, AT_FDCWD, real);
        may_see(ENTERED, AT_FDCWD, program);
    }
    /* A probe is gone by the time that underpin would read it. */
    if (is_own)
        log_list(SEARCHED, runpath_of(first_object()));
    log_objects();
    log_list(SEARCHED, getenv("LD_LIBRARY_PATH"));
    errno = saved;
}

/* ASan would otherwise refuse to run behind another library. */
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}
