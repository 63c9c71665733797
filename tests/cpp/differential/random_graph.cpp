#include "differential/random_graph.hpp"

#include <map>

#include "differential/quantized_moves.hpp"

namespace tercel::test {
namespace {

struct Family {
  Slot (*start)(Drawing& d);
  // The more often one is listed, the likelier it is.
  std::vector<Move> moves;
  int most_moves = 0;
  // Bounds the reference's time.
  int64_t most_elements = 0;
  bool is_quantized = false;
};

Slot input(Drawing& d, const Dims& shape) {
  return d.starts_quantized ? quantized_input(d, shape) : d.sketch.input(shape);
}

// `shape` has its channels last.
Slot image(Drawing& d, const Dims& shape) {
  Dims stored = shape;
  if (d.channels_first) {
    stored.erase(shape.rank() - 1);
    stored.insert(1, shape.back());
  }
  return input(d, stored);
}

Slot image(Drawing& d, int64_t least_side, int64_t most_side, int64_t channels) {
  Random& r = d.random;
  return image(d,
               {r.pick({1, 1, 1, 2, 3}), r.between(least_side, most_side), r.between(least_side, most_side), channels});
}

Slot small_image(Drawing& d) { return image(d, 1, 20, d.any_channels()); }
Slot deep_image(Drawing& d) { return image(d, 3, 30, d.random.pick({16, 24, 32, 42, 64, 67, 128})); }
Slot large_image(Drawing& d) { return image(d, 24, 100, d.random.pick({1, 3, 8, 16, 24})); }
Slot tiny_deep_image(Drawing& d) { return image(d, 1, 8, d.random.pick({96, 130, 160, 256})); }
Slot signal(Drawing& d) { return image(d, {d.random.between(1, 2), d.random.between(1, 200), d.any_channels()}); }

Slot long_signal(Drawing& d) {
  return image(d, {d.random.pick({1, 1, 2}), d.random.between(1, 500), d.random.pick({16, 24, 32, 42, 64, 96})});
}

// [batch, rows, heads, depth]
Slot queries(Drawing& d) {
  Random& r = d.random;
  if (r.one_in(16)) return input(d, {1, r.between(512, 550), 1, r.pick({32, 33, 36})});
  const int64_t rows = r.pick<int64_t>({1, r.between(1, 20), r.between(1, 70), r.between(1, 300)});
  return input(d, {r.pick({1, 1, 2, 3}), rows, r.pick({1, 2, 3, 4, 6, 9}), r.pick({1, 5, 8, 16, 24, 32, 64, 80})});
}

// [steps, batch, features]
Slot sequence(Drawing& d) {
  return input(d, {d.random.pick({1, 1, 2, 5, 28}), d.random.pick({1, 1, 2, 3, 9}), d.any_channels()});
}

Slot few_rows(Drawing& d) { return input(d, {d.random.pick({1, 1, 1, 2, 5}), d.random.pick({3, 64, 257, 576, 1100})}); }

Dims small_shape(Drawing& d) {
  Dims shape = d.random.dims(d.random.below(5), 1, 6);
  shape.insert(d.random.below(shape.rank() + 1), d.any_channels());
  return shape;
}

Slot small_array(Drawing& d) { return d.sketch.input(small_shape(d)); }

Slot coarse_array(Drawing& d) {
  const Dims shape = small_shape(d);
  return d.sketch.input(coarse_tensor(d.random, shape, any_type(d.random)));
}

// Positive, since a sum that never cancels is the one that loses digits.
Slot long_array(Drawing& d) {
  Dims shape = d.random.dims(d.random.below(3), 1, 4);
  shape.insert(d.random.below(shape.rank() + 1), d.random.between(1000, 300'000 / shape.count()));
  return d.sketch.input(random_tensor(d.random, shape, 0, 1));
}

Slot matrices(Drawing& d) {
  Dims shape = d.random.dims(d.random.below(3), 1, 3);
  shape.push_back(d.random.pick({1, 1, 2, 7, 33, 100}));
  shape.push_back(d.random.pick({1, 3, 16, 50, 257, 1100}));
  return input(d, shape);
}

Slot split_activations(Drawing& d, Slot x) { return split_and_join(d, x, activation); }
Slot split_tables(Drawing& d, Slot x) { return split_and_join(d, x, table); }
Slot split_exactly(Drawing& d, Slot x) { return split_and_join(d, x, exact_unary); }

const std::map<std::string, Family>& families() {
  static const std::vector<Move> layers = {
      pointwise,       pointwise,     convolution,   convolution,   convolution_3x3,        depthwise,
      depthwise,       pooling,       pooling,       resizing,      transposed_convolution, inverted_residual,
      residual_block,  branches,      activation,    activation,    squeeze_and_excite,     batch_norm,
      arithmetic,      arithmetic,    formula,       padding,       split_activations,      slicing,
      channel_shuffle, concatenation, reduction,     softmax_along, empty_detour,           data_dependent_pick,
      transposition,   normalisation, spelt_out_norm};
  static const std::vector<Move> quantized_layers = {pointwise,
                                                     pointwise,
                                                     convolution,
                                                     convolution,
                                                     convolution_3x3,
                                                     depthwise,
                                                     depthwise,
                                                     pooling,
                                                     pooling,
                                                     resizing,
                                                     transposed_convolution,
                                                     inverted_residual,
                                                     residual_block,
                                                     branches,
                                                     squeeze_and_excite,
                                                     table,
                                                     requantization,
                                                     quantized_arithmetic,
                                                     quantized_arithmetic,
                                                     quantized_reduction,
                                                     quantized_softmax,
                                                     quantized_extreme_index,
                                                     dequantization,
                                                     padding,
                                                     split_tables,
                                                     slicing,
                                                     channel_shuffle,
                                                     transposition};
  static const std::map<std::string, Family> all = {
      {"quantized_layer", {small_image, quantized_layers, 1, 30'000, true}},
      {"quantized_images", {small_image, quantized_layers, 6, 20'000, true}},
      {"quantized_signals", {signal, quantized_layers, 4, 20'000, true}},
      {"quantized_large_images", {large_image, quantized_layers, 3, 100'000, true}},
      {"quantized_chains",
       {large_image,
        {inverted_residual, inverted_residual, convolution, depthwise, pointwise, pooling, wide_convolution},
        3,
        80'000,
        true}},
      {"quantized_deep_chains",
       {tiny_deep_image, {inverted_residual, pointwise, convolution_3x3, squeeze_and_excite}, 2, 10'000, true}},
      {"quantized_winograd", {deep_image, {convolution_3x3}, 1, 20'000, true}},
      {"quantized_matrices",
       {matrices,
        {quantized_matrix_product, quantized_matrix_product, table, quantized_softmax, quantized_arithmetic,
         transposition},
        3,
        50'000,
        true}},
      {"layer", {small_image, layers, 1, 30'000}},
      {"images", {small_image, layers, 8, 20'000}},
      {"signals", {signal, layers, 6, 20'000}},
      {"large_images", {large_image, layers, 3, 100'000}},
      {"winograd",
       {deep_image,
        {convolution_3x3, convolution_3x3, tall_convolution, residual_block, branches, pooling},
        2,
        40'000}},
      {"chains",
       {large_image, {inverted_residual, inverted_residual, widening_block, depthwise, pointwise, pooling}, 3, 80'000}},
      {"decoders",
       {small_image, {decoder_block, decoder_block, transposed_convolution, wide_convolution, depthwise}, 3, 10'000}},
      {"deep_chains", {tiny_deep_image, {inverted_residual, pointwise, squeeze_and_excite}, 2, 10'000}},
      {"arrays",
       {small_array,
        {activation,
         formula,
         formula,
         arithmetic,
         arithmetic,
         long_formula,
         reshaping,
         transposition,
         slicing,
         broadcasting,
         padding,
         gathering,
         concatenation,
         split_activations,
         reduction,
         normalisation,
         softmax_along,
         matrix_product,
         empty_detour,
         data_dependent_pick,
         running_mean,
         added_noise,
         normalize_primitive,
         spelt_out_norm,
         spelt_out_rotation},
        10,
        20'000}},
      {"matrices",
       {matrices,
        {matrix_product, matrix_product, activation, softmax_along, transposition, normalisation, one_hot_product},
        4,
        50'000}},
      {"long_axes", {long_array, {reduction, reduction, normalisation, softmax_along, matrix_product}, 1, 300'000}},
      {"dilated_signals", {long_signal, {dilated_convolution}, 2, 20'000}},
      {"attention",
       {queries,
        {attention_primitive, attention_primitive, attention_primitive, last_layer, normalize_primitive, transposition},
        2,
        20'000}},
      {"spelt_out_attention",
       {queries, {spelt_out_attention, spelt_out_attention, spelt_out_rotation, spelt_out_norm}, 3, 10'000}},
      {"norms",
       {matrices, {normalize_primitive, spelt_out_norm, spelt_out_norm, matrix_product, transposition}, 3, 20'000}},
      {"recurrent", {sequence, {recurrence, recurrence, recurrence, activation}, 2, 10'000}},
      {"short_weights", {few_rows, {product_with_short_weights, product_with_short_weights, activation}, 2, 10'000}},
      {"exact",
       {coarse_array,
        {conversion, conversion, exact_unary, exact_binary, exact_binary, selection, exact_reduction, extreme_index,
         reshaping, transposition, slicing, broadcasting, padding, gathering, concatenation, split_exactly, scattering,
         data_dependent_pick},
        8,
        5'000}},
  };
  return all;
}

}  // namespace

std::vector<std::string> graph_families() {
  std::vector<std::string> names;
  for (const auto& [name, family] : families()) names.push_back(name);
  return names;
}

void draw_graph(const std::string& family, Sketch& sketch, std::span<const uint32_t> move_seeds) {
  const auto& [start, moves, most_moves, most_elements, is_quantized] = families().at(family);
  Drawing d{sketch, sketch.random(), sketch.random().one_in(2), is_quantized};
  Slot x = start(d);
  const int64_t count = move_seeds.empty() ? d.random.between(1, most_moves) : std::ssize(move_seeds);
  for (int64_t move = 0; move < std::min<int64_t>(count, most_moves); ++move) {
    if (!move_seeds.empty()) d.random = Random(move_seeds[move]);
    d.earlier.push_back(x);
    // Leaving a value behind as an output makes the graph fork.
    if (d.earlier.size() > 1 && d.random.one_in(8)) {
      sketch.output(x);
      x = d.random.pick(d.earlier);
    }
    x = cropped_to(d, x, most_elements);
    x = d.random.pick(moves)(d, x);
  }
  sketch.output(x);
  while (d.random.one_in(4)) sketch.output(d.random.one_in(4) ? x : d.random.pick(d.earlier));
}

}  // namespace tercel::test
