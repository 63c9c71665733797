// Fills in chain.cl.
#include <algorithm>
#include <bitset>
#include <map>

#include "backends/opencl/context.hpp"
#include "backends/opencl/jobs.hpp"

namespace tercel::opencl {
namespace {

using LinkSet = std::bitset<most_links>;

// One kernel, or several in a row that have a single work-group and so need not wait for each other.
struct Link {
  int64_t groups;
  std::string calls;
  std::string prefetches;
  std::vector<Operand> operands;
  // The links that it must wait for and that none of these has waited for, and all that have then finished.
  LinkSet waits;
  LinkSet finished;
};

bool conflict(const Link& a, const Link& b) {
  return std::ranges::any_of(a.operands, [&](const Operand& x) {
    return std::ranges::any_of(b.operands, [&](const Operand& y) {
      return x.block == y.block && (x.is_written || y.is_written) && x.start_bytes() < y.extent_bytes() &&
             y.start_bytes() < x.extent_bytes();
    });
  });
}

void add_kernel(Link& link, KernelSource& chain, const KernelSource& kernel, bool is_repeated) {
  constexpr int64_t most_prefetched = 16 << 20;
  link.calls += chain.call(kernel, is_repeated) + "group, local_room); MEET ";
  for (const Operand& operand : kernel.operands()) {
    const int64_t bytes = operand.extent_bytes() - operand.start_bytes();
    if (!operand.constant) link.operands.push_back(operand);
    if (operand.constant && bytes <= most_prefetched)
      link.prefetches += text("PREFETCH(", chain.take(operand), " + ", operand.start_bytes(), ", ", bytes, ") ");
  }
}

std::vector<Link> links_of(KernelSource& chain, const std::vector<KernelSource>& kernels) {
  std::map<std::string, int> repeats;
  for (const KernelSource& kernel : kernels) ++repeats[kernel.key()];
  std::vector<Link> links;
  for (const KernelSource& kernel : kernels) {
    if (links.empty() || links.back().groups > 1 || kernel.groups() > 1) links.push_back({kernel.groups()});
    add_kernel(links.back(), chain, kernel, repeats[kernel.key()] > 2);
  }
  for (size_t index = 0; index < links.size(); ++index) {
    Link& link = links[index];
    for (size_t other = index; other-- > 0;) {
      if (!link.finished[other] && conflict(link, links[other]))
        link.finished |= links[other].finished | link.waits.set(other);
    }
  }
  return links;
}

}  // namespace

bool can_chain(const KernelSource& kernel) {
  const Target& target = kernel.target();
  return target.is_specialised && !kernel.fault && kernel.group() == target.largest_group &&
         target.context.properties().chains(kernel.groups());
}

KernelSource chain_kernel(const Target& target, const std::vector<KernelSource>& kernels) {
  // In ints, so that no two counters share a line of the cache.
  constexpr int64_t spacing = 32;
  const Properties& device = target.context.properties();
  KernelSource source(target, {"chain"});
  const std::vector<Link> links = links_of(source, kernels);
  const auto tickets_of = [&](const Link& link) { return std::min(link.groups, device.chain_groups); };
  std::string code;
  int64_t tickets = 0;
  for (size_t index = 0; index < links.size(); ++index) {
    const Link& link = links[index];
    std::string waits;
    for (size_t other = 0; other < index; ++other) {
      if (link.waits[other]) waits += text("AWAIT(", other + 1, ", ", tickets_of(links[other]), ") ");
    }
    const bool is_awaited = std::ranges::any_of(links, [&](const Link& other) { return other.waits[index]; });
    code += text("LINK(", tickets, ", ", tickets_of(link), ", ", link.groups, ", ",
                 index + 1 < links.size() ? links[index + 1].prefetches : "", ", ", waits, ", ", link.calls, ", ",
                 is_awaited ? text("SIGNAL(", index + 1, ')') : "", ") ");
    tickets += tickets_of(link);
  }
  source.set_groups(std::min(tickets, device.chain_groups), target.largest_group);
  source.define("LINKS", code);
  source.define("LINK_COUNT", std::ssize(links));
  source.define("TICKETS", tickets);
  source.define("COUNTER_SPACING", spacing);
  if (device.has_ptx)
    source.output("counters", {DType::int32, Strided::dense({(std::ssize(links) + 1) * spacing}), counter_block});
  // A unit runs only one work-group, so the compiler may spend all registers on loading early.
  if (device.has_ptx) source.options = " -cl-nv-maxrregcount=255";
  source.description = text("chain of ", kernels.size(), " to ", kernels.back().description);
  return source;
}

}  // namespace tercel::opencl
