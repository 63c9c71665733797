#include "import/padding.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"

namespace tercel {

int64_t window_number(std::string_view name, int64_t number) {
  if (number < 1 || number > INT32_MAX) invalid_model(name, " ", number, " is not in 1..", INT32_MAX);
  return number;
}

void share_padding(WindowAxis& axis, int64_t total, bool odd_one_first) {
  total = std::max<int64_t>(total, 0);
  axis.before = odd_one_first ? total - total / 2 : total / 2;
  axis.after = total - axis.before;
}

void pad_same(WindowAxis& axis, int64_t input, bool odd_one_first) {
  share_padding(axis, covered_length(axis, ceil_div(input, axis.stride)) - input, odd_one_first);
}

int64_t covered_length(const WindowAxis& axis, int64_t count) {
  return checked_add(checked_multiply(count - 1, axis.stride), axis.reach());
}

void crop_to(WindowAxis& axis, int64_t input, int64_t output) {
  if (output < 0) invalid_model("the output size ", output, " is negative");
  axis.after = checked_add(covered_length(axis, input) - axis.before, -output);
}

}  // namespace tercel
