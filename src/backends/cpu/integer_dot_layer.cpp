// The sum of (x - z) * w is that of x * w, and a correction for each channel that is packed before its weights. Where
// a few weights do not fit signed bytes, their terms are read again for the rest. Where many do not, all are shifted,
// and a correction for each pixel takes the shift out again.
#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "backends/cpu/dot_layer.hpp"
#include "backends/cpu/integer_form.hpp"
#include "backends/cpu/sharing.hpp"
#include "backends/cpu/tape.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

class IntegerDotLayer final : public DotLayer {
 public:
  IntegerDotLayer(const Context& context, NodeId id, const IntegerForm& form, const TermForm& terms)
      : DotLayer(context, id, {terms, form.is_native(), form.variant()}),
        integer_(form),
        weight_bytes_(terms.keeps_bytes ? 1 : form.term_bytes()) {}

  void prepare(Context& context) override {
    shift_ = take_outliers(context) ? 0 : integer_.weight_shift();
    DotLayer::prepare(context);
    for (const Excess& excess : excesses_) {
      const Terms& terms = phases_[0].terms;
      const Panel& panel = panels_[excess.panel];
      const std::vector<int32_t>& plain = terms.offsets(panel);
      offsets_.resize(panels_.size());
      if (offsets_[excess.panel].empty()) offsets_[excess.panel] = plain;
      offsets_[excess.panel].push_back(plain[terms.position(panel, excess.term) / panel.row_count()]);
    }
    if (shift_ == 0) return;
    const IntegerForm& form = integer_;
    // The pixel's correction is itself a product, with one channel whose every weight is the shift.
    const Panel& panel = shift_panel_ = make_panels(kernels_, 1, 1, TermForm::of(form.kernels()), run_)[0];
    for (const Phase& phase : phases_) {
      std::vector<std::byte>& weights = shifts_.emplace_back(phase.terms.packed_count(panel));
      for (int64_t term = 0; term < phase.terms.count(); ++term)
        form.set_term(weights.data(), phase.terms.position(panel, term), shift_);
    }
  }

 private:
  // What an outlier has beyond a signed byte, or a part of that. Each adds a row to the weights of its panel.
  struct Excess {
    size_t panel;
    int64_t channel;
    int64_t term;
    int32_t weight;
  };

  // Returns false if corrections for each pixel are cheaper.
  bool take_outliers(const Context& context) {
    if (!traits_.holds_weights || dot_.window[0].spread * dot_.window[1].spread > 1) return false;
    const Constant& weights = *context.node(context.node(id_).inputs[1]).as<Known>()->constant;
    const auto outliers = integer_.outliers(weights);
    if (!outliers) return false;
    const int64_t terms = weights.shape().count() / out_[3];
    int64_t vectors = 0;
    for (auto [index, weight] : *outliers) {
      const int64_t channel = index / terms;
      const size_t panel =
          std::ranges::upper_bound(traits_.channel_starts, channel) - traits_.channel_starts.begin() - 1;
      for (take_byte(weight); weight != 0; vectors += context.vectors(panels_[panel].width))
        excesses_.push_back({panel, channel - panels_[panel].channels.begin, index % terms, take_byte(weight)});
    }
    constexpr int64_t vectors_to_keep_a_correction = 8;
    if (vectors <= dot_.groups * (terms / 4 + vectors_to_keep_a_correction)) return true;
    excesses_.clear();
    return false;
  }

  auto excesses_of(const Panel& panel) const {
    return std::ranges::equal_range(excesses_, static_cast<size_t>(&panel - panels_.data()), {}, &Excess::panel);
  }

  static int64_t correction_bytes(const Panel& panel) {
    return round_up(panel.width * int64_t{sizeof(int32_t)}, cache_line);
  }

  void fill(std::byte* terms, int64_t count) const override { integer_.fill_terms(terms, count); }

  void stage(const Matrix& pixels, int64_t count, std::byte* terms) const override {
    call(integer_.kernels().stage, integer_.image_element(), pixels, terms, count, in_[3]);
  }

  int64_t packed_bytes(const Terms& terms, const Panel& panel) const override {
    return correction_bytes(panel) +
           (terms.packed_count(panel) + std::ssize(excesses_of(panel)) * panel.row_count()) * weight_bytes_;
  }

  void pack(const Terms& terms, const Panel& panel, const Matrix& weights, Range numbers,
            std::byte* packed) const override {
    integer_.group() == 4 ? pack_as<int8_t, 4>(terms, panel, weights, numbers, packed)
    : weight_bytes_ == 1  ? pack_as<int8_t, 2>(terms, panel, weights, numbers, packed)
                          : pack_as<int16_t, 2>(terms, panel, weights, numbers, packed);
    // The outliers have wrapped.
    std::byte* rows = packed + correction_bytes(panel);
    int64_t row = terms.packed_count(panel);
    for (const Excess& excess : excesses_of(panel)) {
      const int64_t place = terms.position(panel, excess.term) + excess.channel * panel.terms;
      if (excess.term >= numbers.begin && excess.term < numbers.end) {
        integer_.set_term(rows, place, excess.weight < 0 ? -128 : 127);
        integer_.set_term(rows, row + place % panel.row_count(), excess.weight);
      }
      row += panel.row_count();
    }
  }

