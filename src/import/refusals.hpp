#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/inspect.hpp"

namespace tercel {

// Collects what a model needs and Tercel lacks, so that one error can list it all.
class Refusals {
 public:
  // Calls `work` on behalf of, say, the "node" `name` of `type`. An unsupported Error from it is kept for later, and
  // any other gains that place and passes.
  void attempt(std::string_view noun, std::string_view name, std::string_view type, const std::function<void()>& work);
  // Call it once the model's ports have been read too.
  void throw_if_any(std::string_view format, const std::vector<Port>& inputs, const std::vector<Port>& outputs) const;

 private:
  // From a type and a reason to the places.
  std::map<std::string, std::vector<std::string>> places_;
};

// While one lives, all that Refusals see on its thread is also written into the survey, whichever importer they serve.
class Surveying {
 public:
  explicit Surveying(Survey& survey);
  Surveying(const Surveying&) = delete;
  Surveying& operator=(const Surveying&) = delete;
  ~Surveying();
};

}  // namespace tercel
