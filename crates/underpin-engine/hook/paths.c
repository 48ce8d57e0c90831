/* Turns the paths that programs give into ones that the rules can match. */
#include "hook.h"

bool append(char path[PATH_MAX], const char *part) {
    size_t used = strlen(path), length = strlen(part);
    if (used + length >= PATH_MAX)
        return false;
    memcpy(path + used, part, length + 1);
    return true;
}

bool is_below(const char *path, const char *top) {
    size_t length = strlen(top);
    return !strncmp(path, top, length) && (!path[length] || path[length] == '/');
}

bool exists(const char *path, int flags) {
    uint64_t status[32];
    return !syscall(SYS_newfstatat, AT_FDCWD, path, status, flags);
}

bool path_of(int file, char path[PATH_MAX]) {
    char digits[12] = "", *digit = digits + 11, link[32] = "/proc/self/fd/";
    if (file < 0)
        return false;
    do
        *--digit = '0' + file % 10;
    while (file /= 10);
    long length = syscall(SYS_readlinkat, AT_FDCWD, strcat(link, digit), path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
    return length > 0;
}

bool absolute(int at, const char *path, char full[PATH_MAX]) {
    *full = 0;
    if (!path || !*path)
        return false;
    if (is_below(path, NEEDS_ALIAS))
        return append(full, literal(NEEDS)) && append(full, path + strlen(NEEDS_ALIAS));
    if (*path == '/')
        return append(full, path);
    bool is_known = at == AT_FDCWD ? syscall(SYS_getcwd, full, PATH_MAX) > 0 : path_of(at, full);
    return is_known && append(full, "/") && append(full, path);
}

/* The same, but without a path it is the open file itself, if that still has a name. */
bool absolute_or_open(int at, const char *path, char full[PATH_MAX]) {
    return path && *path ? absolute(at, path, full) : path_of(at, full) && *full == '/' && exists(full, 0);
}

/* Removes `.` and needless slashes from an absolute path, and `..` if no link comes before it. */
static void fold(char path[PATH_MAX], bool has_no_link) {
    char *out = path;
    for (const char *in = path; *in; in++) {
        if (in[0] == '/' && in[1] == '.' && (!in[2] || in[2] == '/')) {
            in++;
        } else if (has_no_link && in[0] == '/' && is_below(in, "/..")) {
            in += 2;
            while (out > path && *--out != '/') {
            }
        } else if (in[0] != '/' || (in[1] && in[1] != '/')) {
            *out++ = *in;
        }
    }
    if (out == path)
        *out++ = '/';
    *out = 0;
}

bool real_path(const char *path, int flags, char real[PATH_MAX]) {
    /* From Linux 5.6 on, the kernel can say that a path has no link, which is much quicker than /proc. */
    enum { OPENAT2 = 437, NO_LINKS = 4 };
    const uint64_t how[] = {O_PATH | O_CLOEXEC | flags, 0, NO_LINKS};
    if (path && *path == '/') {
        int file = syscall(OPENAT2, AT_FDCWD, path, how, sizeof how);
        if (file >= 0) {
            syscall(SYS_close, file);
            fold(strcpy(real, path), true);
        }
        if (file >= 0 || errno == ENOENT)
            return file >= 0;
    }
    int file = syscall(SYS_openat, AT_FDCWD, path, O_PATH | O_CLOEXEC | flags);
    if (file < 0)
        return false;
    bool is_known = path_of(file, real);
    syscall(SYS_close, file);
    return is_known;
}

/* Replaces a link with the path that it names, which need not exist. */
bool follow_once(char path[PATH_MAX]) {
    char target[PATH_MAX];
    long length = syscall(SYS_readlinkat, AT_FDCWD, path, target, PATH_MAX - 1);
    if (length <= 0)
        return false;
    target[length] = 0;
    *(*target == '/' ? path : strrchr(path, '/') + 1) = 0;
    return append(path, target);
}

void follow(char path[PATH_MAX]) {
    for (int i = 0; i < MOST_LINKS && follow_once(path); i++) {
    }
}

/* Resolves the links in as much of the path as is there. */
void resolve(char path[PATH_MAX], int flags) {
    char real[PATH_MAX];
    for (char *end = path + strlen(path); end > path; end = memrchr(path, '/', end - path)) {
        char next = *end;
        *end = 0;
        bool is_known = real_path(path, next ? 0 : flags, real);
        *end = next;
        if (is_known) {
            if (append(real, end))
                strcpy(path, real);
            return;
        }
    }
}

/* Removes `.`, `..` and needless slashes. Only the kernel knows where `..` leads after a link. */
void tidy(char path[PATH_MAX]) {
    char real[PATH_MAX], *rest = NULL;
    for (char *up = path; (up = strstr(up, "/..")); up += 3)
        if (!up[3] || up[3] == '/')
            rest = up + 3;
    if (rest) {
        char next = *rest;
        *rest = 0;
        bool is_known = real_path(path, 0, real);
        *rest = next;
        if (is_known && append(real, rest))
            strcpy(path, real);
    }
    fold(path, false);
}

/* Takes the first folder off a list such as PATH, in which an empty one is the current folder. */
bool next_folder(const char **list, char folder[PATH_MAX]) {
    if (!*list)
        return false;
    const char *end = strchrnul(*list, ':');
    size_t length = end - *list < PATH_MAX ? end - *list : 0;
    *(char *)mempcpy(folder, length ? *list : ".", length ? length : 1) = 0;
    *list = *end ? end + 1 : NULL;
    return true;
}
