// What the system says about this machine.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace tercel::cpu {

inline constexpr int most_threads = 256;

// The cores' worth of time, rounded up, that the tightest cgroup above this process allows; none if there is no quota.
// Reads proc/self/cgroup and sys/fs/cgroup, of version 1 or 2, under `root`.
std::optional<int> cgroup_cores(const std::filesystem::path& root = "/");

// Those of `cores` that are worth waiting for: all but the weakest kind, if that is much weaker than the strongest.
// Reads sys/devices/system/cpu under `root`, as does the next.
std::vector<int> big_cores(std::vector<int> cores, const std::filesystem::path& root = "/");
// The share of its second-level cache that `core` has, if the system tells.
std::optional<int64_t> cache_share(int core, const std::filesystem::path& root = "/");

// The cores in this thread's affinity mask; on Arm, only the big ones.
std::vector<int> preferred_cores();

// TERCEL_THREADS, or else the preferred cores, as far as the cgroup quota allows.
int default_threads();

// The size of one core's second-level cache.
int64_t cache_bytes();

}  // namespace tercel::cpu
