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

HOOK(connect, -1, may_reach(b))
HOOK(sendto, -1, may_reach(e))
HOOK(sendmsg, -1, may_reach((word)((struct msghdr *)b)->msg_name))
HOOK(sendmmsg, -1, !c || may_reach((word)((struct msghdr *)b)->msg_name))
HOOK(getaddrinfo, -1, may_look_up(a))
HOOK(gethostbyname, 0, may_look_up(a))
HOOK(gethostbyname_r, -1, may_look_up(a))
