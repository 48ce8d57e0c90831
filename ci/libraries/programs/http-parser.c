// link: -lhttp_parser
#include <http_parser.h>
#include <string.h>

int main(void) {
    const char *text = "http://example.org:8080/path";
    struct http_parser_url url;
    http_parser_url_init(&url);
    return http_parser_parse_url(text, strlen(text), 0, &url) != 0 || url.port != 8080;
}
