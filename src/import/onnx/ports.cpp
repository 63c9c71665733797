#include "import/onnx/ports.hpp"

#include "base/error.hpp"
#include "import/onnx/tensor.hpp"

namespace tercel::onnx {
namespace {

// Of a TypeProto, and of the messages nested in it.
namespace field {
constexpr uint32_t tensor = 1, sequence = 4, optional = 9, content = 1, element_type = 1, shape = 2, dim = 1,
                   dim_value = 1, dim_param = 2;
}

Message content_of(const Message& type, uint32_t container) {
  return type.has(container) ? type.message(container).message(field::content) : type;
}

}  // namespace

DeclaredType::DeclaredType(const Message& type)
    : is_optional_(type.has(field::optional)),
      is_sequence_(content_of(type, field::optional).has(field::sequence)),
      tensor_(content_of(content_of(type, field::optional), field::sequence)) {}

bool DeclaredType::has_elements() const { return tensor_.message(field::tensor).integer(field::element_type) != 0; }

DType DeclaredType::elements() const {
  if (!tensor_.has(field::tensor))
    unsupported("only what is declared as a tensor, a sequence or an optional is supported");
  return element_type(tensor_.message(field::tensor).integer(field::element_type));
}

void DeclaredType::describe(Port& port) const {
  port.type = elements();
  const Message tensor = tensor_.message(field::tensor);
  if (!is_tensor() || !tensor.has(field::shape)) return;
  Dims& shape = port.shape.emplace();
  for (const Message& dim : tensor.message(field::shape).messages(field::dim)) {
    // Exporters write a size that varies as a name, as nothing, as -1 or as 0.
    const int64_t size = dim.integer(field::dim_value);
    shape.push_back(size > 0 ? size : -1);
    port.default_shape.push_back(size > 0 ? size : 1);
    port.size_names.emplace_back(dim.string(field::dim_param));
  }
  if (shape.rank() == 4) port.layout = Layout::channels_first;
}

Port DeclaredType::outline_of(const Port& port) const {
  const char* kind = !is_optional_ ? "sequence" : is_sequence_ ? "optional_sequence" : "optional";
  return {.name = text(port.name, '.', kind, "_outline"),
          .type = DType::int64,
          .shape = Dims{-1},
          .default_shape = {1},
          .size_names = {""}};
}

}  // namespace tercel::onnx
