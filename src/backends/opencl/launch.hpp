#pragma once

#include <functional>
#include <map>
#include <vector>

#include "backends/opencl/context.hpp"
#include "backends/opencl/source.hpp"

namespace tercel::opencl {

// A kernel with its arguments. Numbers are set once, and a buffer only when its address has changed.
class Launch {
 public:
  Launch(OwnedKernel kernel, const KernelSource& source);

  // One thread at a time.
  void enqueue(Context& context, std::byte* const* blocks, cl_command_queue queue, cl_event* event = nullptr);

 private:
  const std::byte* counters_for(Context& context, cl_command_queue queue, int64_t bytes);

  OwnedKernel kernel_;
  std::vector<Operand> operands_;
  std::vector<const std::byte*> addresses_;
  std::map<cl_command_queue, Constant::Elements> counters_;
  size_t items_;
  size_t group_;
};

struct Compiled {
  std::vector<KernelSource> sources;
  // One for each source.
  std::vector<Launch> launches;
};

// The size of work-group that is tried first.
int64_t largest_group_of(const Properties& device);

// Compiles what `write` gives for work-groups of at most `largest_group`. Where a kernel turns out to allow less than
// its device does, it asks again for smaller ones.
Compiled compile_kernels(Context& context,
                         const std::function<std::vector<KernelSource>(int64_t largest_group)>& write);

}  // namespace tercel::opencl
