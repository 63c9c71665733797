#include "import/host.hpp"

#include <cstring>
#include <memory>
#include <utility>

#include "base/arithmetic.hpp"

namespace tercel {
namespace {

Value call(Builder& builder, std::span<const Value> inputs, const ArrayType& output, Custom::Function function) {
  return builder.add(Custom{std::make_shared<Custom::Function>(std::move(function))}, output.type, output.shape,
                     inputs);
}

int64_t bytes_of(const ArrayType& array) { return checked_multiply(array.shape.count(), size_of(array.type)); }

}  // namespace

std::vector<Value> on_host(Builder& builder, std::span<const Value> inputs, const std::vector<ArrayType>& outputs,
                           HostFunction function) {
  if (outputs.size() == 1) {
    return {call(
        builder, inputs, outputs[0],
        [function = std::move(function)](std::span<const Array> in, const Array& out) { function(in, {&out, 1}); })};
  }
  // A node has one result, so the outputs lie in its words one after another, and are then copied out.
  std::vector<int64_t> starts{0};
  for (const ArrayType& output : outputs) starts.push_back(checked_add(starts.back(), ceil_div(bytes_of(output), 8)));
  const Value all =
      call(builder, inputs, {DType::int64, {starts.back()}},
           [outputs, starts, function = std::move(function)](std::span<const Array> in, const Array& out) {
             std::vector<Array> arrays(outputs.size());
             for (size_t i = 0; i < arrays.size(); ++i) {
               arrays[i] = {outputs[i].type, Strided::dense(outputs[i].shape),
                            reinterpret_cast<std::byte*>(out.origin<int64_t>() + starts[i])};
             }
             function(in, arrays);
           });
  std::vector<Value> results(outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] =
        call(builder, {&all, 1}, outputs[i],
             [start = starts[i], bytes = bytes_of(outputs[i])](std::span<const Array> in, const Array& out) {
               std::memcpy(out.data + out.layout.offset * size_of(out.type), in[0].origin<int64_t>() + start, bytes);
             });
  }
  return results;
}

}  // namespace tercel
