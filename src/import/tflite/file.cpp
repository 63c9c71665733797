#include "import/tflite/file.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "import/tflite/builtins.hpp"
#include "import/tflite/slots.hpp"
#include "import/tflite/tensor.hpp"

namespace tercel::tflite {
namespace {

constexpr uint32_t schema_version = 3;

namespace model_slot {
constexpr int version = 0, operator_codes = 1, subgraphs = 2, buffers = 4, signatures = 7;
}
namespace buffer_slot {
constexpr int data = 0, offset = 1;
}
namespace code_slot {
constexpr int short_code = 0, custom_code = 1, code = 3;
}

std::string type_of(const Table& code) {
  // Old files have only the short field, and new ones fill it with 127 where the code does not fit.
  const auto long_code = code.scalar<int32_t>(code_slot::code);
  const std::string name =
      builtin_name(long_code != 0 ? long_code : code.scalar<int8_t>(code_slot::short_code), code.is_circle());
  return name == "CUSTOM" ? text("custom ", code.string(code_slot::custom_code)) : name;
}

}  // namespace

File::File(SharedBytes bytes) : bytes_(std::move(bytes)), model_(Table::root(bytes_.bytes)) {
  const auto version = model_.scalar<uint32_t>(model_slot::version);
  // Circle's writers differ in the version that they state, and its readers pass over it.
  if (version != schema_version && !is_circle())
    unsupported("TFLite schema version ", version, " is not ", schema_version);
  graphs_ = model_.tables(model_slot::subgraphs);
  if (graphs_.empty()) invalid_model("the TFLite file has no subgraph");
  buffers_ = model_.tables(model_slot::buffers);
  for (const Table& code : model_.tables(model_slot::operator_codes)) types_.push_back(type_of(code));
}

const Table& File::graph(size_t index) const {
  if (index >= graphs_.size()) invalid_model("subgraph ", index, " is not among the ", graphs_.size());
  if (is_circle() && graphs_[index].scalar<int8_t>(graph_slot::circle_data_format) != 0) {
    unsupported("the data format CHANNELS_FIRST is not supported");
  }
  return graphs_[index];
}

std::vector<Table> File::signatures() const { return model_.tables(model_slot::signatures); }

const std::string& File::operator_type(size_t index) const {
  if (index >= types_.size()) invalid_model("operator code ", index, " is not among the ", types_.size());
  return types_[index];
}

std::span<const std::byte> File::bytes_of(const Table& table, int slot, int offset_slot) const {
  const auto offset = table.scalar<uint64_t>(offset_slot);
  if (offset <= 1) return table.bytes(slot);
  const auto size = table.scalar<uint64_t>(offset_slot + 1);
  if (offset > bytes_.bytes.size() || size > bytes_.bytes.size() - offset) {
    invalid_model("the TFLite file is truncated or corrupt: weights lie beyond its end");
  }
  return bytes_.bytes.subspan(offset, size);
}

std::span<const std::byte> File::custom_options(const Table& node) const {
  return bytes_of(node, operator_slot::custom_options, operator_slot::custom_options_offset);
}

std::string_view File::combiner(size_t graph_index) const {
  const Table& body = graph(graph_index);
  const auto inputs = body.vector<int>(graph_slot::inputs);
  const auto outputs = body.vector<int>(graph_slot::outputs);
  const std::vector<Table> nodes = body.tables(graph_slot::operators);
  if (inputs.size() == 2 && nodes.empty() && outputs == std::vector{inputs[1]}) return "";
  if (inputs.size() != 2 || nodes.size() != 1 || nodes[0].vector<int>(operator_slot::outputs) != outputs ||
      !std::ranges::is_permutation(nodes[0].vector<int>(operator_slot::inputs), inputs)) {
    unsupported("subgraph ", graph_index, " is more than one operator on two inputs");
  }
  return operator_type(nodes[0].scalar<uint32_t>(operator_slot::code_index));
}

SharedBytes File::data_of(const Table& tensor) const {
  const uint32_t index = tensor_buffer(tensor);
  if (index == 0) return {};
  if (index >= buffers_.size()) invalid_model("buffer ", index, " is not among the ", buffers_.size());
  return {bytes_of(buffers_[index], buffer_slot::data, buffer_slot::offset), bytes_.owner};
}

ConstantPtr File::constant(const Table& tensor, std::span<const Table> tensors) {
  ConstantPtr own = read_constant(tensor, tensors, [&](const Table& any) { return data_of(any); });
  if (!own || !is_plain(tensor) || tensor_buffer(tensor) == 0) return own;
  const ConstantPtr& first = constants_.try_emplace(tensor_buffer(tensor), own).first->second;
  return first->type() == own->type() && first->shape() == own->shape() ? first : own;
}

}  // namespace tercel::tflite
