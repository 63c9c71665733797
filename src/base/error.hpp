#pragma once

#include <locale>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>

#include "tercel/error.hpp"

namespace tercel {

template <class Part>
concept Characters = std::is_same_v<Part, char> || std::is_convertible_v<const Part&, std::string_view>;

// The parts, written one after another. Planning names every step, so the common parts do without a stream.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string result;
  if constexpr (((Characters<Parts> || std::is_same_v<Parts, int64_t> || std::is_same_v<Parts, int>) && ...)) {
    const auto append = [&]<class Part>(const Part& part) {
      if constexpr (Characters<Part>) {
        result += part;
      } else {
        result += std::to_string(part);
      }
    };
    (append(parts), ...);
  } else {
    std::ostringstream stream;
    // Texts are keys and kernels' sources too, so neither the program's locale nor a full heap may change them.
    stream.imbue(std::locale::classic());
    stream.exceptions(std::ios::badbit);
    (stream << ... << parts);
    result = stream.str();
  }
  return result;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, text(parts...));
}

template <class... Parts>
[[noreturn]] void invalid_model(const Parts&... parts) {
  fail(ErrorKind::invalid_model, parts...);
}

template <class... Parts>
[[noreturn]] void unsupported(const Parts&... parts) {
  fail(ErrorKind::unsupported, parts...);
}

template <class... Parts>
[[noreturn]] void invalid_argument(const Parts&... parts) {
  fail(ErrorKind::invalid_argument, parts...);
}

// Calls `work`. An Error from it gains the prefix "`place()`: ".
template <class Place, class Work>
decltype(auto) with_place(const Place& place, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.kind(), place(), ": ", error.what());
  }
}

}  // namespace tercel
