#pragma once

#include <memory>

#include "plan/backend.hpp"
#include "tercel/session.hpp"

namespace tercel::cpu {

// Uses the best instruction set that the machine has and TERCEL_ISA allows. 0 threads means `default_threads()`.
std::unique_ptr<Backend> make_backend(int threads, Precision precision);

}  // namespace tercel::cpu
