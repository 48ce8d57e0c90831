// link: -lspdlog -lfmt -pthread
#define SPDLOG_COMPILED_LIB
#define SPDLOG_FMT_EXTERNAL
#include <spdlog/spdlog.h>
#include <spdlog/sinks/ostream_sink.h>
#include <sstream>

int main() {
    std::ostringstream text;
    spdlog::logger logger("test", std::make_shared<spdlog::sinks::ostream_sink_st>(text));
    logger.set_pattern("%l: %v");
    logger.info("answer {}", 42);
    return text.str() != "info: answer 42\n";
}
