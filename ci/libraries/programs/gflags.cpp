// link: -lgflags -pthread
#include <gflags/gflags.h>

DEFINE_int32(answer, 0, "a number");

int main() {
    return gflags::SetCommandLineOption("answer", "42").empty() || FLAGS_answer != 42;
}
