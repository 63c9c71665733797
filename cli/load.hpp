#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inputs.hpp"

namespace tercel::cli {

// What every subcommand is told about its model.
struct ModelOptions {
  std::string path;
  std::optional<std::string> signature;
  InputOptions inputs;
  std::optional<std::string> device;
  int threads = 0;
  std::optional<std::string> precision;
  // Each is "NODE=DEVICE" or "OPERATOR=DEVICE".
  std::vector<std::string> pins;
  bool shows_placement = false;
  bool json = false;
};

// A session that is ready to run.
struct Loaded {
  Session session;
  std::vector<BoundInput> inputs;
  // To read the model and plan it. Reading the inputs is left out.
  double milliseconds;
  SessionOptions options;
  // To open the device, which is left out of the above too.
  double device_milliseconds;
  // The file whose metadata describes the ports, if its format has any. That of a signature's ports is unknown.
  std::optional<std::string> metadata;
  bool shows_placement;
};

Loaded load(const ModelOptions& options, WithoutFile without_file);
// After a run. Prints nothing unless it was asked for.
void print_placement(const Loaded& loaded);

}  // namespace tercel::cli
