#pragma once

#include <cstdint>

namespace tercel {

// While it lives, this thread's arithmetic reads and writes floats below 1.2e-38 as zero. Trained models hold such
// weights and produce such activations, and most CPUs take ten or a hundred times as long over them.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(control()) { set_control(saved_ | flush_bits); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { set_control(saved_); }

 private:
#ifdef __x86_64__
  using Control = uint32_t;
  static constexpr Control flush_bits = 0x8040;  // MXCSR's FTZ and DAZ
  static Control control() { return __builtin_ia32_stmxcsr(); }
  static void set_control(Control bits) { __builtin_ia32_ldmxcsr(bits); }
#else
  using Control = uint64_t;
  static constexpr Control flush_bits = 1U << 24U;  // FPCR's FZ
  static Control control() {
    Control bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set_control(Control bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#endif

  Control saved_;
};

}  // namespace tercel
