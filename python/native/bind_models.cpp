#include "module.hpp"

namespace tercel::python {
namespace {

using Unlocked = nb::call_guard<nb::gil_scoped_release>;

void bind_port(nb::module_& module) {
  nb::class_<Port>(module, "Port")
      .def_ro("name", &Port::name)
      .def_prop_ro("dtype", [](const Port& port) { return numpy_type(port.type); })
      .def_ro("shape", &Port::shape)
      .def_ro("default_shape", &Port::default_shape)
      .def_ro("size_names", &Port::size_names)
      .def_prop_ro("scales", [](const Port& port) { return port.quantization.scales; })
      .def_prop_ro("zero_points", [](const Port& port) { return port.quantization.zero_points; })
      .def_prop_ro("quantized_axis", [](const Port& port) { return port.quantization.axis; })
      .def_ro("tensor_index", &Port::tensor_index);
}

Model load_model(const std::filesystem::path& path, const std::string& limits) {
  return Model::load(path, Limits::from_environment().with(limits));
}

Model model_from_bytes(const nb::bytes& content, const std::string& limits) {
  const std::span bytes(static_cast<const std::byte*>(content.data()), content.size());
  const nb::gil_scoped_release unlocked;
  return Model::from_bytes(bytes, Limits::from_environment().with(limits));
}

nb::tuple metadata_of(const Model& model) {
  const auto& [producer, domain, description, version, graph_name, graph_description, entries] = model.metadata();
  return nb::make_tuple(producer, domain, description, version, graph_name, graph_description, entries);
}

void bind_model(nb::module_& module) {
  module.def("load", &load_model, Unlocked());
  module.def("from_bytes", &model_from_bytes);
  nb::class_<Model>(module, "ModelBase")
      .def(nb::init<const Model&>())
      .def_prop_ro("format", &Model::format)
      .def_prop_ro("inputs", &Model::inputs, nb::rv_policy::copy)
      .def_prop_ro("outputs", &Model::outputs, nb::rv_policy::copy)
      .def_prop_ro("tensors", &Model::tensors)
      .def_prop_ro("signature_names", &Model::signature_names)
      .def("_input_index", [](const Model& model, const std::string& name) { return model.input_index(name); })
      .def("_metadata", &metadata_of)
      .def("_content", [](const Model& model) { return nb::bytes(model.bytes().data(), model.bytes().size()); })
      .def(
          "_signature", [](const Model& model, const std::string& name) { return model.signature(name); }, Unlocked())
      .def(
          "_with_outputs",
          [](const Model& model, const std::vector<int>& tensors) { return model.with_outputs(tensors); }, Unlocked())
      .def("_resizable", &Model::resizable, Unlocked());
}

void make_image_input(ImageInput* self, const Model& model, size_t index, const std::string& format,
                      const std::string& yuv, bool model_takes_bgr, bool letterbox, double fill, bool antialias,
                      std::vector<double> mean, std::vector<double> deviation,
                      const std::optional<std::vector<int64_t>>& shape) {
  new (self) ImageInput(model, index,
                        {pixel_format_named(format), yuv_range_named(yuv), model_takes_bgr, letterbox, fill, antialias,
                         std::move(mean), std::move(deviation), shape ? std::optional(Dims(*shape)) : std::nullopt});
}

nb::tuple mapping_of(const ImageInput& input, int64_t frame_height, int64_t frame_width) {
  const auto [scale_x, scale_y, left, top, width, height] = input.mapping(frame_height, frame_width);
  return nb::make_tuple(scale_x, scale_y, left, top, width, height);
}

void bind_image_input(nb::module_& module) {
  nb::class_<ImageInput>(module, "ImageInputBase")
      .def("__init__", &make_image_input, "model"_a, "index"_a, "format"_a, "yuv"_a, "model_takes_bgr"_a, "letterbox"_a,
           "fill"_a, "antialias"_a, "mean"_a, "deviation"_a, "shape"_a.none())
      .def("_model", &ImageInput::model, nb::rv_policy::copy)
      .def("_converter", &ImageInput::converter, nb::rv_policy::copy)
      .def("_mapping", &mapping_of);
}

}  // namespace

void bind_models(nb::module_& module) {
  bind_port(module);
  bind_model(module);
  bind_image_input(module);
}

}  // namespace tercel::python
