#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "tercel/error.hpp"

namespace tercel::test {

// Whether `work` throws an Error of this kind whose message holds `words`.
inline testing::AssertionResult fails_with(const std::string& words, const std::function<void()>& work,
                                           ErrorKind kind = ErrorKind::invalid_argument) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string(error.what()).find(words) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "it threw kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "it threw nothing";
}

}  // namespace tercel::test
