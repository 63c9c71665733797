#pragma once

#include "base/memory.hpp"

namespace tercel {

// If `part` is of a mapped file, its pages stop counting as this process's memory until they are read again. That goes
// for those round it too, which the system maps along with any that is read.
void release_file_pages(const SharedBytes& part);

}  // namespace tercel
