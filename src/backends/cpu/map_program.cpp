#include "backends/cpu/map_program.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/cpu/tape.hpp"
#include "tensor/element.hpp"

namespace tercel::cpu {
namespace {

using Kind = MapProgram::Entry::Kind;

// The temporaries share this much, so the fewer they are, the larger the blocks.
constexpr int64_t temporary_floats = 6144;
constexpr int64_t joined_rows = 16;
// Every value alive at once takes an instruction to consume, and one instruction consumes at most three.
constexpr size_t most_temporaries = 2 * longest_expression / 3 + 2;

template <class T>
T* element_at(const Matrix& matrix, int64_t row, int64_t column) {
  return reinterpret_cast<T*>(matrix.data) + row * matrix.row_stride + column * matrix.column_stride;
}

Matrix from_corner(const Matrix& matrix, DType type, int64_t row, int64_t column) {
  auto* corner = type == DType::float32 ? element_at<float>(matrix, row, column)
                                        : with_element_type(type, [&]<class T>(std::type_identity<T>) {
                                            return reinterpret_cast<float*>(element_at<T>(matrix, row, column));
                                          });
  return {corner, matrix.row_stride, matrix.column_stride};
}

// These loops take what the kernels do not.
template <class From, class To, class Function>
void convert(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns, const Function& function) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column)
      *element_at<To>(to, row, column) = function(*element_at<From>(from, row, column));
  }
}

void load_elements(DType type, const Scaled& from, const Matrix& to, int64_t rows, int64_t columns) {
  with_element_type(type, [&]<class T>(std::type_identity<T>) {
    convert<T, float>(from.elements, to, rows, columns, [&](T x) {
      return type == DType::boolean ? static_cast<float>(x != 0) : (static_cast<float>(x) - from.zero) * from.scale;
    });
  });
}

void look_up_elements(DType type, const std::byte* table, const Matrix& from, const Matrix& to, int64_t rows,
                      int64_t columns) {
  with_element_type(type, [&]<class T>(std::type_identity<T>) {
    convert<uint8_t, T>(from, to, rows, columns, [=](uint8_t bits) { return reinterpret_cast<const T*>(table)[bits]; });
  });
}

Scaled scaled(const MapProgram::Entry& input, const Matrix& elements) {
  return {elements, element_of(input.type), input.value, input.scale};
}

void load(const Kernels& kernels, const MapProgram::Entry& entry, const Matrix& from, const Matrix& to, int64_t rows,
          int64_t columns) {
  if (entry.type == DType::float32) return call(kernels.copy, from, to, rows, columns);
  if (from.column_stride == 1) return call(kernels.widen, scaled(entry, from), to, rows, columns);
  call(load_elements, entry.type, scaled(entry, from), to, rows, columns);
}

bool is_one_row(const Matrix& matrix, int64_t columns) { return matrix.row_stride == matrix.column_stride * columns; }

bool is_readable(const Matrix& matrix, DType type) {
  return type == DType::float32 && (matrix.column_stride == 0 || matrix.column_stride == 1);
}

}  // namespace

Element element_of(DType type) {
  switch (type) {
    case DType::uint8: return Element::uint8;
    case DType::int8: return Element::int8;
    case DType::uint16: return Element::uint16;
    case DType::int16: return Element::int16;
    case DType::float16: return Element::float16;
    case DType::boolean: return Element::boolean;
    default: return Element::float32;
  }
}

BytePacking byte_packing(const Quantizer& quantizer) {
  const auto low = static_cast<int32_t>(quantizer.low);
  return {.low_words = static_cast<uint16_t>(low) * 0x10001U,
          .range_bytes = static_cast<uint8_t>(static_cast<int32_t>(quantizer.high) - low) * 0x1010101U,
          .low_bytes = static_cast<uint8_t>(low + quantizer.zero) * 0x1010101U,
          .applies = quantizer.element <= Element::int8};
}

