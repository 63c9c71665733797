#include "json.hpp"

#include "format.hpp"

namespace tercel::cli {

Json json_of(const Dims& shape) { return std::vector(shape.begin(), shape.end()); }

Json json_of(const std::string& name, const Tensor& tensor) {
  return {{"name", name}, {"type", name_of(tensor.type())}, {"shape", json_of(tensor.shape())}};
}

Json json_of(const MemoryUse& memory) {
  return {{"arena_bytes", memory.arena}, {"peak_live_bytes", memory.peak_live}, {"scratch_bytes", memory.scratch}};
}

Json json_of(const std::vector<StepProfile>& steps) {
  Json list = Json::array();
  for (const StepProfile& step : steps) {
    list.push_back({{"node", step.node},
                    {"kernel", step.kernel},
                    {"shape", json_of(step.shape)},
                    {"multiplies", step.multiplies},
                    {"bytes", step.bytes},
                    {"ms", 1e3 * step.seconds},
                    {"floor_ms", 1e3 * step.floor_seconds},
                    {"nodes", step.nodes},
                    {"sources", step.sources},
                    {"device", step.device}});
  }
  return list;
}

Json json_of(const std::string& path, const Loaded& loaded) {
  Json inputs = Json::array();
  for (const BoundInput& input : loaded.inputs)
    inputs.emplace_back(json_of(input.name, input.tensor))["source"] = input.source;
  Json report = {{"model", path},
                 {"device", loaded.session.device_description()},
                 {"threads", loaded.session.threads()},
                 {"inputs", inputs}};
  if (!loaded.shows_placement) return report;
  Json& placement = report["placement"] = Json::array();
  for (const auto& [node, op, device, type, precision, reason] : loaded.session.placement()) {
    placement.push_back({{"node", node},
                         {"operator", op},
                         {"device", device},
                         {"type", name_of(type)},
                         {"precision", describe(precision)},
                         {"reason", reason}});
  }
  return report;
}

std::string compact(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void print_json(const Json& json) { fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace)); }

}  // namespace tercel::cli
