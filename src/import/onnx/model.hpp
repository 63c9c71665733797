#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/memory.hpp"
#include "graph/program.hpp"

namespace tercel::onnx {

// External data is found beside `path`, which is empty for a model in memory.
Program read_model(const SharedBytes& file, const std::filesystem::path& path = {});

// In any order.
std::vector<std::string> operator_names();

}  // namespace tercel::onnx
