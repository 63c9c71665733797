#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tercel::tflite {

std::string builtin_name(int32_t code, bool is_circle);
// Throws for an operator that Tercel lacks, with the reason if it is a builtin.
[[noreturn]] void refuse_operator(std::string_view name);

}  // namespace tercel::tflite
