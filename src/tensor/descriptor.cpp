#include "tensor/descriptor.hpp"

#include "base/arithmetic.hpp"

namespace tercel {

Strided element_layout(const TensorDesc& desc) {
  const int64_t element = size_of(desc.type);
  const auto in_elements = [&](int64_t bytes) {
    if (bytes % element != 0) {
      invalid_argument("the strides ", desc.strides, " and the offset ", desc.offset, " must be multiples of ", element,
                       " bytes for ", desc.type);
    }
    return bytes / element;
  };
  Strided layout = Strided::dense(desc.shape);
  layout.offset = in_elements(desc.offset);
  if (desc.strides.rank() == 0) return layout;
  if (desc.strides.rank() != desc.shape.rank()) {
    invalid_argument("the strides ", desc.strides, " do not fit the shape ", desc.shape);
  }
  for (int axis = 0; axis < layout.rank(); ++axis) layout.strides[axis] = in_elements(desc.strides[axis]);
  return layout;
}

ByteRange byte_range(const TensorDesc& desc) {
  const Strided layout = element_layout(desc);
  if (desc.shape.count() == 0) return {};
  int64_t first = layout.offset;
  int64_t last = first;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    int64_t& end = layout.strides[axis] < 0 ? first : last;
    end = checked_add(end, checked_multiply(layout.strides[axis], layout.shape[axis] - 1));
  }
  if (first < 0) {
    invalid_argument("the strides ", desc.strides, " and the offset ", desc.offset, " reach before the storage");
  }
  const int64_t end = checked_multiply(checked_add(last, 1), size_of(desc.type));
  return {first * size_of(desc.type), end};
}

TensorDesc completed(TensorDesc desc) {
  byte_range(desc);
  desc.strides = element_layout(desc).strides;
  for (int64_t& stride : desc.strides) stride *= size_of(desc.type);
  return desc;
}

int64_t TensorDesc::byte_offset(const Dims& coordinates) const {
  const auto inside = [](int64_t coordinate, int64_t size) { return coordinate >= 0 && coordinate < size; };
  if (!std::equal(coordinates.begin(), coordinates.end(), shape.begin(), shape.end(), inside)) {
    invalid_argument("the coordinates ", coordinates, " are out of range for the shape ", shape);
  }
  return element_layout(*this).position(coordinates) * size_of(type);
}

int64_t TensorDesc::storage_bytes() const { return byte_range(*this).end; }

bool TensorDesc::is_dense() const { return element_layout(*this).is_dense(); }

}  // namespace tercel
