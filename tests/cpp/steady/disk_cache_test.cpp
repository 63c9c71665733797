#include "base/disk_cache.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <deque>
#include <fstream>
#include <vector>

#include "steady/child.hpp"
#include "support/folder.hpp"
#include "support/random.hpp"

namespace tercel::test {
namespace {

namespace fs = std::filesystem;

class DiskCache : public testing::Test {
 protected:
  std::vector<fs::path> files() const { return {fs::directory_iterator(folder_.path()), {}}; }

 private:
  CacheFolder folder_;
};

// Each key has values of many lengths, all of one letter.
std::string value_for(int key, int64_t blocks) { return std::string(blocks * 4096, static_cast<char>('a' + key)); }

void expect_whole_or_absent(int key) {
  const std::optional value = load_cached(std::to_string(key));
  EXPECT_TRUE(!value || (!value->empty() && *value == value_for(key, std::ssize(*value) / 4096)));
}

// The system kills the process in the midst of a write that passes this size.
void die_at(rlim_t bytes) {
  const rlimit none{};
  const rlimit size{bytes, bytes};
  setrlimit(RLIMIT_CORE, &none);
  setrlimit(RLIMIT_FSIZE, &size);
  std::signal(SIGXFSZ, [](int /*signal*/) { std::raise(SIGKILL); });
}

TEST_F(DiskCache, ServesProcessesThatShareItWhileSomeAreKilled) {
  constexpr int keys = 3;
  std::deque<pid_t> children;
  int killed = 0;
  for (int seed = 0; seed < 48 || !children.empty(); ++seed) {
    if (seed < 48) {
      children.push_back(start_child([&] {
        Random random(seed);
        if (seed % 2 == 0) die_at(random.between(1, 60 * 4096L));
        for (int round = 0; round < 40; ++round) {
          const int key = random.below(keys);
          store_cached(std::to_string(key), value_for(key, random.between(1, 64)));
          expect_whole_or_absent(random.below(keys));
        }
      }));
      if (children.size() < 4) continue;
    }
    const int status = status_of(children.front());
    children.pop_front();
    EXPECT_TRUE(status == 0 || status == SIGKILL) << status;
    killed += status == SIGKILL ? 1 : 0;
  }
  EXPECT_GE(killed, 20);

  // Only a draft that has lain for a while is taken to be abandoned.
  store_cached("0", value_for(0, 1));
  EXPECT_GT(files().size(), keys);
  for (const fs::path& file : files()) fs::last_write_time(file, fs::last_write_time(file) - std::chrono::minutes(2));
  store_cached("0", value_for(0, 1));
  EXPECT_EQ(files().size(), keys);
  for (int key = 0; key < keys; ++key) {
    EXPECT_TRUE(load_cached(std::to_string(key)));
    expect_whole_or_absent(key);
  }
}

TEST_F(DiskCache, AKeyDoesNotMatchOneThatBeginsWithItEvenIfTheirHashesCollide) {
  store_cached("key", "value");
  const fs::path shorter = files()[0];
  fs::remove(shorter);
  store_cached("key two", "value");
  fs::copy_file(files()[0], shorter);
  EXPECT_EQ(load_cached("key"), std::nullopt);
  EXPECT_EQ(load_cached("key two"), "value");
}

TEST_F(DiskCache, AFileThatIsCutOrChangedAnywhereIsAbsent) {
  store_cached("key", "value");
  const fs::path file = files()[0];
  std::string whole;
  std::getline(std::ifstream(file), whole, '\0');
  ASSERT_TRUE(whole.ends_with("value"));
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    ++changed[at];
    for (const std::string& content : {changed, whole.substr(0, at)}) {
      std::ofstream(file) << content;
      EXPECT_EQ(load_cached("key"), std::nullopt) << content;
    }
  }
}

}  // namespace
}  // namespace tercel::test
