// What the subcommands' JSON has in common.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "load.hpp"

namespace tercel::cli {

using Json = nlohmann::ordered_json;

Json json_of(const Dims& shape);
Json json_of(const std::string& name, const Tensor& tensor);
Json json_of(const MemoryUse& memory);
Json json_of(const std::vector<StepProfile>& steps);
// What was run, where, and on which inputs.
Json json_of(const std::string& path, const Loaded& loaded);

// On one line. Names need not be UTF-8, and their other bytes become U+FFFD.
std::string compact(const Json& json);
void print_json(const Json& json);

}  // namespace tercel::cli