MapProgram::MapProgram(const Graph& graph, const Node& node) : entries_{{.kind = Kind::result}}, type_(node.type) {
  if (!node.expression.empty()) entries_ = select_instructions(node.expression, quantizer_);
  if (type_ == DType::boolean) quantizer_ = {Element::uint8, 0, 1, 0};
  if (node.as<Lookup>()) {
    entries_ = {{.kind = Kind::input, .arguments = {0, -1, -1}}};
    table_ = graph[node.inputs[1]].as<Known>()->constant->elements();
  }
  assign_temporaries();
  pair_ = as_byte_pair();
}

std::optional<BytePair> MapProgram::as_byte_pair() const {
  const auto is_bytes = [](const Entry& entry) {
    return entry.kind == Kind::input && element_of(entry.type) <= Element::int8;
  };
  const auto applies = [&](size_t index, MapCode code, int first) {
    const std::array<int, 3>& arguments = entries_[index].arguments;
    return entries_[index].kind == Kind::instruction && entries_[index].code == code &&
           std::min(arguments[0], arguments[1]) == first && std::max(arguments[0], arguments[1]) == first + 1;
  };
  if (entries_.size() < 3 || entries_[1].kind != Kind::input || !is_bytes(entries_[0]) ||
      element_of(type_) > Element::int8)
    return std::nullopt;
  BytePair pair{scaled(entries_[0], {}), scaled(entries_[1], {}), {}, byte_packing(quantizer_)};
  pair.multiplies = entries_.size() == 5 && entries_[1].type == DType::float32 && pair.a.scale == 1 &&
                    applies(2, MapCode::multiply, 0) && entries_[3].kind == Kind::literal &&
                    applies(4, MapCode::multiply, 2);
  if (pair.multiplies) pair.scale = entries_[3].value;
  // So a sum stays far within an int32.
  const auto is_modest = [](float number) { return std::abs(number) < 512; };
  const bool adds = entries_.size() == 3 && entries_[0].type == entries_[1].type && applies(2, MapCode::add, 0) &&
                    std::ranges::all_of(std::array{pair.a.zero, pair.b.zero, pair.a.scale, pair.b.scale}, is_modest);
  return adds || pair.multiplies ? std::optional(pair) : std::nullopt;
}

void MapProgram::assign_temporaries() {
  std::vector<int> last_use(entries_.size());
  for (int index = 0; index < std::ssize(entries_); ++index) {
    for (const int argument : entries_[index].arguments) {
      if (entries_[index].kind == Kind::instruction && argument >= 0) last_use[argument] = index;
    }
  }
  std::array<int, most_temporaries> busy_until{};
  for (int index = 0; index < std::ssize(entries_); ++index) {
    if (entries_[index].kind == Kind::literal || entries_[index].kind == Kind::unused) continue;
    const auto* free = std::find_if(busy_until.begin(), busy_until.end(), [&](int until) { return until <= index; });
    entries_[index].temporary = static_cast<int>(free - busy_until.begin());
    busy_until.at(entries_[index].temporary) = last_use[index];
  }
  block_floats_ = temporary_floats / (std::ranges::max(entries_, {}, &Entry::temporary).temporary + 1) / 64 * 64;
}

const MapProgram::Entry* MapProgram::sole_reader_of_result() const {
  const Entry* reader = nullptr;
  for (const Entry& entry : entries_) {
    for (const int argument : entry.arguments) {
      if (entry.kind != Kind::instruction || argument < 0 || entries_[argument].kind != Kind::result) continue;
      if (reader) return nullptr;
      reader = &entry;
    }
  }
  return reader;
}

void MapProgram::absorb_sole_reader() {
  entries_[sole_reader_of_result() - entries_.data()].kind = Kind::result;
  for (int index = 0; index + 1 < std::ssize(entries_); ++index) {
    const bool is_read = std::any_of(entries_.begin(), entries_.end(), [&](const Entry& entry) {
      return entry.kind == Kind::instruction && std::ranges::count(entry.arguments, index) > 0;
    });
    if (!is_read) entries_[index].kind = Kind::unused;
  }
}

