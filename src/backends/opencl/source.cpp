#include "backends/opencl/source.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <map>

#include "backends/opencl/context.hpp"
#include "base/arithmetic.hpp"
#include "tensor/element.hpp"

namespace tercel::opencl {
namespace {

// Leaves room for a tile past the end.
constexpr int64_t largest_number = std::numeric_limits<int32_t>::max() - (1 << 16);

void check_size(int64_t size) {
  if (std::abs(size) > largest_number)
    unsupported("OpenCL kernels count elements in 32 bits, which ", size, " exceeds");
}

std::string pointer_to(const Operand& operand) {
  return (operand.is_written ? "global " : "global const ") +
         (operand.type == DType::float16 ? "half" : register_type(operand.type)) + "*";
}

}  // namespace

bool is_in_vectors(const Strided& layout, int64_t width) {
  bool fits = layout.shape.back() > 1 && layout.strides.back() == 1 && layout.offset % width == 0;
  for (int axis = 0; axis + 1 < layout.rank(); ++axis)
    fits &= layout.shape[axis] == 1 || layout.strides[axis] % width == 0;
  return fits;
}

int64_t Operand::start_bytes() const {
  int64_t first = layout.offset;
  for (int axis = 0; axis < layout.rank(); ++axis)
    first += std::min<int64_t>(layout.strides[axis], 0) * (layout.shape[axis] - 1);
  return first * size_of(type);
}

int64_t Operand::extent_bytes() const {
  int64_t last = layout.offset;
  for (int axis = 0; axis < layout.rank(); ++axis)
    last += std::max<int64_t>(layout.strides[axis], 0) * (layout.shape[axis] - 1);
  return (last + 1) * size_of(type);
}

std::string_view template_text(std::string_view name) {
  static const std::map<std::string_view, std::string_view> templates{
#include <opencl_templates.inc>
  };
  return templates.at(name);
}

std::string register_type(DType type, int64_t width) {
  static constexpr std::array names{"float",  "float", "double", "char", "uchar", "short",
                                    "ushort", "int",   "uint",   "long", "ulong", "uchar"};
  return names[static_cast<size_t>(storage_type(type))] + (width > 1 ? std::to_string(width) : "");
}

KernelSource::KernelSource(const Target& target, std::initializer_list<std::string_view> templates)
    : description(templates.end()[-1]), target_(target), templates_(templates) {}

void KernelSource::add_bits(std::string_view name, int32_t bits) {
  if (target_.is_specialised) {
    declarations_ += text("  const int ", name, " = ", bits, ";\n");
  } else {
    (number_parameters_ += ", const int ") += name;
    arguments_.push_back(bits);
  }
}

void KernelSource::number(std::string_view name, int64_t value) {
  check_size(value);
  add_bits(name, static_cast<int32_t>(value));
}

std::string KernelSource::literal(double value, DType type) {
  const auto word = [&](uint64_t bits) {
    std::string name = "literal" + std::to_string(literals_++);
    add_bits(name, static_cast<int32_t>(bits));
    return name;
  };
  if (type == DType::float16) value = static_cast<Half>(value);
  if (register_type(type) == "float")
    return "as_float(" + word(std::bit_cast<uint32_t>(static_cast<float>(value))) + ")";
  const auto whole = [&] {
    if (type == DType::boolean || std::isnan(value)) return int64_t{type == DType::boolean && value != 0};
    if (type == DType::uint64 && value >= 0x1p63)
      return static_cast<int64_t>(value < 0x1p64 ? static_cast<uint64_t>(value) : UINT64_MAX);
    return value >= 0x1p63 ? std::numeric_limits<int64_t>::max() : static_cast<int64_t>(std::max(value, -0x1p63));
  };
  const uint64_t bits = type == DType::float64 ? std::bit_cast<uint64_t>(value) : static_cast<uint64_t>(whole());
  const std::string low = word(bits);
  if (size_of(type) < 8) return "(" + register_type(type) + ")" + low;
  return "as_" + register_type(type) + "(upsample(" + word(bits >> 32U) + ", (uint)" + low + "))";
}

void KernelSource::need(DType type) const {
  const Properties& device = target_.context.properties();
  if (type == DType::float64 && !device.has_extension("cl_khr_fp64"))
    unsupported(device.name, " has no float64 arithmetic");
}

void KernelSource::set_width(int64_t width) {
  width_ = width;
  define("WIDTH", width);
  define("WIDE(name)", width > 1 ? "JOIN(name, WIDTH)" : "name");
}

void KernelSource::input(std::string_view name, const Operand& operand, int64_t width) {
  add_array(name, operand, width, false);
}
void KernelSource::output(std::string_view name, const Operand& operand, int64_t width) {
  add_array(name, operand, width, true);
}

void KernelSource::add_buffer(const std::string& name, const Operand& operand, bool is_restricted) {
  operands_.push_back(operand);
  buffer_parameters_ += (buffer_parameters_.empty() ? "" : ", ") + pointer_to(operand);
  buffer_parameters_ += (is_restricted ? " RESTRICT " : " ") + name + "_buffer, const long " + name + "_offset";
}

std::string KernelSource::call(const KernelSource& callee, bool is_shared) {
  const bool is_inlined = callee.target_.is_inlined;
  const std::string name = text(callee.template_name(), '_', std::hex, std::hash<std::string>()(callee.key()), '_',
                                callee.groups_, is_shared ? "_shared" : "");
  if (!functions_.contains(name)) {
    const std::string head = text("static __attribute__((", is_shared ? "noinline" : "always_inline",
                                  is_inlined ? ")) y_t " : ")) void ", name);
    const std::string opening =
        is_inlined ? ", int c0, int c1, int c2, int c3) {\n"
                   : text(", uint own_group, local ulong4* local_room) {\n  const int group_id = min(own_group, ",
                          callee.groups_ - 1, "u);\n");
    // Oclgrind fails on a function with restricted pointers that is inlined.
    functions_[name] = text("#ifndef HAS_", name, "\n#define HAS_", name, '\n',
                            callee.function(is_shared ? "restrict" : "", head, opening), "#endif\n");
  }
  reserve_local(callee.local_bytes_);
  const auto arguments = [&](const Operand& operand) {
    return text("(", pointer_to(operand), ")", take(operand), ", ", operand.layout.offset, ", ");
  };
  std::string code = name + '(';
  for (const Operand& operand : callee.operands_) code += is_inlined ? forward(operand) : arguments(operand);
  return code;
}

std::string KernelSource::forward(const Operand& operand) {
  const std::string name = text("taken", operands_.size());
  add_buffer(name, operand, /*is_restricted=*/true);
  return text(name, "_buffer, ", name, "_offset, ");
}

std::string KernelSource::take(const Operand& operand) {
  const auto is_same = [&](const Operand& own) {
    return own.constant == operand.constant && (own.constant || own.block == operand.block);
  };
  const size_t number = std::ranges::find_if(operands_, is_same) - operands_.begin();
  const std::string name = text("taken", number);
  if (number == operands_.size())
    add_buffer(name, {DType::uint8, {}, operand.block, operand.constant, true}, /*is_restricted=*/false);
  return text('(', name, "_buffer + ", name, "_offset)");
}

void KernelSource::add_array(std::string_view name, const Operand& operand, int64_t width, bool is_written) {
  need(operand.type);
  const std::string x(name);
  Operand marked = operand;
  marked.is_written = is_written;
  add_buffer(x, marked, /*is_restricted=*/true);
  const bool is_half = operand.type == DType::float16;
  const std::string memory = is_written ? "global " : "global const ";
  declarations_ += "  " + pointer_to(marked) + " " + x + " = " + x + "_buffer + " + x + "_offset;\n";

  const Strided& layout = operand.layout;
  int64_t reach = 0;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t stride = layout.shape[axis] > 1 ? layout.strides[axis] : 0;
    number(x + '_' + std::to_string(axis), stride);
    check_size(reach += std::abs(stride) * (layout.shape[axis] - 1));
  }
  const std::string type = register_type(operand.type, width);
  define(x + "_t", type);
  define(x + "_at(" + coordinates(layout.rank()) + ")", "(",
         joined(layout.rank(), " + ", [&](const std::string& axis) { return "(c" + axis + ") * " + x + '_' + axis; }),
         ")");

