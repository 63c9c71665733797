#include "import/halves.hpp"

#include <algorithm>
#include <utility>

#include "import/formulas.hpp"
#include "tensor/element.hpp"

namespace tercel {
namespace {

std::vector<Value> lower_widened(const Lowering& plain, const Inputs& in) {
  const auto is_half = [](Value x) { return x && (x.type() == DType::float16 || x.type() == DType::bfloat16); };
  if (std::ranges::none_of(in.values, is_half)) return plain.lower(in.builder, in.values);
  std::vector<Value> operands(in.values.size());
  std::ranges::transform(in.values, operands.begin(), [](Value x) { return x ? widened(x) : x; });
  std::vector<Value> results = plain.lower(in.builder, operands);
  const Value first =
      *std::ranges::find_if(in.values, [&](Value x) { return is_half(x) || (x && is_float(x.type())); });
  if (!is_half(first)) return results;
  for (Value& result : results) {
    if (result && result.type() == DType::float32) result = cast(result, first.type());
  }
  return results;
}

}  // namespace

Lowering with_widened_inputs(Lowering plain) {
  return [plain = std::move(plain)](const Inputs& in) { return lower_widened(plain, in); };
}

}  // namespace tercel
