#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "tercel/model.hpp"

// libFuzzer's own mutation, in place. Returns the new size.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most_size);

namespace tercel::test {

using Loader = std::function<Model(const Limits& limits)>;

// Loads a model and runs it on made-up inputs, which `seed` varies. Only a tercel::Error is caught, so whatever else
// goes wrong is a finding.
void exercise(const Loader& load, uint64_t seed);
// The same for a file's content.
void exercise(std::span<const uint8_t> file);

// A number at which sizes, axes and counts tend to go wrong.
int64_t awkward_number(uint64_t choice);

}  // namespace tercel::test
