// Operators that read an image at coordinates which are data. Pixel i has its centre at i.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/arithmetic.hpp"
#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/onnx/geometry.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"
#include "import/resampling.hpp"

namespace tercel::onnx {
namespace {

// A pixel along one axis for each point, and its share in that point.
struct Tap {
  Value pixel;
  Value weight;
};
using Taps = std::vector<Tap>;

enum class Outside : uint8_t { zeros, edge, reflect, symmetric };

Taps taps_at(Value coordinate, Interpolation kind) {
  if (kind == Interpolation::nearest)
    return {{apply(Op::round, coordinate), coordinate.builder().scalar(1, coordinate.type())}};
  const Value left = apply(Op::floor, coordinate);
  const Value t = coordinate - left;
  if (kind == Interpolation::linear) return {{left, 1.0 - t}, {left + 1.0, t}};
  constexpr double a = -0.75;
  const auto inner = [](Value d) { return ((a + 2) * d - (a + 3)) * d * d + 1.0; };
  const auto outer = [](Value d) { return ((a * d - 5 * a) * d + 8 * a) * d - 4 * a; };
  return {{left - 1.0, outer(t + 1.0)}, {left, inner(t)}, {left + 1.0, inner(1.0 - t)}, {left + 2.0, outer(2.0 - t)}};
}

// The same, with every pixel on an axis of `size`.
Taps inside(Taps taps, int64_t size, Outside outside) {
  const auto last = static_cast<double>(size - 1);
  for (auto& [pixel, weight] : taps) {
    if (outside >= Outside::reflect) {
      const double period = outside == Outside::reflect ? std::max(2 * last, 1.0) : 2 * last + 2;
      const Value phase = pixel - apply(Op::floor, pixel / period) * period;
      pixel = min(phase, (outside == Outside::reflect ? period : period - 1) - phase);
    }
    const Value within = clamp(pixel, 0.0, last);
    if (outside == Outside::zeros) weight = select(equal(within, pixel), weight, 0.0);
    pixel = within;
  }
  return taps;
}

// [points..., channels]: the weighted pixels of x, which has its channels last, joined by `combine`. `entry` is each
// point's int32 place in the batch.
Value sample(Value x, Value entry, const std::vector<Taps>& axes, Op combine = Op::add) {
  if (x.count() > INT32_MAX) unsupported("the image ", x.shape(), " is too large to sample");
  const Value pixels = flatten(x, -1);
  const DType exact = pixels.size(0) <= 1 << 24 ? DType::float32 : DType::int32;
  Taps corners{{cast(entry, exact), {}}};
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    Taps finer;
    for (const Tap& corner : corners) {
      const Value first = corner.pixel * static_cast<double>(x.size(static_cast<int64_t>(axis) + 1));
      for (const Tap& tap : axes[axis])
        finer.push_back({first + cast(tap.pixel, exact), corner.weight ? corner.weight * tap.weight : tap.weight});
    }
    corners = std::move(finer);
  }
  std::vector<Value> terms;
  for (const auto& [pixel, weight] : corners)
    terms.push_back(gather(pixels, cast(pixel, DType::int64), 0) * unsqueeze(weight, {-1}));
  return accumulate(combine, terms);
}

Value each_entry(Builder& builder, int64_t count, int rank) {
  return extend_rank(counting(builder, count, DType::int32), rank);
}

Lowering grid_sample(Node& node) {
  using enum Interpolation;
  const auto kind = node.choice<Interpolation>(
      "mode", {{"linear", linear}, {"bilinear", linear}, {"nearest", nearest}, {"cubic", cubic}, {"bicubic", cubic}});
  const bool aligns = node.flag("align_corners");
  const auto outside =
      node.choice<Outside>("padding_mode", {{"zeros", Outside::zeros},
                                            {"border", Outside::edge},
                                            {"reflection", aligns ? Outside::reflect : Outside::symmetric}});
  return [=](const Inputs& in) {
    const Value x = in[0];
    const Value grid = cast(in[1], x.type());
    const Dims sizes = spatial_sizes(x);
    if (grid.rank() != x.rank() || grid.size(-1) != sizes.rank() || grid.size(0) != x.size(0)) {
      invalid_model("the grid ", grid.shape(), " does not fit ", x.shape());
    }
    std::vector<Taps> axes;
    for (const int64_t size : sizes) {
      const Value from_edge = squeeze(slice(grid, -1, sizes.rank() - 1 - std::ssize(axes), 1), {-1}) + 1.0;
      const auto length = static_cast<double>(size);
      const Value coordinate = aligns ? from_edge * 0.5 * (length - 1) : (from_edge * length - 1.0) * 0.5;
      axes.push_back(inside(taps_at(coordinate, kind), size, outside));
    }
    return channels_first(sample(channels_last(x), each_entry(in.builder, x.size(0), x.rank() - 1), axes));
  };
}

Lowering affine_grid(Node& node) {
  return [aligns = node.flag("align_corners")](const Inputs& in) {
    const Value theta = in[0];
    const int64_t count = theta.size(1);
    if (theta.rank() != 3 || (count != 2 && count != 3) || theta.size(2) != count + 1)
      invalid_model(theta.shape(), " is no batch of affine maps");
    const std::vector<int64_t> sizes = read_integers(in[1], count + 2);
    const auto column = [&](int64_t index) {
      return unsqueeze(squeeze(slice(theta, 2, index, 1), {2}), axes_between(1, 1 + static_cast<int>(count)));
    };
    Value grid = column(count);
    for (int i = 0; i < count; ++i) {
      const auto size = static_cast<double>(sizes[count + 1 - i]);
      const Value steps = counting(in.builder, sizes[count + 1 - i], theta.type()) * 2.0;
      const Value coordinates = aligns ? steps / std::max(size - 1, 1.0) - 1.0 : (steps + 1.0) / size - 1.0;
      grid = grid + extend_rank(coordinates, i + 2) * column(i);
    }
    return grid;
  };
}

Lowering deformable_convolution(Node& node) {
  const int64_t parts = window_number("offset_group", node.integer("offset_group", 1));
  return [parts, geometry = Geometry(node), groups = read_groups(node)](const Inputs& in) {
    const Value x = in[0];
    const std::vector<WindowAxis> window = geometry.window(x, in[1]);
    const int rank = spatial_sizes(x).rank();
    const int64_t taps = spatial_sizes(in[1]).count();
    const int64_t places = spatial_sizes(in[2]).count();
    // The channels that share their offsets are an entry of their own.
    Dims shape = x.shape();
    shape[0] = checked_multiply(shape[0], parts);
    shape[1] /= parts;
    const Value offsets = reshape(in[2], {shape[0], taps, rank, places});
    std::vector<Taps> axes;
    for (int i = 0; i < rank; ++i) {
      const auto along = [&](const Dims& sizes, int64_t step) {
        const Value steps = counting(in.builder, sizes[i], x.type()) * static_cast<double>(step);
        return reshape(broadcast(extend_rank(steps, rank - i), sizes), {sizes.count()});
      };
      const Value plain = unsqueeze(along(spatial_sizes(in[1]), window[i].dilation), {1}) +
                          along(spatial_sizes(in[2]), window[i].stride) - static_cast<double>(window[i].before);
      axes.push_back(inside(taps_at(plain + squeeze(slice(offsets, 2, i, 1), {2}), Interpolation::linear),
                            x.size(2 + i), Outside::zeros));
    }
    Value samples = sample(channels_last(reshape(x, shape)), each_entry(in.builder, shape[0], 3), axes);
    if (in[4]) samples = samples * reshape(in[4], {shape[0], taps, places, 1});
    const Value columns = transpose(reshape(samples, {x.size(0), parts, taps, places, shape[1]}), {0, 3, 1, 4, 2});
    const Value y = convolve(reshape(columns, {x.size(0), places, x.size(1) * taps}), unsqueeze(flatten(in[1], 1), {1}),
                             in[3], std::array{WindowAxis{}}, groups);
    Dims result = in[2].shape();
    result[1] = y.size(-1);
    return reshape(channels_first(y), result);
  };
}

class RegionAligner {
 public:
  explicit RegionAligner(Node& node)
      : takes_maximum_(node.choice<bool>("mode", {{"avg", false}, {"max", true}})),
        is_shifted_(node.opset() >= 16 && node.choice<bool>("coordinate_transformation_mode",
                                                            {{"half_pixel", true}, {"output_half_pixel", false}})),
        bins_{window_number("output_height", node.integer("output_height", 1)),
              window_number("output_width", node.integer("output_width", 1))},
        ratio_(node.integer("sampling_ratio", 0)),
        scale_(node.real("spatial_scale", 1)) {}

