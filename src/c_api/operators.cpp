#include "c_api/handles.hpp"

using namespace tercel;
using namespace tercel::c_api;

namespace {

// What each of Attribute's alternatives becomes. `keeper` holds what the result needs besides the value.
struct AttributeView {
  const char* name;
  List& keeper;

  tercel_attribute operator()(const int64_t& value) const { return {name, TERCEL_INTEGERS, 1, &value}; }
  tercel_attribute operator()(const double& value) const { return {name, TERCEL_REALS, 1, &value}; }
  tercel_attribute operator()(const std::string& value) const {
    return {name, TERCEL_STRINGS, 1, static_cast<const void*>(&keeper.keep(value.c_str()))};
  }
  tercel_attribute operator()(const std::vector<int64_t>& all) const {
    return {name, TERCEL_INTEGERS, all.size(), all.data()};
  }
  tercel_attribute operator()(const std::vector<double>& all) const {
    return {name, TERCEL_REALS, all.size(), all.data()};
  }
  tercel_attribute operator()(const std::vector<std::byte>& all) const {
    return {name, TERCEL_BYTES, all.size(), all.data()};
  }
  tercel_attribute operator()(const std::vector<std::string>& all) const {
    return {name, TERCEL_STRINGS, all.size(), static_cast<const void*>(keeper.keep(to_c(all)).data())};
  }
};

// Fills in the attributes and the inputs' descriptors, which `desc_of` gives or not.
void call_function(tercel_operator_function function, tercel_operator_call& call, const Attributes& attributes,
                   const auto& inputs, const auto& desc_of) {
  List keeper;
  const auto views = converted(attributes, [&](const auto& entry) {
    return std::visit(AttributeView{entry.first.c_str(), keeper}, entry.second);
  });
  const auto descs = converted(inputs, [&](const auto& input) -> const tercel_desc* {
    return input ? &keeper.keep(to_c(desc_of(input))) : nullptr;
  });
  call.attribute_count = views.size();
  call.attributes = views.data();
  call.input_count = descs.size();
  call.inputs = descs.data();
  if (const char* complaint = function(&call)) invalid_argument(complaint);
}

}  // namespace

tercel_status tercel_operator_names(const char* format, tercel_list** names) {
  return making(names, [&] { return List::of_names(operator_names(required_text(format, "format"))); });
}

tercel_status tercel_register_operator(const char* name, tercel_operator_function shapes,
                                       tercel_operator_function kernel, void* context) {
  const auto describe = [=](std::span<const std::optional<TensorDesc>> inputs, const Attributes& attributes) {
    std::vector<tercel_desc> outputs(TERCEL_MAX_CUSTOM_OUTPUTS);
    tercel_operator_call call{.context = context, .outputs = outputs.data()};
    call_function(shapes, call, attributes, inputs, [](const auto& input) -> const TensorDesc& { return *input; });
    if (call.output_count > outputs.size()) invalid_argument("it may have at most ", outputs.size(), " outputs");
    return converted(std::span(outputs).first(call.output_count),
                     [](const tercel_desc& desc) { return from_c({desc.type, desc.shape}); });
  };
  const auto compute = [=](std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                           const Attributes& attributes) {
    const auto data_of = [](const Tensor& tensor) -> void* {
      return tensor ? static_cast<std::byte*>(tensor.native_handle()) + tensor.desc().offset : nullptr;
    };
    auto descs = converted(outputs, [](const Tensor& tensor) { return to_c(tensor.desc()); });
    const std::vector<void*> input_data = converted(inputs, data_of);
    const std::vector<void*> output_data = converted(outputs, data_of);
    tercel_operator_call call{.context = context,
                              .output_count = descs.size(),
                              .outputs = descs.data(),
                              .input_data = input_data.data(),
                              .output_data = output_data.data()};
    call_function(kernel, call, attributes, inputs,
                  [](const Tensor& input) -> const TensorDesc& { return input.desc(); });
  };
  return guarded([&] {
    if (!shapes || !kernel) invalid_argument("an operator needs both of its functions");
    register_operator(required_text(name, "name"), {describe, compute});
  });
}
