#include "backends/cpu/isa.hpp"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "backends/cpu/kernels/amx/entries.hpp"
#include "base/error.hpp"

namespace tercel::cpu {

// clang-format off
namespace sse2 { extern const Kernels kernels; }
namespace avx2 { extern const Kernels kernels; }
namespace avx512 { extern const Kernels kernels; }
namespace avxvnni { extern const IntegerKernels integer_kernels; }
namespace zen4 { extern const FactoredKernels factored_kernels; }
namespace vnni { void integer_dot(const DotArgs&, const IntegerSink&); }
namespace vbmi { void look_up(const uint8_t*, const Matrix&, const Matrix&, int64_t, int64_t); }
namespace neon { extern const Kernels kernels; }
namespace dotprod { extern const IntegerKernels integer_kernels; extern const HalfKernels half_kernels; }
namespace i8mm { extern const IntegerKernels integer_kernels; extern const HalfKernels half_kernels; }
// clang-format on

namespace {

Kernels extended(Kernels kernels, const char* name, const IntegerKernels& integers, const HalfKernels* halves = nullptr,
                 const FactoredKernels* factored = nullptr) {
  kernels.name = name;
  kernels.has_fast_words = kernels.words != kernels.integers;  // only if they too have an instruction of their own
  kernels.integers = &integers;
  kernels.halves = halves;
  kernels.factored = factored;
  return kernels;
}

#ifdef __x86_64__
// Linux lends the tiles only on request, which enlarges every signal frame of the process.
bool obtain_tiles() {
  static const bool granted = [] {
    constexpr unsigned bf16_tile_and_int8 = 1U << 22U | 1U << 24U | 1U << 25U;
    constexpr int request_permission = 0x1023;
    constexpr int tile_data = 18;
    unsigned unused = 0;
    unsigned features = 0;
    __get_cpuid_count(7, 0, &unused, &unused, &unused, &features);
    return (features & bf16_tile_and_int8) == bf16_tile_and_int8 &&
           syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
  }();
  return granted;
}

// The same, but for their products.
template <class Narrow>
Narrow with_dot(Narrow kernels, Reading reading, decltype(Narrow::dot) dot) {
  kernels.reading = reading;
  kernels.dot = dot;
  return kernels;
}

// Zen 4 takes two cycles over a vector, so all that is not arithmetic counts for less than on its successors.
FactoredKernels factored_for_this_core() {
  FactoredKernels kernels = zen4::factored_kernels;
  if (__builtin_cpu_is("amdfam19h")) {
    kernels.triple_cycles = 1;
    kernels.block_cycles = 6;
  }
  return kernels;
}
#endif

// Weakest first, each with whether this CPU and its system can run it. Nothing above `cap` is asked of the system.
std::vector<std::pair<const Kernels*, bool>> instruction_sets([[maybe_unused]] const std::string& cap) {
#ifdef __x86_64__
  const bool has_avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq");
  // Nearly all that have more than plain AVX-512 have byte permutes too.
  Kernels widest = avx512::kernels;
  if (__builtin_cpu_supports("avx512vbmi")) widest.look_up = vbmi::look_up;
  static const IntegerKernels words = with_dot(*widest.words, Reading::broadcast, vnni::integer_dot);
  widest.words = &words;
  static const FactoredKernels factored = factored_for_this_core();
  static const Kernels with_avx_vnni = extended(avx2::kernels, "avxvnni", avxvnni::integer_kernels);
  static const Kernels with_avx512_vnni = extended(widest, "avx512vnni", avx512vnni::integer_kernels);
  static const Kernels with_bf16 =
      extended(widest, "avx512bf16", avx512vnni::integer_kernels, &avx512bf16::half_kernels);
  static const Kernels with_adders =
      extended(widest, "zen4", avx512vnni::integer_kernels, &avx512bf16::half_kernels, &factored);
  static const IntegerKernels integer_tiles = with_dot(avx512vnni::integer_kernels, Reading::tiles, amx::dot_bytes);
  static const HalfKernels half_tiles = with_dot(avx512bf16::half_kernels, Reading::tiles, amx::dot_brain_floats);
  static const Kernels with_amx = extended(widest, "amx", integer_tiles, &half_tiles);
  const bool has_vnni = has_avx512 && __builtin_cpu_supports("avx512vnni");
  const bool has_bf16 = has_vnni && __builtin_cpu_supports("avx512bf16");
  return {{&sse2::kernels, true},
          {&avx2::kernels, has_avx2},
          {&with_avx_vnni, has_avx2 && __builtin_cpu_supports("avxvnni")},
          {&avx512::kernels, has_avx512},
          {&with_avx512_vnni, has_vnni},
          {&with_bf16, has_bf16},
          {&with_adders, has_bf16 && __builtin_cpu_is("amd")},
          {&with_amx, has_bf16 && (cap.empty() || cap == with_amx.name) && obtain_tiles()}};
#else
  const auto has = [](uint64_t entry, uint64_t bits) { return (getauxval(entry) & bits) == bits; };
  const bool has_dotprod = has(AT_HWCAP, HWCAP_ASIMDDP | HWCAP_FPHP | HWCAP_ASIMDHP);
  static const Kernels with_dotprod =
      extended(neon::kernels, "dotprod", dotprod::integer_kernels, &dotprod::half_kernels);
  static const Kernels with_i8mm = extended(neon::kernels, "i8mm", i8mm::integer_kernels, &i8mm::half_kernels);
  return {{&neon::kernels, true},
          {&with_dotprod, has_dotprod},
          {&with_i8mm, has_dotprod && has(AT_HWCAP2, HWCAP2_I8MM | HWCAP2_BF16)}};
#endif
}

}  // namespace

const Kernels& choose_kernels() {
  const char* setting = std::getenv("TERCEL_ISA");
  const std::string cap = setting ? setting : "";
  const auto sets = instruction_sets(cap);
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
