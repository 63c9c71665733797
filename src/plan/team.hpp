// The devices of a session, and which of them gets each node.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/constant.hpp"
#include "plan/backend.hpp"
#include "tensor/accelerator.hpp"

namespace tercel {

struct Member {
  std::string name;  // "gpu:0"
  std::unique_ptr<const Backend> backend;
  // Null if it works in the host's memory.
  Accelerator* accelerator = nullptr;
};

// Names need not be unique, so an operation is known by the address of its name, at which its nodes' names point.
using OperationId = const char*;
inline OperationId operation_of(const Node& node) { return node.name.data(); }

struct Team {
  // The first holds a stage's inputs and outputs. Those past `listed` get only what is pinned to them.
  std::vector<Member> members;
  int listed = 1;
  // Whether nodes go to the first two by measured cost.
  bool measures = false;
  // Whether the first member gets every graph whole, without being asked about its nodes.
  bool is_plain = true;
  std::unordered_map<OperationId, int> pins;
  // Equal for teams that can run each other's plans.
  std::string key;

  static constexpr int nobody = -1;
  int pin_of(OperationId operation) const;
  // The first member with the same memory as this one.
  int memory_of(int member) const;
};

struct Assignment {
  // By node. Nobody gets an input, a constant, a view or a dead node.
  std::vector<int> members;
  // Why a part of an operation is on a member that it did not ask for.
  std::map<std::pair<OperationId, int>, std::string> reasons;
  // What was measured, if anything.
  std::string note;
};

// Runs the passes, but fuses nothing across the edge of what is pinned.
Graph optimise_apart(Graph graph, ConstantPool& constants, const Team& team);

// Gives each node to the first that can run it of: its pin, its entry in `wishes` if that is not empty, and the listed
// members. Throws if none can.
Assignment assign(const Graph& graph, const Team& team, bool is_exact, std::span<const int> wishes = {});

// The node whose memory holds the value.
inline NodeId holder_of(const Graph& graph, NodeId id) { return graph[id].as<View>() ? graph[id].inputs[0] : id; }

// By node, in which wave it runs. A wave's members need nothing of each other, and so can work at once.
std::vector<int> waves_of(const Graph& graph, std::span<const int> members);

}  // namespace tercel
