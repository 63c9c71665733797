#include "backends/cpu/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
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

std::filesystem::path folder_of(int core, const std::filesystem::path& root) {
  return root / "sys/devices/system/cpu" / text("cpu", core);
}

// The number that a file begins with, or 0.
int64_t number_in(const std::filesystem::path& file) {
  int64_t number = 0;
  std::ifstream(file) >> number;
  return number;
}

}  // namespace

std::vector<int> big_cores(std::vector<int> cores, const std::filesystem::path& root) {
  const auto capacity = [&](int core) { return number_in(folder_of(core, root) / "cpu_capacity"); };
  std::vector<int64_t> capacities(cores.size());
  std::ranges::transform(cores, capacities.begin(), capacity);
  const int64_t least = std::ranges::min(capacities);
  if (least > 0 && 4 * least < 3 * std::ranges::max(capacities))
    std::erase_if(cores, [&](int core) { return capacity(core) == least; });
  return cores;
}

std::optional<int64_t> cache_share(int core, const std::filesystem::path& root) {
  for (int index = 0; index < 4; ++index) {
    const auto cache = folder_of(core, root) / "cache" / text("index", index);
    const int64_t kibibytes = number_in(cache / "size");
    if (number_in(cache / "level") != 2 || kibibytes <= 0) continue;
    std::string mask;  // in hexadecimal digits and commas
    std::ifstream(cache / "shared_cpu_map") >> mask;
    int sharers = 0;
    for (const char& digit : mask) {
      unsigned bits = 0;
      std::from_chars(&digit, &digit + 1, bits, 16);
      sharers += std::popcount(bits);
    }
    return kibibytes * 1024 / std::max(sharers, 1);
  }
  return std::nullopt;
}

std::vector<int> preferred_cores() {
  cpu_set_t mask;
  // The call fails only where the machine has more cores than the mask has bits.
  const bool is_known = sched_getaffinity(0, sizeof mask, &mask) == 0;
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!is_known || CPU_ISSET(core, &mask)) cores.push_back(core);
  }
#ifdef __aarch64__
  return big_cores(cores);
#else
  return cores;
#endif
}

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
  return std::min(static_cast<int>(preferred_cores().size()), cgroup_cores().value_or(most_threads));
}

int64_t cache_bytes() {
  static const int64_t bytes = [] {
    // The C library knows it on x86 only, and many Arm boards do not tell the kernel either.
    constexpr int64_t usual = int64_t{256} << 10;
    const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
    return reported > 0 ? reported : std::max(cache_share(preferred_cores().front()).value_or(usual), usual / 2);
  }();
  return bytes;
}

}  // namespace tercel::cpu
