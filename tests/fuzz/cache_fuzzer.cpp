// The disk cache. An input's first byte says how much of the rest is a value to store, and how the file is then damaged
// by what remains. The cache must give back that very value, or nothing.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <sstream>

#include "base/disk_cache.hpp"
#include "support/folder.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const std::string_view rest(reinterpret_cast<const char*>(data) + 1, size - 1);
  const std::string_view value = rest.substr(0, data[0] / 4);
  const std::string_view damage = rest.substr(value.size());
  const std::string key(value.substr(0, value.size() / 2));

  const tercel::test::CacheFolder folder;
  tercel::store_cached(key, value);
  if (tercel::load_cached(key) != value) std::abort();

  const std::filesystem::path file = std::filesystem::directory_iterator(folder.path())->path();
  std::string content = (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
  switch (data[0] % 4) {
    case 0: content = damage; break;
    case 1: content += damage; break;
    case 2: content.resize(damage.size()); break;
    default:
      for (size_t i = 0; i < std::min(damage.size(), content.size()); ++i) content[i] ^= damage[i];
  }
  folder.write(file.filename(), content);
  if (tercel::load_cached(key).value_or(std::string(value)) != value) std::abort();
  return 0;
}
