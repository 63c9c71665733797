// Many float32 weights were trained or published in 16 bits. Kept so, they lose nothing and stream twice as fast.
#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/kernels/kernels.hpp"
#include "graph/constant.hpp"

namespace tercel::cpu {

// The narrowest that holds every one of `weights` exactly. It is kept with the constant. If the weights had to be read
// for that, `elements` is left holding them.
Storage exact_storage(const Constant& weights, Constant::Elements& elements);

// Whether `weights` stay finite in 16 bits. `elements` is as above.
bool fits_range(Storage storage, const Constant& weights, Constant::Elements& elements);

inline const char* name_of(Storage narrow) { return narrow == Storage::float16 ? "float16" : "bfloat16"; }

// `storage` is narrow, and holds them all.
void store_narrow(const Kernels& kernels, Storage storage, std::span<const float> weights, uint16_t* to);

}  // namespace tercel::cpu
