#include "module.hpp"

namespace tercel::python {
namespace {

// Threads without the GIL may copy and drop this.
using Callable = std::shared_ptr<const nb::handle>;

Callable shared(const nb::callable& function) {
  return {new nb::handle(function.inc_ref()), [](const nb::handle* held) {
            if (nb::is_alive()) {
              const nb::gil_scoped_acquire locked;
              held->dec_ref();
            }
            delete held;
          }};
}

nb::object to_python(const std::string& letters) { return nb::cast(letters); }
nb::object to_python(int64_t number) { return nb::int_(number); }
nb::object to_python(double number) { return nb::float_(number); }
nb::object to_python(const std::vector<std::byte>& bytes) { return nb::bytes(bytes.data(), bytes.size()); }
nb::object to_python(const Tensor& tensor) { return tensor ? copied_array(tensor) : nb::none(); }
nb::object to_python(const std::optional<TensorDesc>& desc) {
  if (!desc) return nb::none();
  return nb::make_tuple(numpy_type(desc->type), desc->shape);
}

template <std::ranges::range Items>
nb::object to_python(const Items& items) {
  nb::list list;
  for (const auto& item : items) list.append(to_python(item));
  return list;
}

// `use` gets each item of what the function gives for `inputs`.
template <class Inputs, class Use>
void call(const Callable& function, const Inputs& inputs, const Attributes& attributes, const Use& use) {
  const nb::gil_scoped_acquire locked;
  try {
    const nb::dict named;
    for (const auto& [name, value] : attributes)
      named[to_python(name)] = std::visit([](const auto& any) { return to_python(any); }, value);
    use(nb::list((*function)(to_python(inputs), named)));
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
    throw Error(ErrorKind::invalid_argument, error.what());
  }
}

// `shapes` gives an empty array of each output's type, with that output's shape.
void register_functions(const std::string& name, const nb::callable& shapes, const nb::callable& kernel) {
  CustomOperator custom;
  custom.shapes = [function = shared(shapes)](std::span<const std::optional<TensorDesc>> inputs,
                                              const Attributes& attributes) {
    std::vector<TensorDesc> outputs;
    call(function, inputs, attributes, [&](const nb::list& results) {
      for (const nb::handle result : results) {
        outputs.push_back(
            {.type = borrow_array(result[0]).tensor.type(), .shape = Dims(nb::cast<std::vector<int64_t>>(result[1]))});
      }
    });
    return outputs;
  };
  custom.kernel = [function = shared(kernel)](std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                                              const Attributes& attributes) {
    call(function, inputs, attributes, [&](const nb::list& results) {
      if (results.size() != outputs.size()) {
        throw Error(ErrorKind::invalid_argument, "it gave " + std::to_string(results.size()) +
                                                     " arrays, but the node has " + std::to_string(outputs.size()) +
                                                     " outputs");
      }
      for (size_t i = 0; i < outputs.size(); ++i) copy(borrow_array(results[i]).tensor, outputs[i]);
    });
  };
  register_operator(name, std::move(custom));
}

}  // namespace

void bind_operators(nb::module_& module) {
  module.def("operator_names", [](const std::string& format) { return operator_names(format); }, nb::arg("format"));
  module.def("register_functions", &register_functions);
}

}  // namespace tercel::python
