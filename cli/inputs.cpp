#include "inputs.hpp"

#include <charconv>
#include <optional>
#include <random>
#include <utility>

#include "base/error.hpp"
#include "files.hpp"
#include "format.hpp"
#include "metadata.hpp"
#include "npy.hpp"
#include "tensor/element.hpp"
#include "values.hpp"

namespace tercel::cli {
namespace {

using Argument = std::optional<std::string>;

std::string describe_inputs(const std::vector<Port>& ports) {
  std::string list;
  for (const Port& port : ports) {
    list += fmt::format("{}\"{}\" {}", list.empty() ? "" : ", ", port.name, describe(port));
  }
  return ports.empty() ? "the model has no inputs" : "the model's inputs are " + list;
}

// The argument for each port, if it has one.
std::vector<Argument> assign(const std::vector<std::string>& arguments, const std::vector<Port>& ports) {
  std::vector<Argument> assigned(ports.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    const auto port = std::ranges::find_if(ports, [&](const Port& p) { return argument.starts_with(p.name + "="); });
    if (port == ports.end()) {
      unnamed.push_back(argument);
    } else if (std::exchange(assigned[port - ports.begin()], argument.substr(port->name.size() + 1))) {
      reject("input \"{}\" is named twice", port->name);
    }
  }
  for (const std::string& argument : unnamed) {
    const auto free = std::ranges::find(assigned, Argument());
    const bool misnamed = argument.find('=') != std::string::npos && !std::filesystem::exists(argument);
    if (misnamed || free == assigned.end()) reject("no input takes {}: {}", argument, describe_inputs(ports));
    *free = argument;
  }
  return assigned;
}

// "1x3x480x640", or the same with commas.
Dims parse_shape(const std::string& text) {
  Dims shape;
  for (size_t first = 0; first <= text.size();) {
    const size_t last = std::min(text.find_first_of("x,", first), text.size());
    int64_t size = -1;
    if (std::from_chars(&text[first], &text[last], size).ptr != &text[last] || size < 0) {
      reject("--shape {} is not a shape such as 1x3x480x640", text);
    }
    shape.push_back(size);
    first = last + 1;
  }
  return shape;
}

// The same on every run. Wide integers are usually indices or masks, so they stay at 0 and 1.
Tensor noise(DType type, const Dims& shape, size_t seed) {
  std::uniform_real_distribution<double> distribution(0, 1);
  if (is_float(type)) distribution = std::uniform_real_distribution<double>(-1, 1);
  if (type == DType::int8) distribution = std::uniform_real_distribution<double>(-128, 127);
  if (type == DType::uint8) distribution = std::uniform_real_distribution<double>(0, 255);
  std::mt19937 random(seed);
  std::vector<double> values(shape.count());
  std::ranges::generate(values, [&] { return distribution(random); });
  return tensor_of(type, shape, values);
}

bool is_picture(const Argument& file) { return file && !file->ends_with(".npy"); }

struct Input {
  Tensor tensor;
  std::string source;
};

Input read_input(const Model& model, size_t index, const std::string& file, const ImageOptions& options) {
  const std::string content = read_file(file);
  return with_place([&] { return fmt::format("{}, for input \"{}\"", file, model.inputs()[index].name); },
                    [&]() -> Input {
                      if (is_picture(file)) {
                        if (!options.shape && !model.inputs()[index].shape)
                          reject("the model declares no shape; give one with --shape");
                        auto [tensor, treatment] = decode_image(content, model, index, options);
                        return {std::move(tensor), file + ", " + treatment};
                      }
                      Tensor array = decode_npy(content);
                      if (options.shape && *options.shape != array.shape())
                        reject("its shape {} is not that of --shape", describe(array.shape()));
                      return {std::move(array), file};
                    });
}

}  // namespace

std::vector<BoundInput> bind_inputs(Session& session, const std::optional<std::string>& metadata,
                                    const InputOptions& options, WithoutFile without_file) {
  const std::vector<Port>& ports = session.model().inputs();
  const std::vector<Argument> files = assign(options.files, ports);
  const std::vector<Argument> shapes = assign(options.shapes, ports);
  const bool is_scaled = has_scaling(options.pictures);
  if ((is_scaled || options.pictures.letterbox || options.pictures.model_takes_bgr) &&
      std::ranges::none_of(files, is_picture)) {
    reject("--mean, --std, --letterbox and --bgr apply to pictures, and no input is one");
  }
  std::vector<BoundInput> bound;
  for (size_t index = 0; index < ports.size(); ++index) {
    const Port& port = ports[index];
    const Argument& file = files[index];
    if (!file && without_file == WithoutFile::fail) {
      reject("input \"{}\" needs a file: {}", port.name, describe_inputs(ports));
    }
    ImageOptions fit = options.pictures;
    if (const Argument& text = shapes[index]) fit.shape = parse_shape(*text);
    // Metadata speaks of real values, which plain integers do not hold.
    const bool asks_model =
        metadata && is_picture(file) && !is_scaled && (is_float(port.type) || !port.quantization.scales.empty());
    if (asks_model) read_scaling(*metadata, index, fit);
    auto [tensor, source] =
        file ? read_input(session.model(), index, *file, fit)
             : Input{noise(port.type, fit.shape.value_or(port.default_shape), index), "seeded noise"};
    if (asks_model && has_scaling(fit)) source += ", by the model's metadata";
    session.bind_input(index, tensor);
    bound.push_back({port.name, tensor, source});
  }
  return bound;
}

void print_inputs(const std::vector<BoundInput>& inputs) {
  for (const BoundInput& input : inputs) {
    fmt::print("input \"{}\" {}: {}\n", printable(input.name), describe(input.tensor.type(), input.tensor.shape()),
               input.source);
  }
}

}  // namespace tercel::cli
