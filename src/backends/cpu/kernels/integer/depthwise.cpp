// The taps of one column of the window share a lane, so that the dot instruction takes them at once. A strip walks
// along a row, interleaves each column of inputs once in registers, and adds it to all the outputs that it touches.
#include "backends/cpu/kernels/integer/arithmetic.hpp"
#include "backends/cpu/kernels/integer/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// One vector of terms makes this many of groups.
constexpr int planes = group;

// Moves each four terms into the block of 16 bytes from which interleaving takes them to their own lanes.
HWY_INLINE Terms dealt(Terms x) {
  if constexpr (lanes == 4) return x;
  const hn::Repartition<hwy::SignedFromSize<4 * sizeof(Term)>, decltype(terms)> fours;
  const auto place = hn::Iota(fours, 0);
  const auto order = hn::ShiftLeft<lanes / 8>(place & hn::Set(fours, planes - 1)) + hn::ShiftRight<planes / 2>(place);
  return hn::BitCast(terms, hn::TableLookupLanes(hn::BitCast(fours, x), hn::IndicesFromVec(fours, order)));
}

HWY_INLINE void interleave(const Terms (&rows)[group], Ints (&groups)[planes]) {
  const hn::Repartition<int16_t, decltype(terms)> words;
  const auto half = [](auto d, auto a, auto b, bool is_upper) TERCEL_INLINE_LAMBDA {
    return is_upper ? hn::InterleaveUpper(d, hn::BitCast(d, a), hn::BitCast(d, b))
                    : hn::InterleaveLower(d, hn::BitCast(d, a), hn::BitCast(d, b));
  };
  TERCEL_UNROLL
  for (int i = 0; i < planes; ++i) {
    if constexpr (group == 2) {
      groups[i] = hn::BitCast(ints, half(terms, rows[0], rows[1], i == 1));
    } else {
      const auto first = half(terms, rows[0], rows[1], i >= 2);
      groups[i] =
          hn::BitCast(ints, half(words, first, half(terms, rows[2 % group], rows[3 % group], i >= 2), i % 2 == 1));
    }
  }
}

// `Stack` pieces from as many rows. Only the narrowest pieces may be ragged.
template <int Stack, class D, class T>
HWY_INLINE hn::Vec<D> load_stacked(D d, const T* const* rows, int64_t at, const Part& used) {
  if constexpr (Stack > 1) {
    const hn::Half<D> half;
    return hn::Combine(d, load_stacked<Stack / 2>(half, rows + Stack / 2, at, used),
                       load_stacked<Stack / 2>(half, rows, at, used));
  } else if constexpr (hn::MaxLanes(D()) == lanes) {
    return used.load(d, rows[0] + at);
  } else {
    return hn::LoadU(d, rows[0] + at);
  }
}

// Outputs that lie a vector of terms wide. Fewer channels fill it by taking `Stack` rows at once.
struct Strip {
  const IntegerWindow& window;
  const IntegerSink& sink;
  int64_t first_row;
  int64_t rows;
  int64_t channel;
};

// A square window, whose columns are neighbours or lie as far apart as its outputs, with so many parts of weights. Its
// sink packs bytes if its inputs are bytes. A `Size` of 1 takes any window and sink, a column at a time.
template <class T, int Size, int Stride, int Parts>
struct Form {
  using Element = T;
  static constexpr int size = Size, stride = Stride, parts = Parts;
};

template <class F, int Stack>
class Walker {
 public:
  HWY_INLINE Walker(const IntegerWindow& window, const IntegerSink& sink, int64_t channel)
      : window_(window), sink_(sink), channel_(channel), used_(least(lanes, window.channels - channel)) {
    TERCEL_UNROLL
    for (int v = 0; v < vectors; ++v) start_[v] = first_sum(sink, channel + v * lanes, last());
    TERCEL_UNROLL
    for (int i = 0; i < (size > 1 ? groups * F::parts * size * vectors : 0); ++i)
      weights_[i / vectors][i % vectors] = stored_weights(i / vectors, i % vectors);
  }

  // The rows of the stack lie `apart`.
  HWY_INLINE void walk(int64_t row, int64_t apart) {
    const T* own[size * Stack];
    const T** rows = size > 1 ? own : static_cast<const T**>(window_.scratch);
    const Taps& down = window_.vertical;
    const auto* image = reinterpret_cast<const T*>(window_.input.data) + channel_;
    const int64_t count = height() * Stack;
    _Pragma("GCC unroll 12") for (int64_t i = 0; i < count; ++i) {
      const int64_t turned = i / Stack + window_.first_tap_row;
      const int64_t tap = turned < height() ? turned : turned - height();
      const int64_t y = down.first + (row + i % Stack * apart) * down.stride + tap * down.dilation;
      const bool is_inside = y >= 0 && y < window_.input.height;
      rows[i] = is_inside ? image + y * window_.input.row_stride : static_cast<const T*>(window_.zeros);
    }
    const int64_t phases = size > 1 ? window_.horizontal.dilation : 1;
    for (int64_t phase = 0; phase < least(phases, window_.columns); ++phase)
      walk_phase(rows, row, apart, phase, phases);
  }

