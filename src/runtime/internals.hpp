// What the tests need and the public API does not offer.
#pragma once

#include "graph/program.hpp"
#include "tercel/session.hpp"

namespace tercel {

struct RuntimeInternals {
  static Model model_of(Program program);
  static PlanCache& plans_of(const Model& model) { return *model.plans_; }
  // Fills the arena, the scratch memory and the session's own outputs with NaN, to expose reads of stale memory.
  static void poison(Session& session);
};

}  // namespace tercel
