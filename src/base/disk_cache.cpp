// A file holds a checksum of the rest, then the whole key, and then the value.
#include "base/disk_cache.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iomanip>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "base/memory.hpp"

namespace tercel {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".program";
constexpr uintmax_t most_bytes = uintmax_t{512} << 20U;
constexpr int digest_size = 16;

std::string digest(std::string_view bytes) {
  return text(std::hex, std::setw(digest_size), std::setfill('0'), std::hash<std::string_view>()(bytes));
}

// Empty if there is nowhere to put it.
fs::path file_of(std::string_view key) {
  for (const auto& [variable, below] :
       {std::pair{"TERCEL_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "tercel"}, {"HOME", ".cache/tercel"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return fs::path(folder) / below / text(digest(key), extension);
  }
  return {};
}

// Keeps the files that were used last.
void prune(const fs::path& folder) {
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == extension) files.emplace_back(entry.last_write_time(), entry.path());
  }
  std::ranges::sort(files, std::greater());
  uintmax_t total = 0;
  for (const auto& [time, file] : files) {
    total += fs::file_size(file);
    if (total > most_bytes) fs::remove(file);
  }
}

}  // namespace

std::optional<std::string> load_cached(std::string_view key) {
  const fs::path file = file_of(key);
  try {
    const SharedBytes mapped = map_file(file);
    const std::string_view all(reinterpret_cast<const char*>(mapped.bytes.data()), mapped.bytes.size());
    const std::string_view rest = all.substr(std::min<size_t>(digest_size, all.size()));
    if (!all.starts_with(digest(rest)) || !rest.starts_with(key)) return std::nullopt;
    std::error_code ignored;
    fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
    return std::string(rest.substr(key.size()));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void store_cached(std::string_view key, std::string_view value) {
  const fs::path file = file_of(key);
  if (file.empty()) return;
  const fs::path draft = text(file.string(), '.', getpid(), '.', std::this_thread::get_id(), extension);
  const std::string rest = text(key, value);
  try {
    fs::create_directories(file.parent_path());
    // A short write fails the checksum later.
    std::ofstream(draft, std::ios::binary) << digest(rest) << rest;
    fs::rename(draft, file);
    prune(file.parent_path());
  } catch (const fs::filesystem_error&) {
    std::error_code ignored;
    fs::remove(draft, ignored);
  }
}

}  // namespace tercel