  // A block of terms at a time, so that what is read and what is written both stay in the first-level cache. The loop
  // over a whole block is for the compiler to vectorise.
  template <class Term, int64_t Group>
  void pack_as(const Terms& terms, const Panel& panel, const Matrix& weights, Range numbers, std::byte* packed) const {
    constexpr int64_t block = 64;
    // With its top bit flipped if it is signed, a byte is its weight less the least one.
    const uint8_t flip = integer_.has_signed_weights() ? 0x80 : 0;
    const int32_t least = integer_.weight(&flip, 0);
    const auto least_term = static_cast<Term>(least + shift_);
    const int64_t step = weights.row_stride;
    for (int64_t first = 0; first < numbers.size(); first += block) {
      const int64_t count = std::min(block, numbers.size() - first);
      std::array<int64_t, block> positions;
      for (int64_t i = 0; i < count; ++i) positions[i] = terms.position(panel, numbers.begin + first + i);
      int64_t grouped = 0;
      while (grouped + Group <= count && positions[grouped] % Group == 0 &&
             positions[grouped + Group - 1] == positions[grouped] + Group - 1) {
        grouped += Group;
      }
      std::array<uint8_t, block> bytes;
      bytes.fill(flip);
      for (int64_t c = 0; c < panel.channels.size(); ++c) {
        const uint8_t* from = reinterpret_cast<const uint8_t*>(weights.data) + first * step + c * weights.column_stride;
        if (step == 1 && count == block) {
          __builtin_prefetch(from + 2 * block);
          std::memcpy(bytes.data(), from, block);
        } else {
#pragma GCC unroll 8
          for (int64_t i = 0; i < count; ++i) bytes[i] = from[i * step];
        }
        std::array<Term, block> line;
        uint16_t sum = 0;
        for (int64_t i = 0; i < block; ++i) {
          const uint8_t above = bytes[i] ^ flip;
          sum += above;
          line[i] = static_cast<Term>(above + least_term);
        }
        integer_.correct(reinterpret_cast<int32_t*>(packed)[c], static_cast<int32_t>(sum + count * least));
        Term* to = reinterpret_cast<Term*>(packed + correction_bytes(panel)) + c * panel.terms;
        for (int64_t i = 0; i < grouped; i += Group) std::memcpy(to + positions[i], &line[i], Group * sizeof(Term));
        for (int64_t i = grouped; i < count; ++i) to[positions[i]] = line[i];
      }
    }
  }

  void multiply(DotArgs args, const Block& block) const override {
    IntegerSink sink = integer_.sink(epilogue_, block.operands, block.y, block.x, block.panel.channels.begin);
    if (weight_bytes_ < integer_.term_bytes()) args.storage = Storage::int8;
    sink.corrections = static_cast<const int32_t*>(args.weights);
    args.weights = static_cast<const std::byte*>(args.weights) + correction_bytes(block.panel);
    if (const size_t panel = &block.panel - panels_.data(); !offsets_.empty() && !offsets_[panel].empty()) {
      args.offsets = offsets_[panel].data();
      args.depth = std::ssize(offsets_[panel]);
    }
    if (!shifts_.empty()) sink.pixel_corrections = reinterpret_cast<const int32_t*>(block.scratch);
    if (!shifts_.empty() && block.has_new_inputs) {
      DotArgs sums = args;
      sums.weights = shifts_[&block.phase - phases_.data()].data();
      sums.channels = 1;
      sums.paired = shift_panel_.paired;
      sums.prefetch = false;
      sums.offsets = block.phase.terms.offsets(shift_panel_).data();
      sums.depth = std::ssize(block.phase.terms.offsets(shift_panel_));
      call(integer_.kernels().dot, sums, {.data = block.scratch, .pixel_stride = 1, .quantizer = {Element::int32}});
    }
    call(integer_.kernels().dot, args, sink);
  }

  IntegerForm integer_;
  int64_t weight_bytes_;
  std::vector<Excess> excesses_;
  // For each panel that has any of those, all its offsets.
  std::vector<std::vector<int32_t>> offsets_;
  int32_t shift_ = 0;
  Panel shift_panel_;
  // For each phase, if the weights are shifted.
  std::vector<std::vector<std::byte>> shifts_;
};

// A single pixel would wait for weights that are words, so there they stay bytes if they fit.
bool keeps_bytes(const Node& node, const IntegerForm& form) {
  return form.group() == 2 && form.kernels().reading == Reading::broadcast && form.image_element() != Element::int16 &&
         node.shape[1] * node.shape[2] == 1 && form.has_signed_weights() && node.integer_sum()->weight_zero == 0;
}

}  // namespace

std::unique_ptr<Layer> make_integer_dot_layer(Context& context, NodeId id) {
  const IntegerForm form(context, context.node(id));
  TermForm terms = TermForm::of(form.kernels());
  terms.keeps_bytes = keeps_bytes(context.node(id), form);
  auto direct = std::make_unique<IntegerDotLayer>(context, id, form, terms);
  if (auto winograd = make_integer_winograd_layer(context, id, shared_cycles(context, *direct))) return winograd;
  direct->prepare(context);
  return direct;
}

}  // namespace tercel::cpu
