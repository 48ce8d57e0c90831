// link: -luv
#include <uv.h>

static int rung;

static void ring(uv_timer_t *timer) { rung++; }

int main(void) {
    uv_timer_t timer;
    if (uv_timer_init(uv_default_loop(), &timer) != 0 || uv_timer_start(&timer, ring, 1, 0) != 0) return 1;
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT) != 0 || rung != 1;
}
