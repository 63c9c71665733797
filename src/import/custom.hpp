// The operators that users register.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "import/operator.hpp"
#include "tercel/operators.hpp"

namespace tercel {

// Null if there is none.
std::shared_ptr<const CustomOperator> registered_operator(std::string_view name);
Lowering custom_lowering(std::shared_ptr<const CustomOperator> custom, Attributes attributes, size_t output_count);

// An entry like those of a table, if `name` is registered. `read` takes all of a node's attributes.
template <class Node>
std::optional<Operator<Node>> custom_operator(std::string_view name, Attributes (*read)(Node&)) {
  const auto custom = registered_operator(name);
  if (!custom) return std::nullopt;
  return Operator<Node>(name, 0, any_number,
                        [=](Node& node) { return custom_lowering(custom, read(node), node.output_count()); });
}

}  // namespace tercel
