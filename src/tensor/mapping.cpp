#include <utility>

#include "base/error.hpp"
#include "tensor/buffer.hpp"
#include "tercel/tensor.hpp"

namespace tercel {

Mapping::Mapping(Tensor tensor, Access access) : tensor_(std::move(tensor)), access_(access) {
  tensor_.buffer().data();
  tensor_.buffer_->begin_mapping();
}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  Mapping taken(std::move(other));
  std::swap(tensor_, taken.tensor_);
  access_ = taken.access_;
  return *this;
}

Mapping::~Mapping() {
  if (tensor_) tensor_.buffer_->end_mapping();
}

void Mapping::unmap() {
  origin();
  const Mapping ended(std::move(*this));
}

void* Mapping::origin() const {
  if (!tensor_) invalid_argument("the tensor has been unmapped already");
  return tensor_.buffer_->data() + tensor_.desc().offset;
}

void* Mapping::element(const Dims& coordinates, int64_t bytes) const {
  origin();
  if (bytes != size_of(tensor_.type())) invalid_argument("an element of ", tensor_.type(), " is not ", bytes, " bytes");
  return tensor_.buffer_->data() + tensor_.desc().byte_offset(coordinates);
}

}  // namespace tercel
