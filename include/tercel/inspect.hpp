// For tools that look inside a model.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "tercel/model.hpp"

namespace [[gnu::visibility("default")]] tercel {

// As the file has them: "head/conv" and "Conv".
struct NodeName {
  std::string name;
  std::string type;
};

// Something that a model needs and Tercel lacks.
struct Unsupported {
  // "node", "input", "output" or "signature"; or "model" for the whole, which has no name.
  std::string part;
  std::string name;
  // A node's operator.
  std::string type;
  std::string reason;
};

// What a file holds, whether or not Tercel can run it.
struct Survey {
  std::string format;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // With those of subgraphs and of functions, once for each call.
  std::vector<NodeName> nodes;
  // All that is known before the shapes are, with the first reason for each node.
  std::vector<Unsupported> unsupported;
  // Whether `Model::load` succeeds, as it does if only signatures are unsupported.
  bool loads = false;
};

// Throws as `Model::load` does, except for what is unsupported.
Survey survey(const std::filesystem::path& path);

// For each tensor that the model computes, in the order of a run, the node that does. A loop or a branch is one node.
std::vector<NodeName> result_nodes(const Model& model);
// A model with the same inputs, whose outputs are `count` of those tensors, from number `first` on. Each holds its
// stored numbers as float32, or is empty if it does not depend on the inputs' values. Nothing is fused across them.
Model with_results(const Model& model, size_t first, size_t count);

}  // namespace tercel
