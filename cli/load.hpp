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

  // The file whose metadata describes the ports. That of a signature's ports is unknown.
  std::optional<std::string> metadata() const { return signature ? std::nullopt : std::optional(path); }
};

// A session that is ready to run.
struct Loaded {
  Session session;
  std::vector<BoundInput> inputs;
  // To read the model and plan it. Reading the inputs is left out.
  double milliseconds;
  Device device;
  // To open the device, which is left out of the above too.
  double device_milliseconds;
};

Loaded load(const ModelOptions& options, WithoutFile without_file);

}  // namespace tercel::cli
