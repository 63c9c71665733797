#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "backends/opencl/properties.hpp"

namespace tercel::opencl {

class KernelSource;

// The kernels that a context has compiled, by their text. Any thread may call any member.
class Programs {
 public:
  Programs(cl_context context, const Properties& device) : context_(context), device_(device) {}

  // A new kernel object for each source. The texts that are new become one program for each set of options, from the
  // disk if it is there.
  std::vector<OwnedKernel> kernels(std::span<const KernelSource> sources);

  // How many programs came from their source, and how many from the disk.
  int64_t compiled() const { return compiled_; }
  int64_t loaded() const { return loaded_; }

 private:
  struct Entry {
    std::shared_ptr<OwnedProgram> program;
    std::string name;
  };

  // Null on any failure.
  OwnedProgram load(const std::string& key, const char* options) const;
  OwnedProgram compile(const std::string& source, const char* options) const;
  OwnedProgram build(const std::string& source, const char* options);
  // Compiles those of the sources that are new, and whose `options` are these.
  void add(std::span<const KernelSource> sources, std::span<const std::string> keys, std::string_view options);

  cl_context context_;
  const Properties& device_;
  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
  std::atomic<int64_t> compiled_ = 0;
  std::atomic<int64_t> loaded_ = 0;
};

}  // namespace tercel::opencl
