// What a session carries from one run to the next.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "graph/constant.hpp"
#include "tercel/session.hpp"

namespace tercel {

// One named part of the state. A run reads it, writes the next value elsewhere, and the two then change places.
class StateCell {
 public:
  // Keeps a copy of `initial`.
  StateCell(Device device, const Tensor& initial);

  // Dense, as is `next`.
  const Tensor& value() const { return value_; }
  const Strided& layout() const { return layout_; }
  void exchange(Tensor& next);
  void reset();

 private:
  Tensor initial_;
  Tensor value_;
  Strided layout_;
};

// Cells keep their addresses.
using StateCells = std::map<std::string, StateCell>;

// Dense, and on `device`.
Tensor copy_of(const Tensor& tensor, Device device);
// On the CPU.
Tensor tensor_of(const Constant& constant);
Tensor zeros(DType type, const Dims& shape);

}  // namespace tercel
