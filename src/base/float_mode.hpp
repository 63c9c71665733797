#pragma once

#include <cstdint>

namespace tercel {

// Flushed, floats below 1.2e-38 are read and written as zero. Trained models hold such weights and produce such
// activations, and most CPUs take ten or a hundred times as long over them.
enum class Denormals : uint8_t { kept, flushed };

// While it lives, this thread's arithmetic rounds to nearest and never traps, whatever the caller had set. The caller
// then gets its own settings and flags back.
class FloatMode {
 public:
  explicit FloatMode(Denormals denormals) : saved_(state()) {
    set_control(denormals == Denormals::flushed ? standard | flush_bits : standard);
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() { restore(); }

 private:
#ifdef __x86_64__
  using State = uint32_t;  // MXCSR
  static constexpr State standard = 0x1F80;
  static constexpr State flush_bits = 0x8040;
  static constexpr State flag_bits = 0x3F;
  static State state() { return __builtin_ia32_stmxcsr(); }
  // Some cores stall on a write that changes the flags.
  void set_control(State bits) const { __builtin_ia32_ldmxcsr(bits | (saved_ & flag_bits)); }
  void restore() const { __builtin_ia32_ldmxcsr(saved_); }
#else
  struct State {
    uint64_t control;
    uint64_t flags;
  };
  static constexpr uint64_t standard = 0;
  static constexpr uint64_t flush_bits = 1U << 24U;
  static State state() {
    State now{};
    asm volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(now.control), "=r"(now.flags) : : "memory");
    return now;
  }
  static void set_control(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
  void restore() const {
    set_control(saved_.control);
    asm volatile("msr fpsr, %0" : : "r"(saved_.flags) : "memory");
  }
#endif

  State saved_;
};

}  // namespace tercel
