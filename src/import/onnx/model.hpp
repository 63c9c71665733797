#pragma once

#include "base/memory.hpp"
#include "graph/program.hpp"

namespace tercel::onnx {

Program read_model(const SharedBytes& file);

}  // namespace tercel::onnx
