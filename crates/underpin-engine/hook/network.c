/* Keeps a build off the network. */
#include "hook.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/utsname.h>

/* An error would not do: clients take it for a passing fault, and try again for minutes. */
static void stop(const char *peer) {
    char line[PATH_MAX] = "underpin: a build must not connect to ";
    log_event(CONNECTED, peer);
    append(line, peer);
    append(line, "\n");
    syscall(SYS_write, 2, line, strlen(line));
    _exit(1);
}

static bool may_reach(word given) {
    const struct sockaddr *address = (void *)given;
    if (!address || !is_active() || !has_mode(OFFLINE))
        return true;
    char peer[INET6_ADDRSTRLEN];
    if (address->sa_family == AF_INET)
        stop(inet_ntop(AF_INET, &((struct sockaddr_in *)given)->sin_addr, peer, sizeof peer));
    if (address->sa_family == AF_INET6)
        stop(inet_ntop(AF_INET6, &((struct sockaddr_in6 *)given)->sin6_addr, peer, sizeof peer));
    return true;
}

/* Probes look up numbers and this machine's own names, to see whether the function works. */
static bool may_look_up(word given) {
    const char *name = (char *)given;
    struct utsname own;
    if (!name || !is_active() || !has_mode(OFFLINE) || uname(&own))
        return true;
    bool is_number = strchr(name, ':') || !name[strspn(name, "0123456789.")];
    if (!is_number && strcmp(name, "localhost") && strcmp(name, own.nodename))
        stop(name);
    return true;
}

/* The resolver connects without the hooks, and asks a server whatever the name. */
static bool may_ask_server(const char *name) {
    if (is_active() && has_mode(OFFLINE))
        stop(name);
    return true;
}

/* As HOOK, for functions with up to seven arguments. */
#define LONG_HOOK(name, check)                                                    \
    EXPORT(name, PARAMETERS, word g) {                                            \
        word (*real)(PARAMETERS, word g) = (void *)replaced(#name);               \
        return (check) && real ? real(a, b, c, d, e, f, g) : -1;                  \
    }

/* Before glibc 2.34, these names started with two underscores. */
#define RESOLVER(function, name) \
    LONG_HOOK(function, may_ask_server((char *)name)) LONG_HOOK(__##function, may_ask_server((char *)name))

HOOK(connect, -1, may_reach(b))
HOOK(sendto, -1, may_reach(e))
HOOK(sendmsg, -1, may_reach((word)((struct msghdr *)b)->msg_name))
HOOK(sendmmsg, -1, !c || may_reach((word)((struct msghdr *)b)->msg_name))
HOOK(getaddrinfo, -1, may_look_up(a))
HOOK(gethostbyname, 0, may_look_up(a))
HOOK(gethostbyname_r, -1, may_look_up(a))
HOOK(gethostbyname2, 0, may_look_up(a))
LONG_HOOK(gethostbyname2_r, may_look_up(a))
RESOLVER(res_query, a)
RESOLVER(res_search, a)
RESOLVER(res_querydomain, a)
RESOLVER(res_nquery, b)
RESOLVER(res_nsearch, b)
RESOLVER(res_nquerydomain, b)
RESOLVER(res_send, "a name server")
RESOLVER(res_nsend, "a name server")
