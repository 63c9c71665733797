#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <utility>

#include "backends/cpu/map_program.hpp"
#include "backends/cpu/steps.hpp"
#include "backends/cpu/tape.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

struct Operand {
  NodeId block;
  int64_t element_bytes;
  Strided layout;
};

void erase_axis(std::vector<Operand>& operands, int axis) {
  for (Operand& operand : operands) {
    operand.layout.shape.erase(axis);
    operand.layout.strides.erase(axis);
  }
}

// Brings the operands, of which the output is the last, to the fewest axes, but at least two: the kernels' rows and
// columns.
void simplify(std::vector<Operand>& operands) {
  const Dims& shape = operands.back().layout.shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const bool merges =
        axis + 1 < shape.rank() && std::ranges::all_of(operands, [&](const Operand& operand) {
          return operand.layout.strides[axis] == operand.layout.strides[axis + 1] * operand.layout.shape[axis + 1];
        });
    for (size_t i = 0; merges && i < operands.size(); ++i) operands[i].layout.shape[axis + 1] *= shape[axis];
    if (merges || shape[axis] == 1) erase_axis(operands, axis);
  }
  for (Operand& operand : operands) {
    while (operand.layout.rank() < 2) {
      operand.layout.strides.insert(0, operand.layout.rank() == 0 ? 1 : 0);
      operand.layout.shape.insert(0, 1);
    }
  }
  // An input that is transposed is best read along its dense axis, so that axis becomes the rows. But a call must have
  // enough to do, so a short axis gives way to the nearest long one.
  constexpr int64_t fewest_rows = 4;
  constexpr int64_t fewest_elements = 128;
  const int rank = shape.rank();
  int64_t rows = rank - 2;
  for (const Operand& operand : operands) {
    const Dims& strides = operand.layout.strides;
    const auto dense = std::find(strides.begin(), strides.end(), 1) - strides.begin();
    if (strides.back() == 0 || dense >= rank - 1) continue;
    rows = dense;
    break;
  }
  for (int axis = rank - 2; axis >= 0 && shape[rows] < fewest_rows && shape[rows] * shape.back() < fewest_elements;
       --axis) {
    if (shape[axis] > shape[rows]) rows = axis;
  }
  Dims order = Dims::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + rows, order.begin() + rows + 1, order.end() - 1);
  for (Operand& operand : operands) operand.layout = operand.layout.transposed(order);
}

void copy_matrix(DType type, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
  const auto array = [&](const Matrix& matrix) {
    return Array{
        type, {{rows, columns}, {matrix.row_stride, matrix.column_stride}}, reinterpret_cast<std::byte*>(matrix.data)};
  };
  copy_elements(array(from), array(to));
}

class ElementwiseKernel final : public Kernel {
 public:
  ElementwiseKernel(const Context& context, NodeId id)
      : kernels_(context.kernels), threads_(context.threads), type_(context.node(id).type) {
    const Node& node = context.node(id);
    std::vector<NodeId> values = operands_of(node);
    values.push_back(id);
    for (const NodeId value : values) {
      Strided layout = context.layout(value);
      for (int axis = 0; axis < layout.rank(); ++axis) layout.strides[axis] *= layout.shape[axis] > 1 ? 1 : 0;
      layout.shape = node.shape;
      operands_.push_back({context.placed.places[value].block, size_of(context.node(value).type), layout});
    }
    simplify(operands_);
    if (!node.as<Copy>()) program_.emplace(context.placed.graph, node);

    const Dims& shape = operands_.back().layout.shape;
    outer_ = shape.slice(0, shape.rank() - 2);
    rows_ = shape[shape.rank() - 2];
    columns_ = shape.back();
    const int64_t lines = outer_.count() * rows_;
    cycles_ =
        static_cast<double>(lines * context.vectors(columns_)) * (3 + (program_ ? program_->cycles_per_vector() : 0));
    by_columns_ = lines < 4 * int64_t{threads_} && columns_ > lines * column_granule;
    tasks_ = context.task_count(cycles_, by_columns_ ? columns_ / column_granule : lines);
  }

  double cycles() const { return cycles_; }
  int64_t tasks() const { return tasks_; }

  void run(const Frame& frame) const override {
    parallel_for(threads_, tasks_, [&](int64_t task, int /*thread*/) {
      const Range all_lines{0, outer_.count() * rows_};
      const Range lines = by_columns_ ? all_lines : part_of(all_lines, task, tasks_);
      const Range columns = by_columns_ ? part_of({0, columns_}, task, tasks_, column_granule) : Range{0, columns_};
      for (int64_t line = lines.begin; line < lines.end;) {
        const int64_t rows = std::min(lines.end - line, rows_ - line % rows_);
        run_matrix(frame, line, rows, columns);
        line += rows;
      }
    });
  }

 private:
  static constexpr int64_t column_granule = 64;

  void run_matrix(const Frame& frame, int64_t line, int64_t rows, Range columns) const {
    Dims at = operands_.back().layout.shape;
    for (int axis = at.rank() - 2; axis >= 0; --axis) line /= std::exchange(at[axis], line % at[axis]);
    at.back() = columns.begin;
    std::array<Matrix, most_operands> matrices;
    for (size_t i = 0; i < operands_.size(); ++i) {
      const auto& [block, element_bytes, layout] = operands_[i];
      matrices[i] = {reinterpret_cast<float*>(frame.blocks[block] + layout.position(at) * element_bytes),
                     layout.strides[at.rank() - 2], layout.strides.back()};
    }
    const Matrix& output = matrices[operands_.size() - 1];
    if (program_) return program_->run(kernels_, matrices.data(), output, rows, columns.size());
    const int64_t bytes = size_of(type_);
    if (rows == 1 && matrices[0].column_stride == 1 && output.column_stride == 1) {
      return call(move_bytes, reinterpret_cast<std::byte*>(output.data), reinterpret_cast<std::byte*>(matrices[0].data),
                  columns.size() * bytes);
    }
    if (bytes == sizeof(float)) return call(kernels_.copy, matrices[0], output, rows, columns.size());
    call(copy_matrix, type_, matrices[0], output, rows, columns.size());
  }

  const Kernels& kernels_;
  int threads_;
  DType type_;
  std::vector<Operand> operands_;
  std::optional<MapProgram> program_;
  Dims outer_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  bool by_columns_ = false;
  double cycles_ = 0;
  int64_t tasks_ = 0;
};

}  // namespace

Step make_elementwise_step(const Context& context, NodeId id) {
  auto kernel = std::make_unique<ElementwiseKernel>(context, id);
  const auto [cycles, tasks] = std::pair(kernel->cycles(), kernel->tasks());
  Step step = context.step_for(id);
  step.kernel = std::move(kernel);
  step.overwritable = step.reads = operands_of(context.node(id));
  return context.shortened(std::move(step), cycles, tasks);
}

}  // namespace tercel::cpu
