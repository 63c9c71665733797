#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/sketch.hpp"

namespace tercel::test {

using Settings = std::function<std::vector<SessionOptions>(const Model& model, Random& random)>;

// Fails the test unless the graph gives the reference's results in a session with each of the settings.
void check_graph(const std::string& name, Sketch& sketch, const Settings& settings, double tolerance);

}  // namespace tercel::test