 private:
  using T = typename F::Element;
  static constexpr int size = F::size;
  static constexpr int vectors = planes / Stack;
  static constexpr int groups = (size + group - 1) / group;
  // The outputs that one column touches.
  static constexpr int pending = (size + F::stride - 1) / F::stride;
  using Sums = Ints[pending][planes];

  HWY_INLINE int64_t height() const { return size > 1 ? size : window_.vertical.count; }
  HWY_INLINE Ints stored_weights(int64_t row, int v) const {
    return hn::LoadU(ints, window_.weights + row * window_.weight_stride + channel_ + v * lanes);
  }
  HWY_INLINE auto last() const {
    if constexpr (vectors == 1) {
      return used_;
    } else {
      return Whole();
    }
  }

  HWY_INLINE void walk_phase(const T* const* rows, int64_t row, int64_t apart, int64_t phase, int64_t phases) {
    const Taps& across = window_.horizontal;
    const int64_t x_step = size > 1 ? F::stride * phases : across.stride;
    const int64_t input_stride = window_.input.pixel_stride;
    const int64_t output_step = phases * sink_.pixel_stride;
    IntegerSink stacked = sink_;
    stacked.pixel_stride = apart * window_.row_stride;
    Sums sums;
    TERCEL_UNROLL
    for (int i = 0; i < pending * planes; ++i) sums[i / planes][i % planes] = start_[i % vectors];
    // The first few sums are of outputs before the row.
    int64_t column = phase - (pending - 1) * phases;
    int64_t x = across.first + phase;
    int64_t at = x * input_stride;
    int64_t offset = row * window_.row_stride + column * sink_.pixel_stride;
    const auto advance = [&](bool is_clear) TERCEL_INLINE_LAMBDA {
      const int64_t reads = size > 1 ? F::stride : across.count;
      _Pragma("GCC unroll 2") for (int64_t tap = 0; tap < reads; ++tap) {
        const int64_t shift = size > 1 ? tap : tap * across.dilation;
        const bool is_inside = is_clear || (x + shift >= 0 && x + shift < window_.input.width);
        add_column(sums, rows, is_inside, at + shift * input_stride, tap);
      }
      shift_out(sums, is_clear || column >= 0, stacked, offset);
      at += x_step * input_stride;
      offset += output_step;
    };
    // The last x at which a round meets no border, and leaves one more output.
    const int64_t last_clear = least(window_.input.width - F::stride - (pending - 1) * x_step,
                                     x + (window_.columns - 1 - pending * phases - column) * F::stride);
    for (; column < window_.columns; column += phases, x += x_step) {
      // Each round leaves the sums in the registers in which it found them.
      if (size == 3 && column >= 0 && x >= 0) {
        for (; x <= last_clear; column += pending * phases, x += pending * x_step) {
          TERCEL_UNROLL
          for (int i = 0; i < pending; ++i) advance(true);
        }
      }
      advance(false);
    }
  }

  HWY_INLINE void shift_out(Sums& sums, bool exists, const IntegerSink& stacked, int64_t offset) const {
    Ints done[Stack][vectors];
    TERCEL_UNROLL
    for (int i = 0; i < planes; ++i) {
      done[i / vectors][i % vectors] = sums[pending - 1][i];
      TERCEL_UNROLL
      for (int age = pending - 1; age >= 0; --age)
        sums[age][i] = age > 0 ? sums[most(age - 1, 0)][i] : start_[i % vectors];
    }
    if (!exists) return;
    if constexpr (size > 1 && sizeof(T) == 1) {
      finish_bytes(done, stacked, stacked.scales + channel_, static_cast<uint8_t*>(stacked.data) + channel_ + offset,
                   last(), false);
    } else {
      finish(done, stacked, offset, channel_, last());
    }
  }

