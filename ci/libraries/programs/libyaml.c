// link: -lyaml
#include <yaml.h>

int main(void) {
    yaml_parser_t parser;
    yaml_document_t document;
    if (!yaml_parser_initialize(&parser)) return 1;
    yaml_parser_set_input_string(&parser, (const unsigned char *)"answer: 42", 10);
    if (!yaml_parser_load(&parser, &document)) return 2;
    return yaml_document_get_root_node(&document)->type != YAML_MAPPING_NODE;
}
