#pragma once

#include "runtime/internals.hpp"
#include "runtime/plan_cache.hpp"

namespace tercel {

inline const Program& program_of(const Model& model) { return RuntimeInternals::plans_of(model).program(); }

// A copy of the model's program to alter, without all that would lead back to the unaltered file.
inline Program program_to_alter(const Model& model) {
  Program program = program_of(model);
  program.signatures.clear();
  program.file = {};
  program.tensors = nullptr;
  program.with_outputs = nullptr;
  return program;
}

}  // namespace tercel
