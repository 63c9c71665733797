#include "c_api/tflite/runner.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <span>

namespace tercel::tflite_api {
namespace {

int32_t type_number(const tercel_port& port) {
  // In the order of Tercel's types.
  constexpr int32_t numbers[] = {1, 10, 11, 9, 3, 7, 17, 2, 16, 4, 13, 6, 19};
  if (port.type < std::ssize(numbers)) return numbers[port.type];
  throw Failure(std::string("\"") + port.name + "\" is " + tercel_type_name(port.type) +
                ", which TFLite's C API lacks");
}

template <class T, class Convert>
std::vector<int32_t> array_of(const T* values, size_t count, const Convert& convert) {
  std::vector<int32_t> array{static_cast<int32_t>(count)};
  for (const T value : std::span(values, count)) array.push_back(convert(value));
  return array;
}

int32_t narrowed(int64_t number) {
  if (number > std::numeric_limits<int32_t>::max())
    throw Failure("a size of " + std::to_string(number) + " is too large");
  return static_cast<int32_t>(number);
}

}  // namespace

void check(tercel_status status) {
  if (status != TERCEL_OK)
    throw Failure(tercel_last_error(), status == TERCEL_CANCELLED ? Status::cancelled : Status::error);
}

PortTensor::PortTensor(const tercel_port& port)
    : TensorFields{.type = type_number(port)},
      desc_{.type = port.type, .shape = {-1}},
      name_(port.name),
      signature_(array_of(port.shape.at, port.shape.rank, narrowed)),
      scales_(array_of(port.quantization.scales, port.quantization.count,
                       [](float scale) { return std::bit_cast<int32_t>(scale); })),
      zero_points_(array_of(port.quantization.zero_points, port.quantization.count, narrowed)),
      affine_{scales_.data(), zero_points_.data(), port.quantization.axis} {
  name = name_.c_str();
  dims = dims_;
  dims_signature = signature_.data();
  if (port.quantization.count > 0) quantization = {1, &affine_};
  if (port.quantization.count == 1) params = {port.quantization.scales[0], zero_points_[1]};
  reshape(port.default_shape);
}

bool PortTensor::reshape(const tercel_dims& shape) {
  if (shape.rank == desc_.shape.rank && std::equal(shape.at, shape.at + shape.rank, desc_.shape.at)) return false;
  const std::vector<int32_t> sizes = array_of(shape.at, shape.rank, narrowed);
  const tercel_desc desc{.type = desc_.type, .shape = shape};
  elements_ = make<tercel_tensor>(tercel_tensor_create_deferred, nullptr, &desc, nullptr);
  desc_ = desc;
  std::ranges::copy(sizes, dims_);
  data = nullptr;
  bytes = tercel_type_size(desc.type);
  for (const int64_t size : std::span(shape.at, shape.rank)) bytes *= size;
  return true;
}

const tercel_tensor* PortTensor::allocated() {
  if (!data) {
    check(tercel_tensor_allocate(elements_.get()));
    check(tercel_tensor_native_handle(elements_.get(), &data));
    std::fill_n(static_cast<char*>(data), bytes, 0);
  }
  return elements_.get();
}

Runner::Runner(const tercel_model* declared, Owned<tercel_session> session) : session_(std::move(session)) {
  for (size_t i = 0; i < tercel_model_input_count(declared); ++i)
    inputs_.emplace_back(*tercel_model_input(declared, i));
  for (size_t i = 0; i < tercel_model_output_count(declared); ++i)
    outputs_.emplace_back(*tercel_model_output(declared, i));
}

void Runner::resize(PortTensor* input, const int32_t* sizes, int32_t rank) {
  if (!input) throw Failure("the model has no such input");
  if (rank < 0 || rank > TERCEL_MAX_RANK || (rank > 0 && !sizes)) throw Failure("a shape must have 0 to 8 sizes");
  tercel_dims shape{rank};
  std::copy_n(sizes, rank, shape.at);
  if (input->reshape(shape)) is_allocated_ = false;
}

void Runner::allocate() {
  if (is_allocated_) return;
  for (size_t i = 0; i < inputs_.size(); ++i) check(tercel_session_bind_input(session(), i, inputs_[i].allocated()));
  const auto shapes = make<tercel_list>(tercel_session_prepare, session());
  outputs_are_bound_ = tercel_list_size(shapes.get()) > 0;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_are_bound_) outputs_[i].reshape(*static_cast<const tercel_dims*>(tercel_list_item(shapes.get(), i)));
    const tercel_tensor* elements = outputs_[i].allocated();
    check(tercel_session_bind_output(session(), i, outputs_are_bound_ ? elements : nullptr));
  }
  is_allocated_ = true;
}

void Runner::invoke() {
  if (!is_allocated_) throw Failure("allocate the tensors first, and after each resize");
  is_cancelled_.store(false, std::memory_order_relaxed);
  const tercel_stop stop{.should_stop = [](void* self) { return static_cast<Runner*>(self)->is_cancelled_.load(); },
                         .context = this};
  check(tercel_session_run_until(session(), &stop));
  for (size_t i = 0; !outputs_are_bound_ && i < outputs_.size(); ++i) {
    const tercel_tensor* result = nullptr;
    tercel_desc desc;
    check(tercel_session_output(session(), i, &result));
    check(tercel_tensor_desc(result, &desc));
    outputs_[i].reshape(desc.shape);
    check(tercel_tensor_copy(result, outputs_[i].allocated()));
  }
}

}  // namespace tercel::tflite_api
