#include "c_api/handles.hpp"

#include <new>

namespace tercel::c_api {
namespace {

static_assert(TERCEL_UINT2 == static_cast<int>(DType::uint2) && TERCEL_BOOL == static_cast<int>(DType::boolean));
static_assert(TERCEL_CANCELLED == static_cast<int>(ErrorKind::cancelled) + 1 && TERCEL_MAX_RANK == max_rank);

thread_local std::string kept_error;
thread_local const char* last_error = "";

tercel_status recorded(tercel_status status, const char* message) noexcept {
  try {
    last_error = kept_error.assign(message).c_str();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
  }
  return status;
}

tercel_quantization to_c(const Quantization& quantization) {
  return {std::min(quantization.scales.size(), quantization.zero_points.size()), quantization.scales.data(),
          quantization.zero_points.data(), quantization.axis};
}

}  // namespace

tercel_status record_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return recorded(static_cast<tercel_status>(error.kind()) + 1, error.what());
  } catch (const std::bad_alloc&) {
    return recorded(TERCEL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return recorded(TERCEL_INTERNAL_ERROR, error.what());
  } catch (...) {
    return recorded(TERCEL_INTERNAL_ERROR, "an unknown exception was thrown");
  }
}

Dims from_c(const tercel_dims& dims) {
  if (dims.rank < 0 || dims.rank > max_rank)
    invalid_argument("a rank must be from 0 to ", max_rank, ", not ", dims.rank);
  return Dims(std::span(dims.at, dims.rank));
}

TensorDesc from_c(const tercel_desc& desc) {
  const auto scales = required_array(desc.quantization.scales, desc.quantization.count, "scales");
  const auto zeros = required_array(desc.quantization.zero_points, desc.quantization.count, "zero_points");
  return {enumerator(desc.type, DType::uint2, "element type"),
          from_c(desc.shape),
          from_c(desc.strides),
          desc.offset,
          enumerator(desc.layout, Layout::channels_last, "layout"),
          {{scales.begin(), scales.end()}, {zeros.begin(), zeros.end()}, desc.quantization.axis}};
}

tercel_dims to_c(const Dims& dims) {
  tercel_dims result{dims.rank()};
  std::ranges::copy(dims, result.at);
  return result;
}

tercel_desc to_c(const TensorDesc& desc) {
  return {static_cast<tercel_type>(desc.type),     to_c(desc.shape),       to_c(desc.strides), desc.offset,
          static_cast<tercel_layout>(desc.layout), to_c(desc.quantization)};
}

tercel_port to_c(const Port& port) {
  tercel_port result{port.name.c_str(),
                     static_cast<tercel_type>(port.type),
                     port.shape.has_value(),
                     to_c(port.shape.value_or(Dims())),
                     to_c(port.default_shape),
                     {},
                     static_cast<tercel_layout>(port.layout),
                     to_c(port.quantization),
                     port.tensor_index};
  for (size_t axis = 0; axis < max_rank; ++axis) {
    result.size_names[axis] = axis < port.size_names.size() ? port.size_names[axis].c_str() : "";
  }
  return result;
}

List List::of_names(std::vector<std::string> names) {
  List list;
  for (const std::string& name : list.keep(std::move(names))) list.items_.push_back(name.c_str());
  return list;
}

List List::of_ports(std::vector<Port> ports) {
  return of(std::move(ports), [](const Port& port) { return to_c(port); });
}

}  // namespace tercel::c_api

const char* tercel_version() { return TERCEL_VERSION; }
const char* tercel_last_error() { return tercel::c_api::last_error; }
void tercel_release(void* handle) { delete static_cast<tercel::c_api::Handle*>(handle); }
size_t tercel_list_size(const tercel_list* list) { return list ? list->list.items().size() : 0; }

const void* tercel_list_item(const tercel_list* list, size_t index) {
  return index < tercel_list_size(list) ? list->list.items()[index] : nullptr;
}