  // Points are [regions, rows, columns] here.
  Value operator()(const Inputs& in) const {
    const Value x = in[0];
    if (x.rank() != 4 || in[1].shape() != Dims{in[2].count(), 4})
      invalid_model("the regions ", in[1].shape(), " do not fit ", x.shape(), " and ", in[2].shape());
    // Looking the entries up checks them.
    const Value entry = gather(each_entry(in.builder, x.size(0), 3), flat(in[2]), 0);
    const std::array axes{axis_of(in[1], 0), axis_of(in[1], 1)};
    if (axes[0].most * axes[1].most > most_samples) unsupported("a bin takes more than ", most_samples, " samples");
    const Op combine = takes_maximum_ ? Op::max : Op::add;
    std::vector<Taps> all_columns(axes[1].most);
    for (int64_t i = 0; i < axes[1].most; ++i) all_columns[i] = taps_of(axes[1], i, x.size(3));
    const Value pixels = channels_last(x);
    Value result;
    for (int64_t row = 0; row < axes[0].most; ++row) {
      const Taps rows = taps_of(axes[0], row, x.size(2));
      for (const Taps& columns : all_columns) {
        const Value term = sample(pixels, entry, {rows, columns}, combine);
        result = result ? apply(combine, result, term) : term;
      }
    }
    return channels_first(takes_maximum_ ? result
                                         : result / unsqueeze(max(axes[0].samples * axes[1].samples, 1.0), {-1}));
  }

