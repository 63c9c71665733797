#include "exercise.hpp"

#include <array>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "support/random.hpp"
#include "tensor/element.hpp"
#include "tercel/tercel.hpp"

// Fills new memory with 0xEB. Four of the usual 0xBE are the float -95/255, which honest results hold too.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): AddressSanitizer looks for this name
extern "C" const char* __asan_default_options() { return "malloc_fill_byte=235:max_malloc_fill_size=1048576"; }

namespace tercel::test {
namespace {

constexpr int64_t most_input_elements = 1 << 18;
// Small, so that a case takes milliseconds under the sanitizers.
constexpr Limits for_running{.nodes = 10'000, .folding = 1 << 20, .step = 1 << 21, .memory = 64 << 20};
// Shapes of any size reach the planner, and only the memory limit stops them.
constexpr Limits for_planning{.nodes = 10'000, .folding = 1 << 20, .memory = 64 << 20};

// Varying sizes get a few values, most often the file's own.
TensorDesc description(const Port& port, Random& random) {
  TensorDesc desc{.type = port.type, .shape = port.shape ? port.default_shape : random.dims(random.below(5), 1, 4)};
  const bool varies = port.shape && random.one_in(2);
  for (int axis = 0; varies && axis < desc.shape.rank(); ++axis) {
    if ((*port.shape)[axis] < 0) desc.shape[axis] = random.pick({0, 1, 2, 3, 4, 17});
  }
  return desc;
}

// Mostly small numbers, so that those which serve as indices or sizes often are valid ones.
Tensor made_up(const TensorDesc& desc, Random& random) {
  Tensor tensor(Device::cpu(), desc);
  const int64_t most = random.pick({0, 1, 1, 3, 100});
  const bool is_awkward = random.one_in(8);
  with_element_type(desc.type, [&]<class T>(std::type_identity<T>) {
    std::array<T, 61> pattern{};
    for (T& element : pattern)
      element = static_cast<T>(is_awkward ? awkward_number(random.below(1000)) : random.between(0, most));
    T* elements = static_cast<T*>(tensor.native_handle());
    for (int64_t i = 0, count = desc.shape.count(); i < count; ++i) elements[i] = pattern[i % pattern.size()];
  });
  return tensor;
}

Session any_session(const Model& model, Random& random) {
  return Session(model, {random.one_in(8) ? Device::reference() : Device::cpu(), random.pick({1, 1, 1, 3}),
                         random.one_in(8) ? Precision::fast : Precision::exact});
}

// In an output, the fill of new memory would be another's data in a real process.
bool shows_fresh_memory(const void* data, size_t bytes) {
  return bytes > 0 && memmem(data, bytes, "\xEB\xEB\xEB\xEB", 4) != nullptr;
}

void check_outputs(const Session& session) {
  const std::span<const std::byte> file = session.model().bytes();
  if (file.empty() || shows_fresh_memory(file.data(), file.size())) return;
  for (size_t index = 0; index < session.model().outputs().size(); ++index) {
    const Tensor& output = session.output(index);
    if (size_of(output.type()) >= 4 && shows_fresh_memory(output.native_handle(), output.desc().storage_bytes()))
      std::abort();
  }
}

void run(const Model& model, Random& random) {
  Session session = any_session(model, random);
  for (size_t index = 0; index < model.inputs().size(); ++index) {
    const TensorDesc desc = description(model.inputs()[index], random);
    if (desc.shape.count() > most_input_elements) throw Error(ErrorKind::unsupported, "an input is above the limit");
    session.bind_input(index, made_up(desc, random));
  }
  // Steps are counted, since a deadline would make a case hard to repeat. The second run meets the first one's state.
  int steps_left = 300;
  for (int round = 0; round < 2; ++round) {
    session.run([&] { return --steps_left < 0; });
    check_outputs(session);
  }
}

void plan(const Model& model, Random& random) {
  Session session = any_session(model, random);
  for (size_t index = 0; index < model.inputs().size(); ++index)
    session.bind_input(index, Tensor::deferred(Device::cpu(), description(model.inputs()[index], random)));
  session.prepare();
}

// Whether `work` ends in an error that names a limit.
template <class Work>
bool passes_limit(const Work& work) {
  try {
    work();
    return false;
  } catch (const Error& error) {
    return std::string_view(error.what()).find("above the limit") != std::string_view::npos;
  }
}

}  // namespace

void exercise(const Loader& load, uint64_t seed) {
  Random random(seed);
  const bool is_large = passes_limit([&] {
    const Model model = load(for_running);
    const std::vector<std::string> signatures = model.signature_names();
    if (random.one_in(8)) model.tensors();
    run(!signatures.empty() && random.one_in(2) ? model.signature(random.pick(signatures)) : model, random);
  });
  if (is_large) passes_limit([&] { plan(load(for_planning), random); });
}

void exercise(std::span<const uint8_t> file) {
  exercise([&](const Limits& limits) { return Model::from_bytes(std::as_bytes(file), limits); },
           std::hash<std::string_view>()({reinterpret_cast<const char*>(file.data()), file.size()}));
}

int64_t awkward_number(uint64_t choice) {
  static constexpr std::array<int64_t, 16> large{255,       256,       1000,          65535,     65536,     1 << 20,
                                                 1 << 24,   1 << 30,   INT32_MAX,     INT32_MIN, 1LL << 32, 1LL << 40,
                                                 1LL << 62, INT64_MAX, INT64_MIN + 1, INT64_MIN};
  return choice % 3 == 0 ? large[choice / 3 % large.size()] : static_cast<int64_t>(choice / 3 % 14) - 4;
}

}  // namespace tercel::test
