#include "runtime/teams.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "backends/cpu/cpu.hpp"
#include "backends/custom/custom.hpp"
#include "backends/opencl/opencl.hpp"
#include "backends/reference/reference.hpp"
#include "base/error.hpp"
#include "runtime/device_choice.hpp"
#include "tensor/buffer.hpp"

namespace tercel {
namespace {

std::unique_ptr<Backend> backend_for(const Device& device, const SessionOptions& options, opencl::HasPlan has_plan) {
  if (const DeviceChoice* choice = TensorInternals::choice(device))
    return custom::make_backend(choice->backend, choice->name, choice->serial);
  if (Accelerator* accelerator = TensorInternals::accelerator(device))
    return opencl::make_backend(*accelerator, options.precision, std::move(has_plan));
  return device == Device::cpu() ? cpu::make_backend(options.threads, options.precision) : reference::make_backend();
}

class Report {
 public:
  Report(const Team& team, const Code& code) : team_(team), code_(code) {
    for (const Command& command : code.commands()) operations_[command.operation->name.data()] = command.operation;
  }

  void add(const Stage& stage) {
    for (const SplitPlan::Segment& segment : stage.plan->segments()) {
      for (const NodeId id : segment.plan->work()) add(stage, segment, segment.plan->graph()[id]);
    }
    if (!stage.next) return;
    const Command& command = code_.commands()[stage.next->position];
    add({command.operation->name, command.operation->type, "cpu",
         stage.plan->output(stage.plan->output_count() - 1).type, Precision::exact,
         command.kind == Command::Kind::lower ? "a shape depends on data, which the host reads"
                                              : "the host follows control flow"});
  }

  std::vector<NodePlacement> take() { return std::move(rows_); }

 private:
  void add(const Stage& stage, const SplitPlan::Segment& segment, const Node& node) {
    const auto operation = operations_.find(operation_of(node));
    if (operation == operations_.end()) return;  // it copies an input or a constant
    const Member& member = team_.members[segment.member];
    const DType type = segment.plan->graph()[node.inputs[0]].type;
    const bool rounds = (node.as<Dot>() || node.as<Attention>()) && type == DType::float32 &&
                        (stage.next ? member.backend->exact() : *member.backend).rounds();
    std::string reason = stage.plan->reason(operation->first, segment.member);
    if (reason.empty() && segment.member != std::max(team_.pin_of(operation->first), 0))
      reason = "it only moves data for a node on this device";
    NodePlacement row{operation->second->name,
                      operation->second->type,
                      member.name,
                      type,
                      rounds ? Precision::fast : Precision::exact,
                      std::move(reason)};
    NodePlacement& kept = add(row);
    // Of an operation's nodes, a product says most.
    if (node.integer_sum() || node.as<Attention>()) kept = row;
  }

  NodePlacement& add(const NodePlacement& row) {
    const auto [found, is_new] = numbers_.try_emplace({row.node, row.op, row.device, row.reason}, rows_.size());
    return is_new ? rows_.emplace_back(row) : rows_[found->second];
  }

  const Team& team_;
  const Code& code_;
  std::unordered_map<OperationId, const Operation*> operations_;
  std::map<std::array<std::string, 4>, size_t> numbers_;
  std::vector<NodePlacement> rows_;
};

}  // namespace

Team make_team(const SessionOptions& options, PlanCache& plans) {
  std::vector<Device> devices = members_of(options.device);
  const DeviceChoice* choice = TensorInternals::choice(options.device);
  Team team{.listed = static_cast<int>(devices.size()),
            .measures = choice && choice->measures && devices.size() > 1,
            .is_plain = devices.size() == 1 && !TensorInternals::choice(devices[0]) && options.pins.empty()};

  std::string pins;
  std::map<std::string_view, int> pinned;
  for (const auto& [what, device] : options.pins) {
    if (members_of(device) != std::vector{device})
      invalid_argument("the pin of \"", what, "\" must name a single device, not ", device.name());
    if (std::ranges::count(devices, device) == 0) devices.push_back(device);
    pinned[what] = static_cast<int>(std::ranges::find(devices, device) - devices.begin());
    pins += text(std::ssize(what), ':', what, pinned[what], ' ');
  }
  for (const Command& command : pinned.empty() ? std::span<const Command>() : plans.code().commands()) {
    const Operation& operation = *command.operation;
    const auto found = pinned.find(pinned.contains(operation.name) ? operation.name : operation.type);
    if (found != pinned.end()) team.pins[operation.name.data()] = found->second;
  }

  const auto key = std::make_shared<std::string>();
  for (const Device& device : devices) {
    auto backend = backend_for(device, options, [&plans, key] { return plans.has_key_from(*key); });
    team.key += backend->plan_key();
    team.members.push_back({std::string(device.name()), std::move(backend), TensorInternals::accelerator(device)});
  }
  if (!team.is_plain) team.key = text(team.measures ? "auto" : "list", team.listed, '(', team.key, pins, ')');
  *key = team.key;
  return team;
}

void check_pins(const SessionOptions& options, const Code& code) {
  for (const auto& pin : options.pins) {
    std::set<std::string_view> types;
    const auto matches = [&](const Command& command) {
      types.insert(command.operation->type);
      return command.operation->name == pin.first || command.operation->type == pin.first;
    };
    if (std::ranges::any_of(code.commands(), matches)) continue;
    std::string known;
    for (const std::string_view type : types) known += text(known.empty() ? "" : ", ", type);
    invalid_argument("cannot pin \"", pin.first, "\": no node has that name or type; the model's types are ", known);
  }
}

std::string description_of(const Team& team) {
  std::string description = team.measures ? "auto: " : "";
  for (const Member& member : team.members)
    description += text(&member == team.members.data() ? "" : ", ", member.backend->description());
  return description;
}

std::vector<NodePlacement> report_placement(const Team& team, const Code& code,
                                            std::span<const std::shared_ptr<const KeyedStage>> stages) {
  Report report(team, code);
  for (const auto& stage : stages) report.add(*stage);
  return report.take();
}

}  // namespace tercel
