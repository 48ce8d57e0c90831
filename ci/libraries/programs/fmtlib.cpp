// link: -lfmt
#include <fmt/format.h>

int main() {
    return fmt::format("{:>5}|{:.2f}", 42, 0.5) != "   42|0.50";
}
