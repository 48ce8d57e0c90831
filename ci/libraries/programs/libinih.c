// link: -linih
#include <ini.h>
#include <stdlib.h>

static int take(void *answer, const char *section, const char *name, const char *value) {
    *(int *)answer = atoi(value);
    return 1;
}

int main(void) {
    int answer = 0;
    return ini_parse_string("[deep]\nanswer = 42\n", take, &answer) != 0 || answer != 42;
}
