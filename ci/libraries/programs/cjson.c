// link: -lcjson
#include <cjson/cJSON.h>

int main(void) {
    cJSON *object = cJSON_Parse("{\"answer\": 42}");
    return cJSON_GetNumberValue(cJSON_GetObjectItem(object, "answer")) != 42;
}
