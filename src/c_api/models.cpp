#include "c_api/handles.hpp"

using namespace tercel;
using namespace tercel::c_api;

namespace {

const Model& model_of(const tercel_model* handle) { return required(handle, "model").model; }
tercel_port port_to_c(const Port& port) { return to_c(port); }

List node_list(std::vector<NodeName> nodes) {
  return List::of(std::move(nodes),
                  [](const NodeName& node) { return tercel_node{node.name.c_str(), node.type.c_str()}; });
}

}  // namespace

tercel_model::tercel_model(Model made)
    : model(std::move(made)),
      inputs(converted(model.inputs(), port_to_c)),
      outputs(converted(model.outputs(), port_to_c)),
      entries(converted(model.metadata().entries,
                        [](const auto& entry) { return tercel_entry{entry.first.c_str(), entry.second.c_str()}; })) {
  const Metadata& own = model.metadata();
  metadata = {own.producer.c_str(), own.domain.c_str(),     own.description.c_str(),
              own.version,          own.graph_name.c_str(), own.graph_description.c_str(),
              entries.size(),       entries.data()};
}

tercel_status tercel_model_load(const char* path, tercel_model** model) {
  return tercel_model_load_limited(path, "", model);
}

tercel_status tercel_model_from_bytes(const void* data, size_t bytes, tercel_model** model) {
  return tercel_model_from_bytes_limited(data, bytes, "", model);
}

tercel_status tercel_model_load_limited(const char* path, const char* limits, tercel_model** model) {
  return making(model, [&] {
    return Model::load(required_text(path, "path"), Limits::from_environment().with(required_text(limits, "limits")));
  });
}

tercel_status tercel_model_from_bytes_limited(const void* data, size_t bytes, const char* limits,
                                              tercel_model** model) {
  return making(model, [&] {
    return Model::from_bytes(required_array(static_cast<const std::byte*>(data), bytes, "data"),
                             Limits::from_environment().with(required_text(limits, "limits")));
  });
}

const void* tercel_model_bytes(const tercel_model* model, size_t* bytes) {
  const auto content = model ? model->model.bytes() : std::span<const std::byte>();
  if (bytes) *bytes = content.size();
  return content.data();
}

const char* tercel_model_format(const tercel_model* model) { return model ? model->model.format().c_str() : nullptr; }
const tercel_metadata* tercel_model_metadata(const tercel_model* model) { return model ? &model->metadata : nullptr; }
size_t tercel_model_input_count(const tercel_model* model) { return model ? model->inputs.size() : 0; }
size_t tercel_model_output_count(const tercel_model* model) { return model ? model->outputs.size() : 0; }

const tercel_port* tercel_model_input(const tercel_model* model, size_t index) {
  return index < tercel_model_input_count(model) ? &model->inputs[index] : nullptr;
}

const tercel_port* tercel_model_output(const tercel_model* model, size_t index) {
  return index < tercel_model_output_count(model) ? &model->outputs[index] : nullptr;
}

tercel_status tercel_model_input_index(const tercel_model* model, const char* name, size_t* index) {
  return giving(index, [&] { return model_of(model).input_index(required_text(name, "name")); });
}

tercel_status tercel_model_output_index(const tercel_model* model, const char* name, size_t* index) {
  return giving(index, [&] { return model_of(model).output_index(required_text(name, "name")); });
}

tercel_status tercel_model_signature_names(const tercel_model* model, tercel_list** names) {
  return making(names, [&] { return List::of_names(model_of(model).signature_names()); });
}

tercel_status tercel_model_signature(const tercel_model* model, const char* name, tercel_model** signature) {
  return making(signature, [&] { return model_of(model).signature(required_text(name, "name")); });
}

tercel_status tercel_model_tensors(const tercel_model* model, tercel_list** tensors) {
  return making(tensors, [&] { return List::of_ports(model_of(model).tensors()); });
}

tercel_status tercel_model_with_outputs(const tercel_model* model, const int32_t* tensor_indices, size_t count,
                                        tercel_model** variant) {
  return making(variant,
                [&] { return model_of(model).with_outputs(required_array(tensor_indices, count, "tensor_indices")); });
}

tercel_status tercel_model_resizable(const tercel_model* model, tercel_model** variant) {
  return making(variant, [&] { return model_of(model).resizable(); });
}

tercel_status tercel_survey(const char* path, tercel_list** inputs, tercel_list** outputs, tercel_list** nodes,
                            tercel_list** unsupported) {
  return guarded([&] {
    Survey found = survey(required_text(path, "path"));
    const auto refusal = [](const Unsupported& one) {
      return tercel_unsupported{one.part.c_str(), one.name.c_str(), one.type.c_str(), one.reason.c_str()};
    };
    const auto handle = [](List list) { return std::make_unique<tercel_list>(std::move(list)); };
    std::pair<tercel_list**, std::unique_ptr<tercel_list>> results[] = {
        {inputs, handle(List::of_ports(std::move(found.inputs)))},
        {outputs, handle(List::of_ports(std::move(found.outputs)))},
        {nodes, handle(node_list(std::move(found.nodes)))},
        {unsupported, handle(List::of(std::move(found.unsupported), refusal))}};
    for (auto& [wanted, list] : results) {
      if (wanted) *wanted = list.release();
    }
  });
}

tercel_status tercel_model_result_nodes(const tercel_model* model, tercel_list** nodes) {
  return making(nodes, [&] { return node_list(result_nodes(model_of(model))); });
}

tercel_status tercel_model_with_results(const tercel_model* model, size_t first, size_t count, tercel_model** variant) {
  return making(variant, [&] { return with_results(model_of(model), first, count); });
}
