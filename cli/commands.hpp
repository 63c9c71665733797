// The subcommands. Each prints to standard output, and reports failure by throwing.
#pragma once

#include <optional>
#include <string>

#include "load.hpp"

namespace tercel::cli {

struct RunOptions {
  std::string labels;
  std::optional<int> top;
  std::string output_folder;
};

struct BenchOptions {
  // 0 runs for about a second.
  int runs = 0;
  bool json = false;
};

void run(const ModelOptions& model, const RunOptions& options);
void bench(const ModelOptions& model, const BenchOptions& options);
void list_devices();

}  // namespace tercel::cli
