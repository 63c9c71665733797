#include "backends/cpu/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>

#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

// Version 2 has "QUOTA PERIOD" or "max PERIOD" in one file. Version 1 has two files, and -1 for no quota.
std::optional<int> quota_in(const std::filesystem::path& group, bool unified) {
  int64_t quota = 0;
  int64_t period = 0;
  if (unified) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), most_threads));
}

}  // namespace

std::optional<int> cgroup_cores(const std::filesystem::path& root) {
  std::optional<int> least;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(std::getline(std::getline(groups, id, ':'), controllers, ':'), path)) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // In a container the path may be the host's, and only its top exists.
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const auto cores = quota_in(root / "sys/fs/cgroup" / controllers / group, unified);
      if (cores && (!least || cores < least)) least = cores;
      if (group.empty()) break;
    }
  }
  return least;
}

int default_threads() {
  const char* setting = std::getenv("TERCEL_THREADS");
  if (setting != nullptr && *setting != '\0') {
    const std::string_view digits(setting);
    int threads = 0;
    if (std::from_chars(digits.begin(), digits.end(), threads).ptr != digits.end() || threads < 1 ||
        threads > most_threads) {
      invalid_argument("TERCEL_THREADS: \"", digits, "\" is not a number from 1 to ", most_threads);
    }
    return threads;
  }
  cpu_set_t mask;
  // The call fails only where the machine has more cores than the mask has bits.
  const int cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : most_threads;
  return std::min(cores, cgroup_cores().value_or(most_threads));
}

int64_t cache_bytes() {
  // Many Arm boards report no size.
  static const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? reported : int64_t{512} << 10;
}

}  // namespace tercel::cpu
