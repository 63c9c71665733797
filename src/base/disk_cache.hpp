// Bytes that are kept between processes, in TERCEL_CACHE_DIR or else the user's cache folder. Nothing here fails: what
// cannot be read, or is not just what was stored, is absent, and what cannot be written is lost.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tercel {

std::optional<std::string> load_cached(std::string_view key);
void store_cached(std::string_view key, std::string_view value);

}  // namespace tercel
