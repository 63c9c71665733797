// What a TFLite or Circle file says about its own use, if it has metadata.
#pragma once

#include <cstddef>
#include <filesystem>

#include "labels.hpp"
#include "tercel/image.hpp"

namespace tercel::cli {

// Sets the mean and the deviation by which the pixels of input number `index` become real values.
void read_scaling(const std::filesystem::path& model, size_t index, ImageOptions& options);
// The classes along the last axis of output number `index`. It warns if the file names a list that it lacks.
Labels labels_in(const std::filesystem::path& model, size_t index);

}  // namespace tercel::cli
