// link: -ltraceevent
#include <traceevent/event-parse.h>
#include <string.h>

int main(void) {
    struct tep_handle *parser = tep_alloc();
    if (!parser || tep_register_comm(parser, "worker", 42) != 0) return 1;
    return strcmp(tep_data_comm_from_pid(parser, 42), "worker") != 0;
}
