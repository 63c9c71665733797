// How the command words things.
#pragma once

#include <fmt/format.h>

#include <string>

#include "tercel/tercel.hpp"

namespace tercel::cli {

// "[1,3,224,224]", with "?" for a size that may vary.
std::string describe(const Dims& shape);
// "float32[1,3,224,224]".
std::string describe(DType type, const Dims& shape);
// "cpu (avx2), 2 threads".
std::string describe(const Session& session);

// Reports the user's mistake.
template <class... Arguments>
[[noreturn]] void reject(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(ErrorKind::invalid_argument, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace tercel::cli
