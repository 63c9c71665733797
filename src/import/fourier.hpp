// Fast Fourier transforms, written in the primitives. A signal is float32 [..., samples, parts]: a real one has one
// part, and a complex one has its real and its imaginary part.
#pragma once

#include <cstdint>

#include "graph/ops.hpp"

namespace tercel {

enum class Spectrum : uint8_t {
  whole,
  one_sided,  // of a real signal: the first length / 2 + 1 bins
  inverse,    // the other way round, and divided by the length
};

// The complex spectrum of the signal, once that is cut, or extended with zeros, to `length`.
Value fourier_transform(Value signal, int64_t length, Spectrum kind);
// The real signal of `length` samples that has this one-sided spectrum.
Value real_signal(Value spectrum, int64_t length);

// [...] from [..., parts].
Value real_part(Value x);
Value imaginary_part(Value x);
Value complex_of(Value real, Value imaginary);

}  // namespace tercel
