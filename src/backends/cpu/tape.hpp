// A tiny step would spend longer working out its kernels' arguments than in the kernels. So it is run once at planning,
// on made-up addresses, with its calls written down instead of made; a run then only adds the real addresses to them.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <tuple>
#include <type_traits>
#include <vector>

#include "backends/cpu/kernels/kernels.hpp"
#include "plan/backend.hpp"

namespace tercel::cpu {

// References to all the pointers in a kernel's argument that may lead into a frame.
template <class T>
auto addresses_in(T& x) {
  if constexpr (std::is_pointer_v<T>) {
    return std::tie(x);
  } else if constexpr (std::is_same_v<T, Matrix> || std::is_same_v<T, Source>) {
    return std::tie(x.data);
  } else if constexpr (std::is_base_of_v<Sink, T>) {
    return std::tie(x.data, x.bias, x.residual, x.slopes);
  } else if constexpr (std::is_same_v<T, IntegerSink>) {
    return std::tie(x.data, x.bias, x.pixel_corrections, x.scales);
  } else if constexpr (std::is_same_v<T, DotArgs>) {
    return std::tie(x.input);
  } else if constexpr (std::is_same_v<T, WindowArgs>) {
    return std::tuple_cat(addresses_in(x.input), addresses_in(x.sink));
  } else if constexpr (std::is_same_v<T, MapArgs>) {
    return std::tie(x.a.data, x.b.data, x.c.data, x.result.data);
  } else if constexpr (std::is_same_v<T, NormalizeArgs>) {
    return std::tie(x.input.data, x.output.data, x.scale, x.shift);
  } else if constexpr (std::is_same_v<T, RecurrentArgs>) {
    return std::tie(x.gates.data, x.output.data, x.bias, x.state);
  } else if constexpr (std::is_same_v<T, IntegerWindow>) {
    return std::tie(x.input.data, x.scratch);
  } else if constexpr (std::is_same_v<T, BytePair>) {
    return std::tie(x.a.elements.data, x.b.elements.data, x.result.data);
  } else if constexpr (std::is_same_v<T, Scaled>) {
    return addresses_in(x.elements);
  } else {
    static_assert(std::is_scalar_v<T> || std::is_same_v<T, Quantizer>);
    return std::tuple();
  }
}

class Tape final : public Kernel {
 public:
  // Makes a tape of the step's kernel if that is short. The kernel must stay on one thread, and touch the frame's
  // memory only through `call`. `blocks` begins empty, and serves all the steps of one graph.
  static void shorten(Step& step, const PlacedGraph& placed, std::vector<std::byte*>& blocks);

  // The tape that this thread is recording, if any.
  static Tape* recording() { return current; }

  template <class... Parameters>
  void add(void (*function)(Parameters...), const std::decay_t<Parameters>&... arguments) {
    if (is_too_long()) return;
    Call<Parameters...> call{&Call<Parameters...>::replay, function, {arguments...}};
    call.for_each_address(call.arguments, [&](auto& address, size_t i) {
      auto number = reinterpret_cast<uintptr_t>(address);
      call.blocks[i] = take_block(number);
      address = std::bit_cast<std::decay_t<decltype(address)>>(number);
    });
    calls_.resize(calls_.size() + sizeof call / sizeof(uint64_t));
    new (std::to_address(calls_.end()) - sizeof call / sizeof(uint64_t)) Call<Parameters...>(call);
  }

  // The floats at `stack` would be gone by the time that the tape runs, so this gives scratch memory in their stead.
  float* lasting(uintptr_t stack, int64_t count);

  void run(const Frame& frame) const override;

 private:
  // Makes the call, and returns where the next one is.
  using Replay = const void* (*)(const void* call, std::byte* const* blocks);

  template <class... Parameters>
  struct Call {
    using Arguments = std::tuple<std::decay_t<Parameters>...>;
    static auto addresses(Arguments& all) {
      return std::apply([](auto&... each) { return std::tuple_cat(addresses_in(each)...); }, all);
    }
    template <class Visit>
    static void for_each_address(Arguments& all, const Visit& visit) {
      size_t index = 0;
      std::apply([&](auto&... each) { (visit(each, index++), ...); }, addresses(all));
    }
    [[gnu::flatten]] static const void* replay(const void* memory, std::byte* const* blocks) {
      const auto* call = static_cast<const Call*>(memory);
      Arguments arguments = call->arguments;
      for_each_address(arguments, [&](auto& address, size_t i) {
        const auto sum = reinterpret_cast<uintptr_t>(address) + reinterpret_cast<uintptr_t>(blocks[call->blocks[i]]);
        address = std::bit_cast<std::decay_t<decltype(address)>>(sum);
      });
      std::apply(call->function, arguments);
      return call + 1;
    }

    Replay first;
    void (*function)(Parameters...);
    Arguments arguments;
    std::array<NodeId, std::tuple_size_v<decltype(addresses(std::declval<Arguments&>()))>> blocks{};
  };

  // The block of an address, which becomes the offset in it.
  static NodeId take_block(uintptr_t& address);
  bool is_too_long() const;

  [[gnu::tls_model("initial-exec")]] static inline thread_local Tape* current = nullptr;
  std::vector<uint64_t> calls_;
  // It owns the weights and the tables that the calls point to.
  std::unique_ptr<const Kernel> original_;
  // By the address and the length of what they stand in for.
  std::map<std::pair<uintptr_t, int64_t>, int64_t> stack_offsets_;
  int64_t scratch_bytes_ = 0;
};

// Calls a kernel, or writes the call down.
template <class... Parameters>
void call(void (*function)(Parameters...), const std::decay_t<Parameters>&... arguments) {
  Tape* tape = Tape::recording();
  tape ? tape->add(function, arguments...) : function(arguments...);
}

inline void move_bytes(std::byte* to, const std::byte* from, int64_t count) { std::memmove(to, from, count); }
inline void clear_bytes(std::byte* to, int64_t count) { std::memset(to, 0, count); }

// Room on the stack for calls to write to.
template <size_t Count>
float* room_for_calls(std::array<float, Count>& stack) {
  Tape* tape = Tape::recording();
  return tape ? tape->lasting(reinterpret_cast<uintptr_t>(stack.data()), Count) : stack.data();
}

}  // namespace tercel::cpu
