// A user's backend, as the runtime sees it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "plan/backend.hpp"
#include "tercel/backend.hpp"

namespace tercel::custom {

// None for a primitive that is not offered to such backends.
std::optional<BackendNode> describe(const Graph& graph, const Node& node);

// Equal `serial`s stand for one backend.
std::unique_ptr<Backend> make_backend(std::shared_ptr<const CustomBackend> backend, std::string name, int64_t serial);
// The library is never closed.
std::shared_ptr<const CustomBackend> load_plugin(const std::string& path);

}  // namespace tercel::custom
