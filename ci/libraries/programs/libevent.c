// link: -levent
#include <event2/event.h>

static void ring(evutil_socket_t socket, short events, void *rung) { ++*(int *)rung; }

int main(void) {
    struct event_base *base = event_base_new();
    struct timeval soon = {0, 1000};
    int rung = 0;
    if (!base || event_base_once(base, -1, EV_TIMEOUT, ring, &rung, &soon) != 0) return 1;
    return event_base_dispatch(base) < 0 || rung != 1;
}
