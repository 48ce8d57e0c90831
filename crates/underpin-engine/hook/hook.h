/* The watcher's hook: a library that is preloaded into every program of a build.
 *
 * It is C because it replaces variadic functions, and must load on any glibc. It may run between
 * vfork and exec, and inside an allocator, so it allocates only where the function that it replaces does.
 * The letters below are those of src/watcher, which writes the rules and reads the log.
 */
#define _GNU_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define VARIABLE "UNDERPIN_WATCH"

/* Each program has the folder of its needs open under this number, which gives that folder the
 * same path on every machine. src/builder/work.rs hands that path out. */
#define NEEDS_FILE 197
#define NEEDS_ALIAS "/proc/self/fd/197"

/* The letters of that variable. */
enum mode {
    WATCHED = 'w',
    OFFLINE = 'o',
    IN_COMPILER = 'c',
    FOLLOWING = 'f',
    LAUNCHED = 'l',
};

enum rule {
    WORK = 'W',
    NEEDS = 'N',
    WRAPPER = 'P',
    PASSIVE = 'p',
    WRITABLE = 'O',
    HIDDEN_HEADER = 'H',
    HIDDEN = 'L',
    FOR_LTO = 'T',
    SHOWN = '+',
    OF_LIBC = '=',
    STRAY = '-',
    ASKS_AFTER_LISTING = 'A',
    SAMPLES_LIBRARIES = 'S',
    COMPILER = 'C',
    LINKER = 'K',
};

enum event {
    READ = 'r',
    FOLLOWED = 'f',
    LINKED = 'i',
    TESTED = 't',
    LISTED = 'l',
    LINK_READ = 'k',
    MISSED = 'm',
    LOADED = 'd',
    SOUGHT = 'n',
    SEARCHED = 's',
    STARTED = 'x',
    ENTERED = 'e',
    WITHHELD = 'h',
    POINTED = 'p',
    APPENDED = 'a',
    REFUSED = 'w',
    CONNECTED = 'c',
};

/* state.c */
extern char library[PATH_MAX], folder[PATH_MAX], modes[64];
extern bool asks_after_listing, samples_libraries, is_linker;
bool is_active(void);
bool has_mode(enum mode mode);
bool is_watched(void);
void open_needs(void);
const char *literal(enum rule kind);
bool applies(enum rule kind, const char *path);
void log_event(enum event event, const char *subject);
void log_for_command(enum event event, const char *path);
uint64_t *remembered(enum event event, const char *path, uint64_t *key);
bool is_logged(enum event event, const char *path);
void log_once(enum event event, const char *subject);

/* paths.c */
enum { MOST_LINKS = 40 };
bool append(char path[PATH_MAX], const char *part);
bool is_below(const char *path, const char *top);
bool exists(const char *path, int flags);
bool absolute(int at, const char *path, char full[PATH_MAX]);
bool absolute_or_open(int at, const char *path, char full[PATH_MAX]);
bool real_path(const char *path, int flags, char real[PATH_MAX]);
bool path_of(int file, char path[PATH_MAX]);
bool follow_once(char path[PATH_MAX]);
void follow(char path[PATH_MAX]);
void resolve(char path[PATH_MAX], int flags);
void tidy(char path[PATH_MAX]);
bool next_folder(const char **list, char folder[PATH_MAX]);

/* reads.c */
bool is_hidden(const char *path);
bool may_see(enum event event, int at, const char *path);
bool defers_library(const char *path);
void settle_library(enum event event);
void note_link(const char *target, int at, const char *path);

/* loader.c */
void log_objects(void);
void log_list(enum event event, const char *list);

/* Every hooked function takes and returns only integers and pointers, which the calling
 * conventions of x86-64 and AArch64 pass alike. So one signature serves all of them. */
typedef intptr_t word;
typedef word function(word, word, word, word, word, word);
/* forward.c */
const struct link_map *first_object(void), *own_object(void);
bool is_libcs(const char *name);
const char *runpath_of(const struct link_map *object);
function *replaced(const char *name);
word forward(function **real, const char *name, word failure, const word arguments[6]);

/* The hook's own calls go straight to the C library's function of this name, which it replaces too. */
long unwatched_syscall(const word arguments[7]);
#define syscall(...) unwatched_syscall((word[7]){WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)})
#define WORDS(a, b, c, d, e, f, g, ...) (word)(a), (word)(b), (word)(c), (word)(d), (word)(e), (word)(f), (word)(g)

/* The headers of older systems lack these. */
#ifndef SYS_statx
#define SYS_statx (SYS_openat == 257 ? 332 : 291)
#endif
#ifndef SYS_renameat2
#define SYS_renameat2 (SYS_openat == 257 ? 316 : 276)
#endif

#define EXPORT(name, ...)                                                                 \
    __attribute__((visibility("default"))) word hook_##name(__VA_ARGS__) __asm__(#name); \
    word hook_##name(__VA_ARGS__)

#define PARAMETERS word a, word b, word c, word d, word e, word f

/* Calls the function that the hook replaces. */
#define NEXT(name, failure, ...)                                    \
    ({                                                              \
        static function *real;                                      \
        forward(&real, #name, failure, (word[6]){__VA_ARGS__});     \
    })

/* Replaces `name` with a function that fails unless `check` holds. The check sets errno. */
#define HOOK(name, failure, check)                                       \
    EXPORT(name, PARAMETERS) {                                           \
        return (check) ? NEXT(name, failure, a, b, c, d, e, f) : failure; \
    }

#define HERE AT_FDCWD
#define BOTH(name, failure, check) HOOK(name, failure, check) HOOK(name##64, failure, check)
