#include "labels.hpp"

#include <sstream>

#include "format.hpp"

namespace tercel::cli {

Labels parse_labels(std::string content, const std::string& file) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (content.find('\0') != std::string::npos) reject("{}: the labels must be UTF-8 text", file);
  if (content.starts_with(byte_order_mark)) content.erase(0, byte_order_mark.size());

  Labels labels;
  std::istringstream lines(content);
  for (std::string line; std::getline(lines, line);) labels.push_back(line.erase(line.find_last_not_of(" \t\r") + 1));
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (labels.empty()) reject("{}: the file has no labels", file);
  return labels;
}

}  // namespace tercel::cli
