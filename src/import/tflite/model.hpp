#pragma once

#include "base/memory.hpp"
#include "graph/program.hpp"

namespace tercel::tflite {

Program read_model(const SharedBytes& bytes);

}  // namespace tercel::tflite
