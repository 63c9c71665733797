// Races "auto" against each single device, and a stream of asynchronous runs against blocking ones. docs/devices.md has
// the method.
//
// Usage: placement_bench DEVICE MODEL [NAME=SHAPE[:FILL]]...
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <deque>
#include <iostream>
#include <random>
#include <ranges>
#include <tercel/tercel.hpp>

#include "tensor/element.hpp"

namespace {

using namespace tercel;
using Clock = std::chrono::steady_clock;

constexpr int rounds = 9;
constexpr int in_flight = 8;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

std::vector<double> numbers_in(const std::string& text, std::string_view separator) {
  std::vector<double> numbers;
  for (const auto part : std::views::split(text, separator))
    numbers.push_back(std::stod(std::string(part.begin(), part.end())));
  return numbers;
}

// As in suite.tsv, a fill is LOW..HIGH for seeded noise, or else a list of values.
Tensor input_for(const Port& port, std::span<const std::string> overrides) {
  Dims shape = port.default_shape;
  std::string fill = size_of(port.type) == 1 ? "0..127" : "0..1";
  for (const std::string& word : overrides) {
    if (!word.starts_with(port.name + '=')) continue;
    const std::string value = word.substr(port.name.size() + 1);
    const size_t colon = value.find(':');
    shape = {};
    for (const double size : numbers_in(value.substr(0, colon), "x")) shape.push_back(static_cast<int64_t>(size));
    if (colon != std::string::npos) fill = value.substr(colon + 1);
  }
  const bool is_range = fill.find("..") != std::string::npos;
  const std::vector<double> numbers = numbers_in(fill, is_range ? ".." : ",");
  std::mt19937 engine(0);
  std::uniform_real_distribution noise(numbers.at(0), numbers.at(is_range ? 1 : 0));
  const Tensor tensor(Device::cpu(), {.type = port.type, .shape = shape});
  with_element_type(port.type, [&]<class T>(std::type_identity<T>) {
    const Mapping elements = tensor.map();
    for (int64_t index = 0; index < shape.count(); ++index)
      elements.data<T>()[index] = static_cast<T>(is_range ? noise(engine) : numbers[index % numbers.size()]);
  });
  return tensor;
}

// From and to host memory.
class Runner {
 public:
  Runner(const Model& model, const Device& device, const std::vector<Tensor>& inputs) : session_(model, {device}) {
    for (size_t index = 0; index < inputs.size(); ++index) session_.bind_input(index, inputs[index]);
    session_.run();
    for (auto& outputs : outputs_) {
      for (size_t index = 0; index < model.outputs().size(); ++index) {
        const Tensor& result = session_.output(index);
        outputs.emplace_back(Device::cpu(), TensorDesc{.type = result.type(), .shape = result.shape()});
      }
    }
    bind_outputs(0);
  }

  const Session& session() const { return session_; }

  // The median of 30 ms of calls.
  double latency() {
    std::vector<double> times;
    for (const auto first = Clock::now(); seconds_since(first) < 0.03 || times.size() < 3;) {
      const auto start = Clock::now();
      session_.run();
      times.push_back(seconds_since(start));
    }
    return median(times);
  }

  double frames_a_second(bool is_async) {
    std::deque<PendingRun> pending;
    int frames = 0;
    const auto start = Clock::now();
    for (; seconds_since(start) < 0.05; ++frames) {
      if (pending.size() == in_flight) {
        pending.front().wait();
        pending.pop_front();
      }
      bind_outputs(frames % in_flight);
      is_async ? pending.push_back(session_.run_async()) : session_.run();
    }
    for (const PendingRun& run : pending) run.wait();
    return frames / seconds_since(start);
  }

 private:
  void bind_outputs(int set) {
    for (size_t index = 0; index < outputs_[set].size(); ++index) session_.bind_output(index, outputs_[set][index]);
  }

  Session session_;
  std::array<std::vector<Tensor>, in_flight> outputs_;
};

void race(const Device& device, const std::string& path, std::span<const std::string> overrides) {
  std::vector<Tensor> inputs;
  const Model model = Model::load(path);
  for (const Port& port : model.inputs()) inputs.push_back(input_for(port, overrides));
  // Each has a model of its own, as it would in a program of its own.
  const auto runner = [&](const Device& on) { return Runner(Model::load(path), on, inputs); };
  std::array runners{runner(Device::cpu()), runner(device), runner(Device::fastest_with(device))};
  std::array<std::vector<double>, 3> latencies;
  std::array<std::vector<double>, 2> rates;
  for (int round = 0; round < rounds; ++round) {
    for (size_t index = 0; index < runners.size(); ++index) latencies[index].push_back(1e3 * runners[index].latency());
  }
  for (int round = 0; round < rounds; ++round) {
    for (const bool is_async : {false, true}) rates[is_async].push_back(runners[1].frames_a_second(is_async));
  }

  const double better = std::min(median(latencies[0]), median(latencies[1]));
  std::printf("%s on %s\n  ms: cpu %.4g, device %.4g, auto %.4g, %.3f of the better\n", path.c_str(),
              runners[2].session().device_description().c_str(), median(latencies[0]), median(latencies[1]),
              median(latencies[2]), median(latencies[2]) / better);
  std::printf("  frames a second on the device: blocking %.0f, asynchronous %.0f, %.2fx\n", median(rates[0]),
              median(rates[1]), median(rates[1]) / median(rates[0]));
  std::map<std::string, int> counts;
  for (const NodePlacement& row : runners[2].session().placement()) ++counts[row.device + ": " + row.reason];
  for (const auto& [where, count] : counts) std::printf("  %d nodes on %s\n", count, where.c_str());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() < 2) throw std::invalid_argument("usage: placement_bench DEVICE MODEL [NAME=SHAPE[:FILL]]...");
  race(Device::named(words[0]), words[1], std::span(words).subspan(2));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
