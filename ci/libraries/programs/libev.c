// link: -lev
#include <ev.h>

static int rung;

static void ring(struct ev_loop *loop, ev_timer *timer, int events) { rung++; }

int main(void) {
    struct ev_loop *loop = ev_loop_new(EVFLAG_AUTO);
    ev_timer timer;
    ev_timer_init(&timer, ring, 0.001, 0);
    ev_timer_start(loop, &timer);
    ev_run(loop, 0);
    return rung != 1;
}
