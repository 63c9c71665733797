#pragma once

#include "base/memory.hpp"
#include "graph/program.hpp"

namespace tercel::tflite {

// Whether the bytes have the identifier of TFLite, or of Circle, which is read as a dialect of it.
bool is_model(std::span<const std::byte> bytes);
Program read_model(const SharedBytes& bytes);
// Either Circle's own, or all the others.
std::vector<std::string> operator_names(bool of_circle);

}  // namespace tercel::tflite