double MapProgram::cycles_per_vector() const {
  double cycles = table_ ? 3 : 0;
  for (const Entry& entry : entries_) {
    const bool is_transcendental = entry.code == MapCode::silu || entry.code >= MapCode::gelu ||
                                   (entry.code >= MapCode::sqrt && entry.code <= MapCode::sigmoid);
    if (entry.kind == Kind::input) cycles += 1;
    if (entry.kind == Kind::instruction) cycles += is_transcendental ? 8 : 2;
  }
  return cycles;
}

void MapProgram::run_block(const Kernels& kernels, const Matrix* inputs, const Matrix& output, int64_t row,
                           int64_t column, int64_t rows, int64_t columns) const {
  alignas(64) std::array<float, temporary_floats> stack;
  float* temporaries = room_for_calls(stack);
  std::array<Matrix, longest_expression + 1> values;
  const auto value_of = [&](int index) { return index < 0 ? Matrix{} : values[index]; };
  const Matrix target = from_corner(output, type_, row, column);
  const bool writes_directly = type_ == DType::float32 && (target.column_stride == 1 || columns == 1);
  for (size_t index = 0; index < entries_.size(); ++index) {
    const Entry& entry = entries_[index];
    Matrix& value = values[index] = {temporaries + entry.temporary * block_floats_, columns, 1};
    if (entry.kind == Kind::literal) {
      value = {const_cast<float*>(&entry.value)};
    } else if (entry.kind == Kind::input || entry.kind == Kind::result) {
      const Matrix input =
          entry.kind == Kind::result ? target : from_corner(inputs[entry.arguments[0]], entry.type, row, column);
      if (is_readable(input, entry.type)) {
        value = input;
      } else if (writes_directly && entries_.size() == 2 && entries_[1].code == MapCode::move) {
        return load(kernels, entry, input, {target.data, target.row_stride, 1}, rows, columns);
      } else {
        load(kernels, entry, input, value, rows, columns);
      }
    } else if (entry.kind == Kind::instruction) {
      if (writes_directly && index + 1 == entries_.size()) value = {target.data, target.row_stride, 1};
      const auto [a, b, c] = entry.arguments;
      MapArgs args{entry.code, entry.activation, value_of(a), value_of(b), value_of(c), value, rows, columns};
      if (is_one_row(args.a, columns) && is_one_row(args.b, columns) && is_one_row(args.c, columns) &&
          is_one_row(value, columns)) {
        args.columns *= std::exchange(args.rows, 1);
      }
      call(kernels.map, args);
    }
  }
  if (!writes_directly) store(kernels, values[entries_.size() - 1], target, rows, columns);
}

void MapProgram::store(const Kernels& kernels, const Matrix& value, const Matrix& target, int64_t rows,
                       int64_t columns) const {
  if (type_ == DType::float32) return call(kernels.copy, value, target, rows, columns);

  if (value.column_stride == 1 && target.column_stride == 1)
    return call(kernels.narrow, quantizer_, value, target, rows, columns);
  for (int64_t row = 0; row < rows; ++row) {  // each element is a row of its own
    const auto column_of = [&](const Matrix& matrix, DType type) {
      return Matrix{from_corner(matrix, type, row, 0).data, matrix.column_stride, 1};
    };
    call(kernels.narrow, quantizer_, column_of(value, DType::float32), column_of(target, type_), columns, 1);
  }
}

void MapProgram::look_up(const Kernels& kernels, const Matrix& input, const Matrix& output, int64_t rows,
                         int64_t columns) const {
  if (size_of(type_) == 1 && columns >= kernels.lanes && input.column_stride == 1 && output.column_stride == 1) {
    return call(kernels.look_up, reinterpret_cast<const uint8_t*>(table_.get()), input, output, rows, columns);
  }
  call(look_up_elements, type_, table_.get(), input, output, rows, columns);
}

