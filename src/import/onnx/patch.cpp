// Operators that put the contents of windows back into an image.
#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/onnx/geometry.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

Lowering columns_to_image(Node& node) {
  return [geometry = Geometry(node)](const Inputs& in) {
    Dims shape = read_dims(in[1]);
    const int64_t pixels = shape.count();
    const std::vector<WindowAxis> window = geometry.stated_window(Dims(read_integers(in[2], shape.rank())));
    // What lies in the padding goes to one pixel more.
    const Value places = patches(positions_in(in.builder, shape), window, static_cast<double>(pixels));
    const int64_t taps = places.size(-1);
    if (in[0].rank() != 3 || in[0].size(1) % taps != 0 || in[0].size(2) != places.count() / taps) {
      invalid_model("the columns ", in[0].shape(), " do not fit ", places.count() / taps, " blocks of ", taps,
                    " elements");
    }
    shape.insert(0, in[0].size(1) / taps);
    shape.insert(0, in[0].size(0));
    const int64_t planes = shape[0] * shape[1];
    const Value sums = scatter(zeros(in.builder, {pixels + 1, planes}, in[0].type()),
                               reshape(move_axis(places, -1, 0), {places.count()}),
                               move_axis(reshape(in[0], {planes, places.count()}), 0, 1), Op::add);
    return reshape(move_axis(slice(sums, 0, 0, pixels), 1, 0), shape);
  };
}

Lowering max_unpool(Node& node) {
  return [geometry = Geometry::with_kernel(node)](const Inputs& in) {
    const Value x = in[0];
    Dims shape = x.shape();
    int i = 2;
    for (const WindowAxis& axis : geometry.stated_window(x, {})) {
      shape[i] = covered_length(axis, shape[i]) - axis.before - axis.after;
      ++i;
    }
    if (in[2]) shape = Dims(read_integers(in[2], x.rank()));
    return reshape(scatter(zeros(in.builder, {shape.count()}, x.type()), reshape(in[1], {x.count()}), flat(x)), shape);
  };
}

}  // namespace

Operators patch_operators() {
  return {
      in_float32<Node>({"Col2Im", 3, 3, columns_to_image}),
      {"MaxUnpool", 2, 3, max_unpool},
  };
}

}  // namespace tercel::onnx
