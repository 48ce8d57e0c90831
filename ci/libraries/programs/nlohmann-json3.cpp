// link:
#include <nlohmann/json.hpp>

int main() {
    return nlohmann::json::parse(R"({"answer": 42})").at("answer").get<int>() != 42;
}
