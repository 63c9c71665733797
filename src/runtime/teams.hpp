// From a session's options to its team, and from its plans back to what its user is told.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/plan_cache.hpp"

namespace tercel {

// `plans` must outlive the team. Pins that match nothing are left out.
Team make_team(const SessionOptions& options, PlanCache& plans);
// Throws for a pin that matches nothing.
void check_pins(const SessionOptions& options, const Code& code);

std::string description_of(const Team& team);
std::vector<NodePlacement> report_placement(const Team& team, const Code& code,
                                            std::span<const std::shared_ptr<const KeyedStage>> stages);

}  // namespace tercel
