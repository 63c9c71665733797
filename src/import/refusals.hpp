#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tercel {

// Collects what a model needs and Tercel lacks, so that one error can list it all.
class Refusals {
 public:
  // Calls `work` on behalf of, say, the "node" `name` of `type`. An unsupported Error from it is kept for later, and
  // any other gains that place and passes.
  void attempt(std::string_view noun, std::string_view name, std::string_view type, const std::function<void()>& work);
  void throw_if_any() const;

 private:
  // From a type and a reason to the places.
  std::map<std::string, std::vector<std::string>> places_;
};

}  // namespace tercel
