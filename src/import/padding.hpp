// The rules by which formats derive a window's padding from the sizes of images.
#pragma once

#include <cstdint>
#include <string_view>

#include "graph/primitives.hpp"

namespace tercel {

// `number`, which must be a sane size, stride or dilation. `name` is for the error.
int64_t window_number(std::string_view name, int64_t number);

// Shares `total` between `before` and `after`. An odd one goes last, unless `odd_one_first`; a negative total is none.
void share_padding(WindowAxis& axis, int64_t total, bool odd_one_first);
// "Same" padding: the least that gives ceil(input / stride) outputs.
void pad_same(WindowAxis& axis, int64_t input, bool odd_one_first = false);

// What `count` windows cover: the length of a transposed convolution of `count` inputs, before cropping.
int64_t covered_length(const WindowAxis& axis, int64_t count);
// Sets `after` so that a transposed convolution of `input` elements, cropped by `before`, gives `output`.
void crop_to(WindowAxis& axis, int64_t input, int64_t output);

}  // namespace tercel
