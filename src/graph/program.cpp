#include "graph/program.hpp"

#include <utility>

namespace tercel {

Operation Operation::part(std::vector<Slot> from, std::vector<Slot> to, decltype(lower) lowering) const {
  return {name, type, std::move(from), std::move(to), std::move(lowering)};
}

Operation Operation::assignment(std::vector<Slot> from, std::vector<Slot> to) const {
  return part(std::move(from), std::move(to),
              [](Builder& /*builder*/, std::span<const Value> in) { return std::vector<Value>(in.begin(), in.end()); });
}

}  // namespace tercel
