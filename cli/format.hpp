// How the command words things.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "tercel/tercel.hpp"

namespace tercel::cli {

// "[1,3,224,224]", with "?" for a size that may vary.
std::string describe(const Dims& shape);
// "float32[1,3,224,224]".
std::string describe(DType type, const Dims& shape);
// "cpu (avx2), 2 threads".
std::string describe(const Session& session);

// "1.204 MB for 1.204 MB alive at once, and 0.066 MB of scratch".
std::string describe(const MemoryUse& memory);
// "exact" or "fast".
std::string describe(Precision precision);
// "float32[?,3,224,224]", or only the type if no shape is declared.
std::string describe(const Port& port);
// Text from a file, with control characters as \xNN, so that it can neither add a line nor command the terminal.
std::string printable(std::string_view text);

// Reports the user's mistake.
template <class... Arguments>
[[noreturn]] void reject(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(ErrorKind::invalid_argument, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace tercel::cli
