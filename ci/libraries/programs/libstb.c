// link:
#define STB_SPRINTF_IMPLEMENTATION
#include <stb_sprintf.h>
#include <string.h>

int main(void) {
    char text[32];
    stbsp_snprintf(text, sizeof text, "%'d", 1234567);
    return strcmp(text, "1,234,567") != 0;
}
