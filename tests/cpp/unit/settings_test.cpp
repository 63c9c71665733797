// What a session takes from its surroundings: the device, the instruction set and the number of threads.
#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "backends/cpu/machine.hpp"
#include "base/error.hpp"
#include "support/errors.hpp"
#include "support/folder.hpp"
#include "support/sketch.hpp"
#include "support/variable.hpp"

namespace tercel::test {
namespace {

int threads_of_session(int asked = 0) { return Sketch().session(Device::cpu(), asked).threads(); }

using Files = std::map<std::string, std::string>;

// What `read` makes of a root that holds only `files`.
template <class Read>
auto with_root(const Files& files, const Read& read) {
  const Folder folder;
  const std::filesystem::path& root = folder.path();
  for (const auto& [path, content] : files) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << content << '\n';
  }
  return read(root);
}

std::optional<int> cgroup_cores_with(const Files& files) { return with_root(files, cpu::cgroup_cores); }

// A capacity of 0 is one that the system does not tell.
std::vector<int> big_cores_among(const std::vector<int>& capacities) {
  Files files;
  std::vector<int> cores;
  for (const int capacity : capacities) {
    if (capacity > 0) files[text("sys/devices/system/cpu/cpu", cores.size(), "/cpu_capacity")] = text(capacity);
    cores.push_back(static_cast<int>(cores.size()));
  }
  return with_root(files, [&](const auto& root) { return cpu::big_cores(cores, root); });
}

TEST(BigCores, LeaveOutTheWeakestKindIfItIsMuchWeaker) {
  EXPECT_EQ(big_cores_among({414, 414, 1024, 1024}), (std::vector{2, 3}));
  EXPECT_EQ(big_cores_among({1024, 498, 160, 160}), (std::vector{0, 1}));
  EXPECT_EQ(big_cores_among({900, 1024}), (std::vector{0, 1}));
  EXPECT_EQ(big_cores_among({414, 414}), (std::vector{0, 1}));
  EXPECT_EQ(big_cores_among({0, 1024}), (std::vector{0, 1}));
}

TEST(CacheShare, IsTheSecondLevelOverTheCoresThatShareIt) {
  const std::string cache = "sys/devices/system/cpu/cpu4/cache/";
  const auto share = [](const auto& root) { return cpu::cache_share(4, root); };
  Files files{{cache + "index0/level", "1"}, {cache + "index0/size", "32K"}, {cache + "index2/level", "2"}};
  EXPECT_EQ(with_root(files, share), std::nullopt);
  files[cache + "index2/size"] = "1024K";
  EXPECT_EQ(with_root(files, share), 1024 << 10);
  files[cache + "index2/shared_cpu_map"] = "00,000000f0";
  EXPECT_EQ(with_root(files, share), 256 << 10);
}

TEST(Threads, FollowTheAffinityMask) {
  const Variable unset("TERCEL_THREADS", "");
  // A mask belongs to one thread.
  const std::jthread pinned([] {
    cpu_set_t mask;
    ASSERT_EQ(sched_getaffinity(0, sizeof mask, &mask), 0);
    EXPECT_EQ(threads_of_session(),
              std::min<int>(cpu::preferred_cores().size(), cpu::cgroup_cores().value_or(cpu::most_threads)));
    EXPECT_LE(threads_of_session(), CPU_COUNT(&mask));
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof mask, &mask), 0);
    EXPECT_EQ(threads_of_session(), 1);
  });
}

TEST(Threads, TheVariableBeatsTheMachineAndTheOptionBeatsBoth) {
  const Variable five("TERCEL_THREADS", "5");
  EXPECT_EQ(threads_of_session(), 5);
  EXPECT_EQ(threads_of_session(3), 3);
}

TEST(Threads, ABadCountIsAnError) {
  for (const char* value : {"0", "-1", "two", "2x", "99999999999"}) {
    const Variable bad("TERCEL_THREADS", value);
    EXPECT_TRUE(fails_with("TERCEL_THREADS", [] { threads_of_session(); })) << value;
  }
  EXPECT_TRUE(fails_with("-2", [] { threads_of_session(-2); }));
}

TEST(CgroupQuota, IsRoundedUpToWholeCores) {
  EXPECT_EQ(cgroup_cores_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "150000 100000"}}), 2);
}

TEST(CgroupQuota, TheTightestAncestorCounts) {
  EXPECT_EQ(cgroup_cores_with({{"proc/self/cgroup", "0::/a/b/c"},
                               {"sys/fs/cgroup/a/cpu.max", "300000 100000"},
                               {"sys/fs/cgroup/a/b/cpu.max", "800000 100000"},
                               {"sys/fs/cgroup/a/b/c/cpu.max", "max 100000"}}),
            3);
}

TEST(CgroupQuota, VersionOneInAContainerThatSeesTheHostsPath) {
  EXPECT_EQ(cgroup_cores_with({{"proc/self/cgroup", "5:cpuset:/docker/1\n4:cpu,cpuacct:/docker/1"},
                               {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000"},
                               {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000"}}),
            4);
}

TEST(CgroupQuota, MayBeAbsent) {
  EXPECT_EQ(cgroup_cores_with({}), std::nullopt);
  EXPECT_EQ(cgroup_cores_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "max 100000"}}), std::nullopt);
  EXPECT_EQ(cgroup_cores_with({{"proc/self/cgroup", "1:cpu:/"},
                               {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                               {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}}),
            std::nullopt);
}

TEST(Environment, NamesTheDevice) {
  const Variable reference("TERCEL_DEVICE", "reference");
  EXPECT_EQ(SessionOptions().device, Device::reference());
  const Variable bad("TERCEL_DEVICE", "abacus");
  EXPECT_TRUE(fails_with("TERCEL_DEVICE: the device \"abacus\" is not one of", [] { Device::from_environment(); }));
}

TEST(Environment, AnUnknownInstructionSetIsAnError) {
  const Variable bad("TERCEL_ISA", "mmx");
  EXPECT_TRUE(fails_with("TERCEL_ISA", [] { threads_of_session(); }));
}

TEST(Precision, ComesFromTheEnvironment) {
  const Variable unset("TERCEL_PRECISION", "");
  EXPECT_EQ(SessionOptions().precision, Precision::exact);
  const Variable fast("TERCEL_PRECISION", "fast");
  EXPECT_EQ(SessionOptions().precision, Precision::fast);
  const Variable bad("TERCEL_PRECISION", "rough");
  EXPECT_TRUE(fails_with("TERCEL_PRECISION: the precision \"rough\" is not one of", precision_from_environment));
}

}  // namespace
}  // namespace tercel::test