  // Adds it as tap number `tap`, and for a square window also as those that are whole strides further.
  HWY_INLINE void add_column(Sums& sums, const T* const* rows, bool is_inside, int64_t at, int64_t tap) const {
    const int64_t count = height();
    const int64_t parts = size > 1 ? F::parts : window_.parts;
    _Pragma("GCC unroll 3") for (int64_t top = 0; top < count; top += group) {
      Ints columns[planes];
      if (is_inside) {
        Terms lines[group];
        TERCEL_UNROLL
        for (int i = 0; i < group; ++i) {
          const T* const* stack = rows + least(top + i, count - 1) * Stack;
          lines[i] = dealt(as_terms(load_stacked<Stack>(hn::Rebind<T, decltype(terms)>(), stack, at, used_)));
        }
        interleave(lines, columns);
      } else {
        TERCEL_UNROLL
        for (Ints& column : columns) column = hn::BitCast(ints, hn::Set(terms, static_cast<Term>(window_.zero_term)));
      }
      _Pragma("GCC unroll 2") for (int64_t part = 0; part < parts; ++part) {
        const int64_t first = (top / group * parts + part) * (size > 1 ? size : window_.horizontal.count) + tap;
        TERCEL_UNROLL
        for (int i = 0; i < pending * planes; ++i) {
          const int later = i / planes * F::stride;
          if (size > 1 && tap + later >= size) break;
          Ints& sum = sums[i / planes][i % planes];
          sum = multiply_add(columns[i % planes],
                             size > 1 ? weights_[first + later][i % vectors] : stored_weights(first, i % vectors), sum);
        }
      }
    }
  }

  Ints start_[vectors];
  Ints weights_[groups * F::parts * size][vectors];
  const IntegerWindow& window_;
  const IntegerSink& sink_;
  int64_t channel_;
  Part used_;
};

template <class F, int Stack>
HWY_NOINLINE void walk_strip(const Strip& strip) {
  const IntegerWindow window = strip.window;  // copies, which the stores cannot alias
  const IntegerSink sink = strip.sink;
  Walker<F, Stack> walker(window, sink, strip.channel);
  const int64_t end = strip.first_row + strip.rows;
  // The last stack moves back to end with the rows, and too few rows are taken one at a time.
  const bool fills = end >= Stack;
  for (int64_t row = strip.first_row; row < end; row += fills ? Stack : 1)
    walker.walk(fills ? least(row, end - Stack) : row, fills ? 1 : 0);
}

template <class F>
void walk_window(const IntegerWindow& window, const IntegerSink& sink) {
  // Strips share cache lines, so they take turns on a few rows.
  constexpr int64_t near_bytes = 24 << 10;
  const int64_t chunk = most(near_bytes / (window.input.width * window.channels * window.vertical.stride) / 4, 1) * 4;
  for (int64_t row = 0; row < window.rows; row += chunk) {
    Strip strip{window, sink, row, least(chunk, window.rows - row), 0};
    for (int64_t done = 0; done < window.channels;) {
      const int64_t left = window.channels - done;
      if (window.channels >= term_lanes && (F::size == 5 || left > term_lanes - lanes)) {
        strip.channel = least(done, window.channels - term_lanes);
        walk_strip<F, 1>(strip);
        done += term_lanes;
      } else if constexpr (F::size != 5) {
        strip.channel = done;
        const bool takes_two = left >= 2 * lanes;
        takes_two ? walk_strip<F, planes / 2>(strip) : walk_strip<F, planes>(strip);
        done += takes_two ? 2 * lanes : lanes;
      }
    }
  }
}

template <class T, int Parts>
bool walk_square(const IntegerWindow& window, const IntegerSink& sink) {
  const auto [size, first, stride, dilation] = window.horizontal;
  if (window.parts != Parts || (sizeof(T) == 1 && !sink.packing.applies) || size != window.vertical.count ||
      stride * dilation > most(dilation, 2))
    return false;
  if (size == 3) {
    (stride == 1 ? walk_window<Form<T, 3, 1, Parts>> : walk_window<Form<T, 3, 2, Parts>>)(window, sink);
  } else if (size == 5 && window.channels >= term_lanes) {
    (stride == 1 ? walk_window<Form<T, 5, 1, Parts>> : walk_window<Form<T, 5, 2, Parts>>)(window, sink);
  }
  return size == 3 || (size == 5 && window.channels >= term_lanes);
}

}  // namespace

void integer_depthwise(const IntegerWindow& window, const IntegerSink& sink) {
  with_image_element(window.element, [&]<class T>(Type<T>) {
    if (walk_square<T, 1>(window, sink)) return;
    if constexpr (group == 4 && !hwy::IsSigned<T>()) {  // unsigned weights come with unsigned images
      if (walk_square<T, 2>(window, sink)) return;
    }
    walk_window<Form<T, 1, 1, 1>>(window, sink);
  });
}

}  // namespace tercel::cpu::TERCEL_ISA
