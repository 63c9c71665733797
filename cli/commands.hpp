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
};

struct ProfileOptions {
  // 0 runs for about a second.
  int runs = 0;
  std::string trace;
  std::string page;
};

struct CompareOptions {
  std::optional<std::string> baseline_device;
  std::string baseline_precision = "exact";
  std::optional<double> tolerance;
};

void run(const ModelOptions& model, const RunOptions& options);
void bench(const ModelOptions& model, const BenchOptions& options);
void inspect(const ModelOptions& model);
void profile(const ModelOptions& model, const ProfileOptions& options);
// Returns whether the outputs agree.
bool compare(const ModelOptions& model, const CompareOptions& options);
void tune(const ModelOptions& model, double seconds);
void list_devices(bool json);

}  // namespace tercel::cli
