// link: -lsnappy
#include <snappy.h>
#include <string>

int main() {
    std::string text(1000, 'a'), packed, back;
    snappy::Compress(text.data(), text.size(), &packed);
    return packed.size() >= text.size() || !snappy::Uncompress(packed.data(), packed.size(), &back) || back != text;
}
