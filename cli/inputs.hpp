// From the command line to a model's inputs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "image.hpp"

namespace tercel::cli {

// Each file and each shape may start with "NAME=". Those without a name go to the other inputs, in order.
struct InputOptions {
  std::vector<std::string> files;
  std::vector<std::string> shapes;
  ImageOptions pictures{.antialias = true};
};

enum class WithoutFile : uint8_t { fail, use_noise };

struct BoundInput {
  std::string name;
  Tensor tensor;
  std::string source;
};

// Reads and binds every input of the session's model, which the file `metadata` may describe.
std::vector<BoundInput> bind_inputs(Session& session, const std::optional<std::string>& metadata,
                                    const InputOptions& options, WithoutFile without_file);
void print_inputs(const std::vector<BoundInput>& inputs);

}  // namespace tercel::cli
