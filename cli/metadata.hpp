// What a TFLite file says about its own use. A file of another format, or one without metadata, says nothing.
#pragma once

#include <cstddef>
#include <filesystem>

#include "image.hpp"
#include "labels.hpp"

namespace tercel::cli {

// How the pixels of input number `index` become real values.
Scaling scaling_in(const std::filesystem::path& model, size_t index);
// The classes along the last axis of output number `index`. It warns if the file names a list that it lacks.
Labels labels_in(const std::filesystem::path& model, size_t index);

}  // namespace tercel::cli
