#include <dlfcn.h>

#include <utility>

#include "backends/custom/custom.hpp"
#include "base/user_code.hpp"

namespace tercel::custom {
namespace {

auto place_of(const Node& node) {
  return [&node] { return text("node \"", node.name, '"'); };
}

// Without a kernel of the user's, it is one of the copies that make that one's operands dense.
class NodeKernel final : public Kernel {
 public:
  NodeKernel(const PlacedGraph& placed, NodeId id, std::shared_ptr<const CustomBackend> backend,
             CustomBackend::Kernel kernel)
      : placed_(placed), id_(id), backend_(std::move(backend)), kernel_(std::move(kernel)) {}

  void run(const Frame& frame) const override {
    const Node& node = placed_.graph[id_];
    const auto array = [&](NodeId id) { return frame.array(placed_.graph[id].type, placed_.places[id]); };
    if (!kernel_) return copy_elements(array(node.inputs[0]), array(id_));
    const auto origin = [&](NodeId id) {
      const Array elements = array(id);
      return elements.data + elements.layout.offset * size_of(elements.type);
    };
    const std::span inputs(reinterpret_cast<const void**>(frame.scratch), node.inputs.size());
    std::ranges::transform(node.inputs, inputs.begin(), origin);
    with_place(place_of(node), [&] { as_user_code("the backend's kernel", [&] { kernel_(inputs, origin(id_)); }); });
  }

 private:
  const PlacedGraph& placed_;
  NodeId id_;
  std::shared_ptr<const CustomBackend> backend_;
  CustomBackend::Kernel kernel_;
};

class Adapter final : public Backend {
 public:
  Adapter(std::shared_ptr<const CustomBackend> backend, std::string name, int64_t serial)
      : backend_(std::move(backend)), name_(std::move(name)), serial_(serial) {}

  std::string description() const override { return name_; }
  std::string plan_key() const override { return text("custom", serial_, ':'); }
  int threads() const override { return 1; }
  bool optimises() const override { return true; }
  double floor_seconds(const Work& /*work*/) const override { return 0; }
  bool accepts(const Graph& /*graph*/, const Node& /*node*/, int /*operand*/, const Strided& layout) const override {
    return layout.is_dense();
  }

  std::string refusal(const PlacedGraph& placed, NodeId id) const override {
    const std::optional<BackendNode> node = describe(placed.graph, placed.graph[id]);
    if (!node) return text(placed.graph[id].primitive_name(), " is not offered to custom backends");
    return as_user_code("the backend's refusal", [&] { return backend_->refusal(*node); });
  }

  std::vector<Step> compile(const PlacedGraph& placed) const override {
    std::vector<Step> steps;
    for (const NodeId id : placed.work) {
      const Node& node = placed.graph[id];
      CustomBackend::Kernel kernel = with_place(place_of(node), [&] { return kernel_for(placed, id); });
      steps.push_back({.kernel = std::make_unique<NodeKernel>(placed, id, backend_, std::move(kernel)),
                       .output = id,
                       .reads = node.inputs,
                       .scratch_bytes = static_cast<int64_t>(node.inputs.size() * sizeof(void*)),
                       .work = {.bytes = compulsory_bytes(placed.graph, id)},
                       .description = text(name_, ' ', node.primitive_name())});
    }
    return steps;
  }

 private:
  CustomBackend::Kernel kernel_for(const PlacedGraph& placed, NodeId id) const {
    const std::optional<BackendNode> node = describe(placed.graph, placed.graph[id]);
    if (!node) return nullptr;
    CustomBackend::Kernel kernel = as_user_code("the backend's compile", [&] { return backend_->compile(*node); });
    if (!kernel) invalid_argument("the backend ", name_, " took the node, but gave no kernel");
    return kernel;
  }

  std::shared_ptr<const CustomBackend> backend_;
  std::string name_;
  int64_t serial_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(std::shared_ptr<const CustomBackend> backend, std::string name, int64_t serial) {
  return std::make_unique<Adapter>(std::move(backend), std::move(name), serial);
}

std::shared_ptr<const CustomBackend> load_plugin(const std::string& path) {
  if (path.empty()) invalid_argument("the device \"plugin:\" lacks the library's path");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(ErrorKind::device, "the plug-in cannot be loaded: ", dlerror());
  const auto entry = reinterpret_cast<decltype(&tercel_backend_v1)>(dlsym(library, "tercel_backend_v1"));
  if (entry == nullptr) fail(ErrorKind::device, path, " is no plug-in for this version: it lacks tercel_backend_v1");
  const CustomBackend* backend = as_user_code("the plug-in's tercel_backend_v1", entry);
  if (backend == nullptr) fail(ErrorKind::device, "the plug-in ", path, " gave no backend");
  return {std::shared_ptr<void>(), backend};
}

}  // namespace tercel::custom
