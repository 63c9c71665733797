// What the files of primitives share. Each primitive is an overload of `compute`.
#pragma once

#include <span>

#include "graph/graph.hpp"

namespace tercel::reference {

using Inputs = std::span<const Array>;

// A dense array seen as [outer, length, inner], where `length` spans axes `first` up to, but without, `last`.
struct Lines {
  Lines(const Dims& shape, int first, int last)
      : outer(shape.slice(0, first).count()),
        length(shape.slice(first, last).count()),
        inner(shape.slice(last, shape.rank()).count()) {}
  int64_t count() const { return outer * inner; }
  int64_t position(int64_t line, int64_t i) const { return (line / inner * length + i) * inner + line % inner; }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

template <class Visit>
void for_each_position(const Dims& shape, const Visit& visit) {
  Dims at = Dims::filled(shape.rank(), 0);
  for (bool more = shape.count() > 0; more; more = advance(at, shape)) visit(at);
}

template <class T>
T& element(const Array& x, const Dims& at) {
  return reinterpret_cast<T*>(x.data)[x.layout.position(at)];
}

// primitives.cpp. The primitive writes `result`, and then any expression writes `output`. The two may be one array.
void evaluate_through(const Node& node, Inputs inputs, const Array& result, const Array& output);

// indexing.cpp
void compute(const Gather& gather, Inputs in, const Array& out);
void compute(const Scatter& scatter, Inputs in, const Array& out);
void compute(const NonZero& non_zero, Inputs in, const Array& out);
void compute(const Sort& sort, Inputs in, const Array& out);

// windows.cpp
void compute(const Dot& dot, Inputs in, const Array& out);
void compute(const Depthwise& depthwise, Inputs in, const Array& out);
void compute(const Pool& pool, Inputs in, const Array& out);
void compute(const Resize& resize, Inputs in, const Array& out);

// sequences.cpp
void compute(const Normalize& rule, Inputs in, const Array& out);
void compute(const Attention& rule, Inputs in, const Array& out);
void compute(const Recurrent& rule, Inputs in, const Array& out);

// suppress.cpp
void compute(const Suppress& rule, Inputs in, const Array& out);

}  // namespace tercel::reference
