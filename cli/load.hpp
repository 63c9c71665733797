#pragma once

#include <string>
#include <vector>

#include "inputs.hpp"

namespace tercel::cli {

// What every subcommand is told about its model.
struct ModelOptions {
  std::string path;
  InputOptions inputs;
  int threads = 0;
};

// A session that is ready to run.
struct Loaded {
  Session session;
  std::vector<BoundInput> inputs;
  // To read the model and plan it. Reading the inputs is left out.
  double milliseconds;
};

Loaded load(const ModelOptions& options, WithoutFile without_file);

}  // namespace tercel::cli
