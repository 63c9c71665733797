#include "backends/cpu/isa.hpp"

#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace tercel::cpu {

// clang-format off
namespace sse2 { extern const Kernels kernels; }
namespace avx2 { extern const Kernels kernels; }
namespace avx512 { extern const Kernels kernels; }
namespace avxvnni { extern const IntegerKernels integer_kernels; }
namespace avx512vnni { extern const IntegerKernels integer_kernels; }
namespace neon { extern const Kernels kernels; }
// clang-format on

namespace {

// Weakest first, each with whether this CPU and its system can run it.
std::vector<std::pair<const Kernels*, bool>> instruction_sets() {
#ifdef __x86_64__
  const bool has_avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq");
  const auto extended = [](Kernels kernels, const char* name, const IntegerKernels& integers) {
    kernels.name = name;
    kernels.integers = &integers;
    return kernels;
  };
  static const Kernels with_avx_vnni = extended(avx2::kernels, "avxvnni", avxvnni::integer_kernels);
  static const Kernels with_avx512_vnni = extended(avx512::kernels, "avx512vnni", avx512vnni::integer_kernels);
  return {{&sse2::kernels, true},
          {&avx2::kernels, has_avx2},
          {&with_avx_vnni, has_avx2 && __builtin_cpu_supports("avxvnni")},
          {&avx512::kernels, has_avx512},
          {&with_avx512_vnni, has_avx512 && __builtin_cpu_supports("avx512vnni")}};
#else
  return {{&neon::kernels, true}};
#endif
}

}  // namespace

const Kernels& choose_kernels() {
  const char* setting = std::getenv("TERCEL_ISA");
  const std::string cap = setting ? setting : "";
  const auto sets = instruction_sets();
  const Kernels* best = sets.front().first;
  std::string names;
  for (const auto& [kernels, is_supported] : sets) {
    if (is_supported) best = kernels;
    if (cap == kernels->name) return *best;
    names += (names.empty() ? "" : ", ") + std::string(kernels->name);
  }
  if (!cap.empty()) invalid_argument("TERCEL_ISA: \"", cap, "\" is not one of ", names);
  return *best;
}

}  // namespace tercel::cpu
