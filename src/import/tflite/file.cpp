#include "import/tflite/file.hpp"

#include <utility>

#include "base/error.hpp"
#include "import/codes.hpp"
#include "import/tflite/builtins.hpp"
#include "import/tflite/tensor.hpp"

namespace tercel::tflite {
namespace {

constexpr uint32_t schema_version = 3;

namespace model_slot {
constexpr int version = 0, operator_codes = 1, subgraphs = 2, buffers = 4, signatures = 7;
}
namespace code_slot {
constexpr int short_code = 0, custom_code = 1, code = 3;
}

std::string type_of(const Table& code) {
  // Old files have only the short field, and new ones fill it with 127 where the code does not fit.
  const auto long_code = code.scalar<int32_t>(code_slot::code);
  const std::string name =
      name_in(builtin_names, long_code != 0 ? long_code : code.scalar<int8_t>(code_slot::short_code));
  return name == "CUSTOM" ? text("custom ", code.string(code_slot::custom_code)) : name;
}

}  // namespace

File::File(SharedBytes bytes) : bytes_(std::move(bytes)), model_(Table::root(bytes_.bytes)) {
  const auto version = model_.scalar<uint32_t>(model_slot::version);
  if (version != schema_version) unsupported("TFLite schema version ", version, " is not ", schema_version);
  graphs_ = model_.tables(model_slot::subgraphs);
  if (graphs_.empty()) invalid_model("the TFLite file has no subgraph");
  buffers_ = model_.tables(model_slot::buffers);
  for (const Table& code : model_.tables(model_slot::operator_codes)) types_.push_back(type_of(code));
}

const Table& File::graph(size_t index) const {
  if (index >= graphs_.size()) invalid_model("subgraph ", index, " is not among the ", graphs_.size());
  return graphs_[index];
}

std::vector<Table> File::signatures() const { return model_.tables(model_slot::signatures); }

const std::string& File::operator_type(size_t index) const {
  if (index >= types_.size()) invalid_model("operator code ", index, " is not among the ", types_.size());
  return types_[index];
}

ConstantPtr File::constant(const Table& tensor) {
  ConstantPtr own = read_constant(tensor, buffers_, bytes_);
  const uint32_t buffer = plain_buffer(tensor);
  if (!own || buffer == 0) return own;
  const ConstantPtr& first = constants_.try_emplace(buffer, own).first->second;
  return first->type() == own->type() && first->shape() == own->shape() ? first : own;
}

}  // namespace tercel::tflite
