#include <spdlog/spdlog.h>

extern "C" void stack_log(const char *text)
{
	spdlog::info("{}", text);
}
