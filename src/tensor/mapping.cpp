#include <utility>

#include "base/error.hpp"
#include "tensor/buffer.hpp"
#include "tercel/tensor.hpp"

namespace tercel {

Mapping::Mapping(Tensor tensor, Access access)
    : tensor_(std::move(tensor)), access_(access), view_(tensor_.buffer().host_view(access)) {
  tensor_.buffer_->begin_mapping();
}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  Mapping taken(std::move(other));
  std::swap(tensor_, taken.tensor_);
  view_.swap(taken.view_);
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

std::byte* Mapping::start() const {
  if (!tensor_) invalid_argument("the tensor has been unmapped already");
  return view_ ? view_->wait() : tensor_.buffer_->data();
}

void* Mapping::origin() const { return start() + tensor_.desc().offset; }

void* Mapping::element(const Dims& coordinates, int64_t bytes) const {
  std::byte* first = start();
  if (bytes != size_of(tensor_.type())) invalid_argument("an element of ", tensor_.type(), " is not ", bytes, " bytes");
  return first + tensor_.desc().byte_offset(coordinates);
}

Mapping PendingMapping::wait() {
  mapping_.start();
  return std::move(mapping_);
}

}  // namespace tercel
