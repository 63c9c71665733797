// A Map or a Lookup on images is a layer too, so that it can join the chain of whatever produces or reads it.
#include "backends/cpu/layer.hpp"

namespace tercel::cpu {
namespace {

class MapLayer final : public Layer {
 public:
  MapLayer(const Context& context, NodeId id) : Layer(context, id) {
    traits_.description = context.node(id).primitive_name();
    traits_.holds_weights = context.node(id).as<Lookup>() != nullptr;
    traits_.is_pointwise = traits_.is_channelwise = traits_.may_be_taped = true;
  }

  Range input_rows(int64_t row) const override { return in_[1] == 1 ? Range{0, 1} : Range{row, row + 1}; }

  void run(const Operands& operands, Range rows, Range channels, std::byte* /*scratch*/) const override {
    epilogue_.complete(operands, rows, out_[2], channels);
  }
};

}  // namespace

std::unique_ptr<Layer> make_map_layer(const Context& context, NodeId id) {
  return std::make_unique<MapLayer>(context, id);
}

}  // namespace tercel::cpu
