#include "tercel/image.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "image/conversion.hpp"
#include "runtime/variant.hpp"

namespace tercel {
namespace {

using Conversion = std::shared_ptr<const FrameConversion>;

// `names` are in the enumerators' order.
template <class Enum>
Enum named(std::string_view name, const char* what, std::initializer_list<std::string_view> names) {
  if (const auto* found = std::ranges::find(names, name); found != names.end()) {
    return static_cast<Enum>(found - names.begin());
  }
  std::string known;
  for (const std::string_view other : names) known += text(known.empty() ? "" : ", ", other);
  invalid_argument("the ", what, " \"", name, "\" is not one of ", known);
}

Conversion conversion_for(const std::vector<Port>& ports, size_t index, const ImageOptions& options) {
  if (index >= ports.size()) invalid_argument("there is no input number ", index, ": the model has ", ports.size());
  const FloatMode mode(Denormals::kept);
  return with_place([&] { return text("input \"", ports[index].name, '"'); },
                    [&] { return std::make_shared<const FrameConversion>(ports[index], options); });
}

Model fed_with_frames(Program program, size_t index, const Conversion& conversion) {
  const auto lower = [conversion](Builder& /*builder*/, std::span<const Value> frame) {
    return std::vector{conversion->lower(frame)};
  };
  Operation operation{program.inputs[index].name, "image input", {}, {program.input_slots[index]}, lower};
  for (Port& port : conversion->frame_ports()) {
    const auto slot = static_cast<Slot>(program.constants.size());
    program.constants.emplace_back();
    const size_t at = operation.inputs.empty() ? index : program.inputs.size();
    program.inputs.resize(std::max(program.inputs.size(), at + 1));
    program.input_slots.resize(program.inputs.size());
    port.tensor_index = at == index ? conversion->target().tensor_index : slot;
    program.inputs[at] = std::move(port);
    program.input_slots[at] = slot;
    operation.inputs.push_back(slot);
  }
  program.operations.insert(program.operations.begin(), std::move(operation));
  return RuntimeInternals::model_of(std::move(program));
}

// A program whose one output is its one input.
Program passing(const Port& port, const Program& original) {
  Program program{.source = original.source, .format = original.format, .inputs = {port}, .outputs = {port}};
  program.input_slots = program.output_slots = {0};
  program.constants.resize(1);
  program.budget = original.budget;
  return program;
}

}  // namespace

PixelFormat pixel_format_named(std::string_view name) {
  return named<PixelFormat>(name, "pixel format", {"rgb", "bgr", "grey", "nv12", "nv12_planes"});
}

YuvRange yuv_range_named(std::string_view name) {
  return named<YuvRange>(name, "YUV range", {"bt601", "bt709", "bt601_full"});
}

ImageInput::ImageInput(const Model& model, size_t index, const ImageOptions& options)
    : conversion_(conversion_for(model.inputs(), index, options)),
      model_(fed_with_frames(program_to_alter(model), index, conversion_)),
      converter_(fed_with_frames(passing(conversion_->target(), program_of(model)), 0, conversion_)) {}

FrameMapping ImageInput::mapping(int64_t height, int64_t width) const { return conversion_->mapping(height, width); }

}  // namespace tercel
