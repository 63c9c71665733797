#include "backends/cpu/factored_product.hpp"

#include <algorithm>
#include <array>

namespace tercel::cpu {

FactoredProduct::FactoredProduct(const Kernels& kernels, int64_t depth, int64_t channels)
    : kernels_(kernels),
      panels_(make_panels(kernels, channels, 1, TermForm::factored(), 0)),
      terms_(std::array{0}, depth, panels_),
      starts_{terms_.staged_stride()} {
  for (const Panel& panel : panels_) starts_.push_back(starts_.back() + terms_.packed_count(panel));
}

void FactoredProduct::pack(const Matrix& right, float* packed) const {
  std::fill_n(packed, packed_floats(), 0.0F);
  std::array<FactoredPanel, most_channels / 32> all{};
  for (size_t index = 0; index < panels_.size(); ++index) {
    const Panel& panel = panels_[index];
    all.at(index) = {packed + starts_[index], panel.width};
    const Matrix own{right.data + panel.channels.begin * right.column_stride, right.row_stride, right.column_stride};
    terms_.pack(kernels_, panel, own, 0, terms_.count(), all[index].data);
  }
  const std::vector<int32_t>& offsets = terms_.offsets(panels_[0]);
  kernels_.factored->balance(all.data(), std::ssize(panels_), offsets.data(), std::ssize(offsets), packed);
}

void FactoredProduct::multiply(const Matrix& left, int64_t rows, const float* packed, float* staged,
                               const Sink& sink) const {
  const std::vector<int32_t>& offsets = terms_.offsets(panels_[0]);
  DotArgs args{.input = left.data,
               .pixel_stride = left.row_stride,
               .left_in_row = rows + 1,
               .offsets = offsets.data(),
               .depth = std::ssize(offsets),
               .prefetch = true,
               .pixels = rows};
  terms_.stage(kernels_, args, packed, staged, true);
  for (size_t index = 0; index < panels_.size(); ++index) {
    const Range channels = panels_[index].channels;
    Sink own = sink;
    own.data += channels.begin;
    if (own.residual) own.residual += channels.begin;
    args.weights = packed + starts_[index];
    args.channels = channels.size();
    kernels_.factored->dot(args, own);
  }
}

}  // namespace tercel::cpu
