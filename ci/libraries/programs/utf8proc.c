// link: -lutf8proc
#include <utf8proc.h>

int main(void) {
    return utf8proc_toupper(0xe9) != 0xc9;
}
