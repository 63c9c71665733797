#pragma once

#include <sstream>
#include <string>

#include "tercel/error.hpp"

namespace tercel {

// The parts, written one after another.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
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
