// What the system says about this machine.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tercel::cpu {

inline constexpr int most_threads = 256;

// The cores' worth of time, rounded up, that the tightest cgroup above this process allows; none if there is no quota.
// Reads proc/self/cgroup and sys/fs/cgroup, of version 1 or 2, under `root`.
std::optional<int> cgroup_cores(const std::filesystem::path& root = "/");

// TERCEL_THREADS, or else the cores in the affinity mask, as far as the cgroup quota allows.
int default_threads();

// The size of one core's second-level cache.
int64_t cache_bytes();

}  // namespace tercel::cpu
