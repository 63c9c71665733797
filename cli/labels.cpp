#include "labels.hpp"

#include <sstream>

#include "files.hpp"
#include "format.hpp"

namespace tercel::cli {

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string content = read_file(path);
  if (content.find('\0') != std::string::npos) reject("{}: the labels must be UTF-8 text", path.string());
  if (content.starts_with(byte_order_mark)) content.erase(0, byte_order_mark.size());

  std::vector<std::string> labels;
  std::istringstream lines(content);
  for (std::string line; std::getline(lines, line);) labels.push_back(line.erase(line.find_last_not_of(" \t\r") + 1));
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (labels.empty()) reject("{}: the file has no labels", path.string());
  return labels;
}

}  // namespace tercel::cli
