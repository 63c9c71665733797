// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "tercel/tercel.hpp"

namespace tercel::cli {

// Takes every version of the format, in either byte order and either axis order. The result is dense.
Tensor decode_npy(std::string_view content);
// `tensor` must be dense.
std::string encode_npy(const Tensor& tensor);

}  // namespace tercel::cli