  const auto position = [&](const std::string& lane) {
    return "(p) + " + lane + " * " + x + '_' + std::to_string(layout.rank() - 1);
  };
  const auto load = [&](const std::string& lane) {
    return is_half ? "vload_half(" + position(lane) + ", " + x + ")" : x + "[" + position(lane) + "]";
  };
  const auto store = [&](const std::string& lane) {
    const std::string value = width > 1 ? "(v).s" + lane : "(v)";
    return is_half ? "vstore_half(" + value + ", " + position(lane) + ", " + x + ")" : load(lane) + " = " + value;
  };
  const bool is_whole = width > 1 && width * size_of(operand.type) <= device_alignment && is_in_vectors(layout, width);
  const bool repeats = layout.shape.back() == 1 || layout.strides.back() == 0;
  const std::string whole = "(*(" + memory + (is_half ? "ushort4" : type) + "*)(" + x + " + (p)))";
  if (is_whole && is_half) {
    // NVIDIA's vloada_half4 takes the halves one by one.
    define(x + "_load(p)", "half_of4", whole);
    if (is_written) define(x + "_store(p, v)", whole, " = half_bits4(v)");
    return;
  }
  define(x + "_load(p)", is_whole ? whole : "((" + type + ")(" + joined(repeats ? 1 : width, ", ", load) + "))");
  if (is_written) define(x + "_store(p, v)", is_whole ? whole + " = (v)" : "(" + joined(width, ", ", store) + ")");
}

