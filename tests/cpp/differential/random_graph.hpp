#pragma once

#include <span>
#include <string>
#include <vector>

#include "support/sketch.hpp"

namespace tercel::test {

// Each family leans towards other kernels and rewrites.
std::vector<std::string> graph_families();
// Fills `sketch` with a graph that its seed decides.
void draw_graph(const std::string& family, Sketch& sketch, std::span<const uint32_t> move_seeds = {});

}  // namespace tercel::test
