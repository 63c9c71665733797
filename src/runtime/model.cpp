#include "tercel/model.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "import/import.hpp"
#include "runtime/internals.hpp"
#include "runtime/plan_cache.hpp"

namespace tercel {
namespace {

// Callers allocate inputs by their declared shapes, so those must keep to the limits before any run.
Program with_checked_inputs(Program program) {
  for (const Port& input : program.inputs) {
    with_place([&] { return text("input \"", input.name, '"'); },
               [&] {
                 expect_within(&Limits::rank, input.default_shape.rank(), "axes");
                 if (input.shape == input.default_shape)
                   BudgetScope::take_heap(input.default_shape.count(), size_of(input.type));
               });
  }
  return program;
}

// Importers compute with floats, which the caller's rounding must not touch. Within a PlanCache, its turn sees to that.
template <class Work>
auto reading(const std::shared_ptr<Budget>& budget, const Work& work) {
  const FloatMode mode(Denormals::kept);
  return within(budget, work);
}

template <class Read>
Model imported(const char* source, const Limits& limits, const Read& read) {
  return reading(Budget::of(limits), [&] {
    Program program = with_place([&] { return source; }, [&] { return with_checked_inputs(read()); });
    program.source = source;
    return RuntimeInternals::model_of(std::move(program));
  });
}

template <class Named>
size_t index_of(const std::vector<Named>& ports, std::string_view name, const char* kind) {
  for (size_t index = 0; index < ports.size(); ++index) {
    if (ports[index].name == name) return index;
  }
  std::string known;
  for (const Named& port : ports) known += text(known.empty() ? "\"" : ", \"", port.name, '"');
  invalid_argument("the model has no ", kind, " \"", name, "\"; its ", kind, "s are ", known.empty() ? "none" : known);
}

Program with_more_outputs(const Program& own, std::span<const int> tensor_indices) {
  const std::vector first(tensor_indices.begin(), tensor_indices.end());
  Program program = own.with_outputs(first);
  program.source = own.source;
  program.format = own.format;
  program.inputs = own.inputs;
  program.signatures = own.signatures;
  program.tensors = own.tensors;
  program.with_outputs = [read = own.with_outputs, first](std::span<const int> more) {
    std::vector all = first;
    all.insert(all.end(), more.begin(), more.end());
    return read(all);
  };
  return program;
}

Program with_free_sizes(Program program) {
  for (Port& input : program.inputs) input.shape.reset();
  for (Signature& signature : program.signatures) {
    signature.read = [read = std::move(signature.read)] { return with_free_sizes(read()); };
  }
  program.file = {};
  return program;
}

}  // namespace

Model RuntimeInternals::model_of(Program program) {
  const FloatMode mode(Denormals::kept);
  return Model(std::make_shared<PlanCache>(std::move(program)));
}

Model Model::load(const std::filesystem::path& path, const Limits& limits) {
  return imported(path.c_str(), limits, [&] { return import_path(path); });
}

Model Model::from_bytes(std::span<const std::byte> bytes, const Limits& limits) {
  return imported("model in memory", limits, [&] { return import_model(copy_bytes(bytes)); });
}

const std::string& Model::format() const { return plans_->program().format; }
const Metadata& Model::metadata() const { return plans_->program().metadata; }
std::span<const std::byte> Model::bytes() const { return plans_->program().file.bytes; }
const std::vector<Port>& Model::inputs() const { return plans_->program().inputs; }
const std::vector<Port>& Model::outputs() const { return plans_->program().outputs; }
size_t Model::input_index(std::string_view name) const { return index_of(inputs(), name, "input"); }
size_t Model::output_index(std::string_view name) const { return index_of(outputs(), name, "output"); }

std::vector<std::string> Model::signature_names() const {
  std::vector<std::string> names;
  for (const Signature& signature : plans_->program().signatures) names.push_back(signature.name);
  return names;
}

Model Model::signature(std::string_view name) const {
  const std::vector<Signature>& signatures = plans_->program().signatures;
  return within(plans_->program().budget,
                [&] { return Model(plans_->plans_of(signatures[index_of(signatures, name, "signature")])); });
}

std::vector<Port> Model::tensors() const {
  const Program& program = plans_->program();
  if (!program.tensors) return {};
  return reading(program.budget, [&] { return with_place([&] { return program.source; }, program.tensors); });
}

Model Model::with_outputs(std::span<const int> tensor_indices) const {
  const Program& own = plans_->program();
  const std::vector<Port> known = tensors();
  for (const int index : tensor_indices) {
    if (std::ranges::count(known, index, &Port::tensor_index) == 0) invalid_argument("the model has no tensor ", index);
  }
  if (tensor_indices.empty()) return *this;
  return within(own.budget,
                [&] { return Model(plans_->variant([&] { return with_more_outputs(own, tensor_indices); })); });
}

Model Model::resizable() const {
  const Program& own = plans_->program();
  return within(own.budget, [&] { return Model(plans_->variant([&] { return with_free_sizes(own); })); });
}

}  // namespace tercel
