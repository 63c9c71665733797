#pragma once

#include <span>
#include <string_view>

#include "graph/program.hpp"

namespace tercel {

// Puts each operation after those whose results it reads, and otherwise keeps the file's order. Throws if a slot is set
// twice, is read but never set, or depends on itself. `names` has one entry a slot.
void order_operations(Program& program, std::span<const std::string_view> names);

}  // namespace tercel
