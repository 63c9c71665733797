#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace tercel::package {

// An input or an output of one of the models.
struct End {
  size_t model;
  size_t index;
};

struct Connection {
  End from;
  End to;
};

struct Manifest {
  std::vector<std::string> models;
  std::vector<std::string> configs;
  // All are empty if the first model stands for the package.
  std::vector<End> inputs;
  std::vector<End> outputs;
  std::vector<Connection> connections;
};

// There is at least one model, and each End names one.
Manifest read_manifest(std::span<const std::byte> content);

}  // namespace tercel::package
