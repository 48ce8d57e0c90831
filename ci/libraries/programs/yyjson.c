// link: -lyyjson
#include <yyjson.h>

int main(void) {
    yyjson_doc *document = yyjson_read("{\"answer\": 42}", 14, 0);
    return yyjson_get_int(yyjson_obj_get(yyjson_doc_get_root(document), "answer")) != 42;
}
