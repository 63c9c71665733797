#pragma once

#include <exception>
#include <new>

#include "base/error.hpp"

namespace tercel {

// Calls `work`, which is a user's. Whatever it throws, but for a full heap, becomes an Error that names its `role`.
template <class Work>
auto as_user_code(const char* role, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.kind(), role, " failed: ", error.what());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    invalid_argument(role, " failed: ", error.what());
  } catch (...) {
    invalid_argument(role, " threw something that is no std::exception");
  }
}

}  // namespace tercel