 private:
  static constexpr int64_t most_samples = 1024;

  struct Axis {
    Value starts;
    Value bin_size;
    // In each bin of a region, and the most in any.
    Value samples;
    int64_t most;
  };

  // Without a sampling ratio, the plan ends here.
  Axis axis_of(Value regions, int axis) const {
    Builder& builder = regions.builder();
    const auto edge = [&](int64_t index) {
      return unsqueeze(slice(regions, 1, index, 1), {2}) * scale_ - (is_shifted_ ? 0.5 : 0.0);
    };
    const Value start = edge(1 - axis);
    const Value size = edge(3 - axis) - start;
    const Value bin_size = (is_shifted_ ? size : max(size, 1.0)) / static_cast<double>(bins_[axis]);
    const Value samples =
        ratio_ > 0 ? builder.scalar(static_cast<double>(ratio_), size.type()) : max(apply(Op::ceil, bin_size), 0.0);
    const int64_t most =
        read_integer(cast(reduce(samples, Reduction::max, axes_between(0, samples.rank())), DType::int64));
    return {start + extend_rank(counting(builder, bins_[axis], size.type()), 2 - axis) * bin_size, bin_size, samples,
            std::clamp<int64_t>(most, 1, most_samples + 1)};
  }

  // A region that has fewer samples repeats its last for a maximum, and otherwise gives it no weight.
  Taps taps_of(const Axis& axis, int64_t index, int64_t size) const {
    const auto number = static_cast<double>(index);
    const auto length = static_cast<double>(size);
    const Value at = axis.starts + (min(axis.samples - 1.0, number) + 0.5) * axis.bin_size / max(axis.samples, 1.0);
    const Value counts =
        min(less(takes_maximum_ ? 0.0 : number, axis.samples), min(less_equal(-1.0, at), less_equal(at, length)));
    Taps taps = inside(taps_at(clamp(at, 0.0, length - 1), Interpolation::linear), size, Outside::edge);
    for (Tap& tap : taps) tap.weight = select(counts, tap.weight, 0.0);
    return taps;
  }

  bool takes_maximum_;
  bool is_shifted_;
  std::array<int64_t, 2> bins_;
  int64_t ratio_;
  float scale_;
};

}  // namespace

Operators sampling_operators() {
  const Operators all{
      {"AffineGrid", 2, 2, affine_grid},
      {"DeformConv", 3, 5, deformable_convolution},
      {"GridSample", 2, 2, grid_sample},
      {"RoiAlign", 3, 3, [](Node& node) { return RegionAligner(node); }},
      {"com.microsoft.GridSample", 2, 2, grid_sample},
  };
  return each(in_float32, all);
}

}  // namespace tercel::onnx
