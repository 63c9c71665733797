// A kernel's text is templates from kernels/, which form its body, and the definitions that they need. Sizes and
// scalars are constants in a specialised kernel and arguments in any other, under the same names.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "graph/constant.hpp"
#include "tercel/session.hpp"

namespace tercel::opencl {

class Context;

// No kernel uses more local memory for each item of its work-group, unless it is for tensor cores.
inline constexpr int64_t local_bytes_per_item = 128;

// What kernels are written for.
struct Target {
  Context& context;
  // A power of two.
  int64_t largest_group;
  bool is_specialised;
  Precision precision = Precision::exact;
  // Which of a Dot's `ranked` schedules to take instead of the best, from 1.
  int64_t rank = 0;
  // Whether the result is not stored, but returned to another kernel that gives the coordinates.
  bool is_inlined = false;
};

// Elements in a block of the frame, or else at the address `constant`.
struct Operand {
  DType type = DType::float32;
  Strided layout;
  NodeId block = 0;
  Constant::Elements constant;
  bool is_written = false;

  // From the block's start to the first element in memory, and to the end of the last.
  int64_t start_bytes() const;
  int64_t extent_bytes() const;
};

// Stands for the counters of a chain, which each queue has its own of.
inline constexpr NodeId counter_block = -3;

// Whether the last axis is made of aligned pieces of this many neighbours.
bool is_in_vectors(const Strided& layout, int64_t width);

std::string_view template_text(std::string_view name);
// What a kernel holds elements in: "uchar4". A float16 is held as a float.
std::string register_type(DType type, int64_t width = 1);

class KernelSource {
 public:
  // The last template names the kernel.
  KernelSource(const Target& target, std::initializer_list<std::string_view> templates);
  const Target& target() const { return target_; }

  // A macro. Each value makes another kernel, so it must not follow sizes that can vary.
  template <class... Parts>
  void define(std::string_view name, const Parts&... parts) {
    ((macros_ += "#define ") += name) += ' ';
    (append(macros_, parts), ...);
    macros_ += '\n';
  }
  // A `const int`. Throws if it is too large for the kernels' arithmetic.
  void number(std::string_view name, int64_t value);
  void numbers(std::initializer_list<std::pair<std::string_view, int64_t>> named) {
    for (const auto& [name, value] : named) number(name, value);
  }
  // Source text for the value.
  std::string literal(double value, DType type);
  // Throws if the device has no such arithmetic.
  void need(DType type) const;

  // Defines WIDTH, and WIDE(name), which is `name` for vectors of it.
  void set_width(int64_t width);
  int64_t width() const { return width_; }

  // Defines NAME_t, the stride NAME_AXIS of each axis, NAME_at(coordinates), and NAME_load(position) for `width`
  // neighbours along the last axis, from a coordinate that `width` divides. Axes of size 1 repeat.
  void input(std::string_view name, const Operand& operand, int64_t width = 1);
  // The same, and NAME_store(position, value).
  void output(std::string_view name, const Operand& operand, int64_t width = 1);

  // Makes `callee`, which must be specialised, a function of this kernel, and takes over its operands. Returns a call
  // that lacks only the last arguments and the closing bracket: the coordinates if it is inlined, and otherwise
  // its work-group's number and `local_room`. One that `is_shared` is compiled once for all its calls.
  std::string call(const KernelSource& callee, bool is_shared = false);
  // The address of the operand's block, in bytes. Each block becomes an operand of this kernel only once.
  std::string take(const Operand& operand);

  // The templates' LOCAL(type, name) all point to the start of at least this much local memory.
  void reserve_local(int64_t bytes) { local_bytes_ = std::max(local_bytes_, bytes); }
  // Defines GROUP. The templates know their work-group as `group_id`.
  void set_groups(int64_t groups, int64_t group);
  // One item for each vector of `shape`. Defines COORDINATES, which declares its c0, c1, ... or else returns.
  void cover(const Dims& shape);

  std::string_view template_name() const { return templates_.back(); }
  // Equal for equal kernels.
  std::string key() const;
  std::string definition(std::string_view name) const;
  // The kernel takes a buffer and an offset for each operand, and then the arguments.
  const std::vector<Operand>& operands() const { return operands_; }
  std::vector<Operand>& operands() { return operands_; }
  const std::vector<int32_t>& arguments() const { return arguments_; }
  int64_t groups() const { return groups_; }
  int64_t group() const { return group_; }

  // More for the compiler, each after a space.
  std::string_view options;
  // For a profile.
  std::string description;
  // Null, or three ints of zero, in which the kernel leaves a one and an index that is out of range for `fault_range`.
  Constant::Elements fault;
  std::string fault_range;

 private:
  static void append(std::string& to, std::string_view part) { to += part; }
  static void append(std::string& to, int64_t part) { to += std::to_string(part); }
  void add_bits(std::string_view name, int32_t bits);
  void add_array(std::string_view name, const Operand& operand, int64_t width, bool is_written);
  std::string forward(const Operand& operand);
  void add_buffer(const std::string& name, const Operand& operand, bool is_restricted);
  std::string function(std::string_view restriction, std::string_view head, std::string_view opening) const;

  Target target_;
  std::vector<std::string_view> templates_;
  std::string macros_;
  std::string buffer_parameters_;
  std::string number_parameters_;
  std::string declarations_;
  std::vector<Operand> operands_;
  // By their names, which follow from their text, so that a program has each only once.
  std::map<std::string, std::string> functions_;
  int64_t local_bytes_ = 0;
  std::vector<int32_t> arguments_;
  int64_t literals_ = 0;
  int64_t width_ = 1;
  int64_t groups_ = 1;
  int64_t group_ = 1;
};

// The parts with `separator` between them, for i from 0 to `count` - 1.
template <class Part>
std::string joined(int64_t count, std::string_view separator, const Part& part) {
  std::string result;
  for (int64_t i = 0; i < count; ++i) (result += i == 0 ? "" : separator) += part(std::to_string(i));
  return result;
}

// "c0, c1, c2"
inline std::string coordinates(int rank) {
  return joined(rank, ", ", [](const std::string& axis) { return "c" + axis; });
}

}  // namespace tercel::opencl
