// link: -ljansson
#include <jansson.h>

int main(void) {
    json_t *object = json_loads("{\"answer\": 42}", 0, NULL);
    return json_integer_value(json_object_get(object, "answer")) != 42;
}