void KernelSource::set_groups(int64_t groups, int64_t group) {
  check_size(groups);
  groups_ = groups;
  group_ = group;
  define("GROUP", group);
}

void KernelSource::cover(const Dims& shape) {
  if (target_.is_inlined) return define("COORDINATES");
  const int64_t items = shape.count() / width_;
  const int64_t group = target_.largest_group;
  number("items", items);
  set_groups(ceil_div(items, group), group);
  std::string code = "int rest = group_id * GROUP + OWN_ITEM; if (rest >= items) return;";
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const bool is_last = axis == shape.rank() - 1;
    const std::string size = "n" + std::to_string(axis);
    if (axis > 0) number(size, shape[axis] / (is_last ? width_ : 1));
    code += " const int c" + std::to_string(axis) + " = rest" + (axis > 0 ? " % " + size : "") +
            (is_last ? " * WIDTH;" : ";");
    if (axis > 0) code += " rest /= " + size + ";";
  }
  define("COORDINATES", code);
}

std::string KernelSource::key() const {
  return std::string(template_name()) + macros_ + buffer_parameters_ + number_parameters_ + declarations_;
}

std::string KernelSource::definition(std::string_view name) const {
  const std::string room =
      local_bytes_ == 0 ? "* local_room = 0" : text(" local_room[", ceil_div(local_bytes_, 32), ']');
  return function("restrict", text("kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void ", name),
                  text(") {\n  local ulong4", room, ";\n  const int group_id = get_group_id(0);\n"));
}

std::string KernelSource::function(std::string_view restriction, std::string_view head,
                                   std::string_view opening) const {
  std::string callees;
  for (const auto& [name, callee] : functions_) callees += callee;
  std::string code = text("\n#define RESTRICT ", restriction, '\n', macros_, head, '(', buffer_parameters_,
                          number_parameters_, opening, declarations_);
  for (const std::string_view body : templates_) code += template_text(body);
  code += "}\n";
  constexpr std::string_view directive = "#define ";
  std::string endings;
  for (size_t at = code.find(directive); at != std::string::npos; at = code.find(directive, at)) {
    at += directive.size();
    endings += "#undef " + code.substr(at, code.find_first_of(" (", at) - at) + '\n';
  }
  return callees + code + endings;
}

}  // namespace tercel::opencl
