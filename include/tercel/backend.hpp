// How a program or a plug-in adds a backend of its own. A plug-in needs only these headers, and links to no library.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tercel/operators.hpp"

namespace [[gnu::visibility("default")]] tercel {

// A node of the optimised graph, which is the same for every file format. docs/backends.md lists the primitives.
struct BackendNode {
  struct Value {
    DType type = DType::float32;
    std::vector<int64_t> shape;
    // Every run then finds the same elements, so a kernel may keep a packed form of them.
    bool is_constant = false;
  };
  // One step of an elementwise expression.
  struct Instruction {
    std::string op;  // "add", "tanh"
    DType type = DType::float32;
    // Earlier instructions; for "input", the input's number.
    std::array<int, 3> arguments{};
    double value = 0;  // of a "literal"
  };

  std::string name;       // the file's
  std::string primitive;  // "dot", "softmax"
  Attributes attributes;
  std::vector<Value> inputs;
  Value output;
  // Unless it is empty, its last instruction gives the output, and "result" stands for the primitive's own.
  std::vector<Instruction> expression;
};

// Takes the nodes that it wants, and leaves the rest to the next device in the list. Any thread may call the members
// and the kernels, also several at once. Whatever they throw reaches the caller as an Error that names the node.
class CustomBackend {
 public:
  // Gets dense host memory, and has written the output when it returns.
  using Kernel = std::function<void(std::span<const void* const> inputs, void* output)>;

  virtual ~CustomBackend() = default;
  virtual std::string name() const = 0;
  // Empty if it takes the node, and otherwise the reason, which the placement report shows.
  virtual std::string refusal(const BackendNode& node) const = 0;
  // For a node that it takes, once for each set of shapes.
  virtual Kernel compile(const BackendNode& node) const = 0;
};

}  // namespace tercel

// What a plug-in defines, and the device "plugin:PATH" calls. The backend must live as long as the process.
extern "C" [[gnu::visibility("default")]] const tercel::CustomBackend* tercel_backend_v1();
