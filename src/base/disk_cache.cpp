// A file holds a checksum of the rest, then the key's length, the whole key, and the value. It is written as a draft
// and renamed, so that a reader never sees it change.
#include "base/disk_cache.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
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
constexpr std::string_view draft_extension = ".program-draft";
constexpr uintmax_t most_bytes = uintmax_t{512} << 20U;
constexpr int digest_size = 16;

std::string digest(std::string_view bytes) {
  return text(std::hex, std::setw(digest_size), std::setfill('0'), std::hash<std::string_view>()(bytes));
}

std::string heading_of(std::string_view key) { return text(std::ssize(key), ':', key); }

// Empty if there is nowhere to put it.
fs::path file_of(std::string_view key) {
  for (const auto& [variable, below] :
       {std::pair{"TERCEL_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "tercel"}, {"HOME", ".cache/tercel"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return fs::path(folder) / below / text(digest(key), extension);
  }
  return {};
}

// Keeps the files that were used last, and the drafts whose writers may still live. Others prune at the same time.
void prune(const fs::path& folder) {
  const auto abandoned = fs::file_time_type::clock::now() - std::chrono::minutes(1);
  std::error_code gone;
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path kind = entry.path().extension();
    if (kind == extension) files.emplace_back(entry.last_write_time(gone), entry.path());
    if (kind == draft_extension && entry.last_write_time(gone) < abandoned) fs::remove(entry, gone);
  }
  std::ranges::sort(files, std::greater());
  uintmax_t total = 0;
  for (const auto& [time, file] : files) {
    const uintmax_t bytes = fs::file_size(file, gone);
    total += gone ? 0 : bytes;
    if (total > most_bytes) fs::remove(file, gone);
  }
}

}  // namespace

std::optional<std::string> load_cached(std::string_view key) {
  const fs::path file = file_of(key);
  try {
    const SharedBytes mapped = map_file(file);
    const std::string_view all(reinterpret_cast<const char*>(mapped.bytes.data()), mapped.bytes.size());
    const std::string_view rest = all.substr(std::min<size_t>(digest_size, all.size()));
    const std::string heading = heading_of(key);
    if (!all.starts_with(digest(rest)) || !rest.starts_with(heading)) return std::nullopt;
    std::error_code ignored;
    fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
    return std::string(rest.substr(heading.size()));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void store_cached(std::string_view key, std::string_view value) {
  const fs::path file = file_of(key);
  if (file.empty()) return;
  const fs::path draft = text(file.string(), '.', getpid(), '.', std::this_thread::get_id(), draft_extension);
  const std::string rest = text(heading_of(key), value);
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
