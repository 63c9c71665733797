// Formats number their types and operators. A list of names, in that order and one space apart, decodes them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tercel/tensor.hpp"

namespace tercel {

// "number 300" for a code beyond the list.
std::string name_in(std::string_view names, int64_t code);
// The names are those of `name_of`. Any other type, and any after `last`, is refused by its name.
DType element_type_in(std::string_view names, int64_t code, DType last = DType::boolean);

}  // namespace tercel