// Short dense rows beside a value for each column, as when the colours of a picture are normalised: several rows are
// taken as one, and the values repeated to match. Returns false, having done nothing, for any other operands.
bool MapProgram::run_joined(const Kernels& kernels, const Matrix* inputs, const Matrix& output, int64_t rows,
                            int64_t columns) const {
  constexpr int64_t row_floats = joined_rows * 16;
  std::array<float, 4 * row_floats> stack;
  float* repeated = room_for_calls(stack);
  int64_t used = 0;
  std::array<Matrix, most_operands> joined;
  std::array<Matrix, most_operands> rest;
  const int64_t whole = rows / joined_rows * joined_rows;
  for (const Entry& entry : entries_) {
    if (entry.kind != Kind::input) continue;
    const Matrix& input = inputs[entry.arguments[0]];
    Matrix& wide = joined[entry.arguments[0]] = {input.data, input.row_stride * joined_rows, input.column_stride};
    rest[entry.arguments[0]] = from_corner(input, entry.type, whole, 0);
    if (is_one_row(input, columns)) continue;
    if (input.row_stride != 0 || entry.type != DType::float32 || used == std::ssize(stack)) return false;
    wide = {repeated + std::exchange(used, used + row_floats), 0, 1};
    call(kernels.copy, input, {wide.data, columns, 1}, joined_rows, columns);
  }
  if (!is_one_row(output, columns)) return false;
  run(kernels, joined.data(), {output.data, output.row_stride * joined_rows, output.column_stride}, rows / joined_rows,
      columns * joined_rows);
  if (whole < rows) run(kernels, rest.data(), from_corner(output, type_, whole, 0), rows - whole, columns);
  return true;
}

void MapProgram::run(const Kernels& kernels, const Matrix* inputs, const Matrix& output, int64_t rows,
                     int64_t columns) const {
  const auto is_input = [](const Entry& entry) { return entry.kind == Kind::input; };
  const bool is_one_line = is_one_row(output, columns) && std::ranges::all_of(entries_, [&](const Entry& entry) {
                             return !is_input(entry) || is_one_row(inputs[entry.arguments[0]], columns);
                           });
  if (is_one_line && rows > 1) return run(kernels, inputs, output, 1, rows * columns);
  if (table_) return look_up(kernels, inputs[0], output, rows, columns);
  if (pair_ && output.column_stride == 1) {
    BytePair pair = *pair_;
    pair.a.elements = inputs[entries_[0].arguments[0]];
    pair.b.elements = inputs[entries_[1].arguments[0]];
    pair.result = output;
    if (pair.a.elements.column_stride == 1 && pair.b.elements.column_stride == 1)
      return call(kernels.combine_bytes, pair, rows, columns);
  }
  if (columns < kernels.lanes && rows >= 4 * joined_rows && run_joined(kernels, inputs, output, rows, columns)) return;
  // Very short rows would waste most of each vector, so there the vectors run down the columns.
  if (columns < 4 && rows > kernels.lanes) {
    const auto flip = [](const Matrix& matrix) { return Matrix{matrix.data, matrix.column_stride, matrix.row_stride}; };
    std::array<Matrix, most_operands> flipped;
    for (const Entry& entry : entries_) {
      if (is_input(entry)) flipped[entry.arguments[0]] = flip(inputs[entry.arguments[0]]);
    }
    return run(kernels, flipped.data(), flip(output), columns, rows);  // NOLINT(readability-suspicious-call-argument)
  }
  // A single instruction needs no temporaries, and so no blocks.
  bool is_direct = type_ == DType::float32 && output.column_stride == 1;
  for (size_t index = 0; is_direct && index + 1 < entries_.size(); ++index) {
    const Entry& entry = entries_[index];
    is_direct = entry.kind == Kind::input ? is_readable(inputs[entry.arguments[0]], entry.type)
                                          : entry.kind != Kind::instruction;
  }
  const int64_t block_columns = is_direct ? columns : std::min(columns, block_floats_);
  const int64_t block_rows = is_direct ? rows : block_floats_ / block_columns;
  for (int64_t row = 0; row < rows; row += block_rows) {
    for (int64_t column = 0; column < columns; column += block_columns) {
      run_block(kernels, inputs, output, row, column, std::min(block_rows, rows - row),
                std::min(block_columns, columns - column));
    }
  }
}

}  // namespace tercel::cpu
