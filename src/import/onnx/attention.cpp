// Masks broadcast against the scores, [batch, heads, rows, keys]. Caches are [batch, groups, keys, depth].
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/onnx/transformer.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

// One attention, while an operator puts it together. Its operands are heads.
class Attending {
 public:
  // A `scale` of 0 stands for the inverse root of the depth.
  Attending(Value queries, Value keys, Value values, float scale) : queries_(queries), keys_(keys), values_(values) {
    rule_.scale = scale != 0 ? scale : static_cast<float>(1 / std::sqrt(queries.size(3)));
  }

  int64_t rows() const { return queries_.size(1); }
  int64_t count() const { return keys_.size(1); }
  Value key_cache() const { return from_heads(keys_, 4); }
  Value value_cache() const { return from_heads(values_, 4); }

  // Puts caches, if there are any, before the keys and the values. Returns their length.
  int64_t recall(Value past_keys, Value past_values) {
    if (!past_keys && !past_values) return 0;
    keys_ = to_heads(concat(std::array{past_keys, key_cache()}, 2), 0);
    values_ = to_heads(concat(std::array{past_values, value_cache()}, 2), 0);
    return past_keys.size(2);
  }

  // Keys beyond the end of `bias` are hidden.
  void add_short(Value bias) {
    Dims missing = Dims::filled(bias.rank(), 0);
    if (bias.rank() > 0) missing.back() = std::max<int64_t>(count() - bias.size(-1), 0);
    add(pad(bias, Dims::filled(bias.rank(), 0), missing, -HUGE_VAL));
  }
  void add(Value bias) {
    if (bias) bias_ = bias_ ? bias_ + bias : bias;
  }
  void hide(Value condition, double penalty = -HUGE_VAL) {
    add(select(condition, builder().scalar(penalty, DType::float32), 0.0));
  }
  Value key_positions() const { return counting(builder(), count(), DType::float32); }

  // Row i stands at key `first` + i, and sees that many keys `before` and `after` it; all of them where that is
  // negative.
  void limit(Operand first, int64_t before, int64_t after) {
    if (first.is_number && after >= 0) {
      rule_.horizon = static_cast<int64_t>(first.number) + std::min(std::exchange(after, -1), count());
    }
    if (before < 0 && after < 0) return;
    const Value ahead = key_positions() - (reshape(counting(builder(), rows(), DType::float32), {rows(), 1}) + first);
    if (before >= 0) hide(less(ahead, -static_cast<double>(before)));
    if (after >= 0) hide(less(static_cast<double>(after), ahead));
  }

  // The scores then stay within `bound`, by a tanh, unless that is 0.
  void cap(float bound) { cap_ = bound; }
  // Holds the scores, so that they can be an output.
  void keep_scores() { keeps_scores_ = true; }
  // After `result`: as products, capped, with the bias, and as weights.
  const std::array<Value, 4>& scores() const { return scores_; }

  // In the form that has `rank`. With `zeroes_hidden_rows`, a row that sees no key is zero rather than NaN.
  Value result(int rank, bool zeroes_hidden_rows = false) {
    rule_.zeroes_nan = zeroes_hidden_rows && bias_;
    return from_heads(cap_ > 0 || keeps_scores_ ? spelt_out() : attend(queries_, keys_, values_, bias_, rule_), rank);
  }
  // The same, and then both caches.
  std::vector<Value> results(int rank, bool zeroes_hidden_rows = false) {
    return {result(rank, zeroes_hidden_rows), key_cache(), value_cache()};
  }

 private:
  Builder& builder() const { return queries_.builder(); }

  Value spelt_out() {
    if (rule_.horizon < count()) limit(builder().scalar(static_cast<double>(rule_.horizon), DType::float32), -1, 0);
    const Dims shape{queries_.size(0), queries_.size(2), rows(), count()};
    const auto in_groups = [&](Value x) { return reshape(x, {shape[0], keys_.size(2), -1, x.size(-1)}); };
    auto& [products, capped, biased, weights] = scores_;
    products = reshape(matmul(in_groups(from_heads(queries_, 4)), move_axis(key_cache(), -1, -2)), shape) * rule_.scale;
    capped = cap_ > 0 ? apply(Op::tanh, products / cap_) * cap_ : products;
    biased = bias_ ? capped + bias_ : capped;
    weights = softmax(biased, -1);
    if (rule_.zeroes_nan) weights = select(equal(weights, weights), weights, 0.0);
    return to_heads(reshape(matmul(in_groups(weights), value_cache()), {shape[0], shape[1], rows(), values_.size(3)}),
                    0);
  }

  Value queries_;
  Value keys_;
  Value values_;
  Value bias_;
  Attention rule_;
  float cap_ = 0;
  bool keeps_scores_ = false;
  std::array<Value, 4> scores_;
};

// A number for each entry of the batch, as a float32 mask.
Value per_entry(Value list) { return reshape(cast(list, DType::float32), {list.count(), 1, 1, 1}); }

// The next output would be the scores, which are never held.
void allow_outputs(Node& node, size_t count) {
  if (node.output_count() > count) unsupported("the scores as an output are not supported");
}

// `names` are those of the inputs from `first` on.
void refuse_inputs(const Inputs& in, size_t first, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (in[first++]) unsupported("the input ", name, " is not supported");
  }
}

Lowering standard_attention(Node& node) {
  if (node.output_count() > 4) invalid_model("expected at most 4 outputs");
  const bool gives_scores = node.output_count() == 4;
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) invalid_model("qk_matmul_output_mode ", stage, " is not in 0..3");
  const float cap = node.real("softcap", 0);
  node.without_effect({"softmax_precision"});  // it is always float32
  const int64_t heads = node.integer("q_num_heads", 0);
  const int64_t groups = node.integer("kv_num_heads", 0);
  const int64_t before = node.integer("left_window_size", -1);
  const int64_t right = node.integer("right_window_size", -1);
  const int64_t after = node.flag("is_causal") ? 0 : right;
  const bool is_scaled = node.has("scale");
  const float scale = node.real("scale", 0);
  if (is_scaled && scale == 0) unsupported("a scale of 0 is not supported");
  return [=](const Inputs& in) {
    Attending attending(to_heads(in[0], heads), to_heads(in[1], groups), to_heads(in[2], groups), scale);
    Operand first = static_cast<double>(attending.recall(in[4], in[5]));
    if (const Value mask = in[3]) {
      const Value zero = in.builder.scalar(0, DType::float32);
      attending.add_short(mask.type() == DType::boolean ? select(mask, zero, -HUGE_VAL) : cast(mask, DType::float32));
    }
    if (in[6]) {
      attending.hide(less_equal(per_entry(in[6]), attending.key_positions()));
      first = per_entry(in[6]) - static_cast<double>(attending.rows());
    }
    attending.limit(first, before, after);
    attending.cap(cap);
    if (gives_scores) attending.keep_scores();
    std::vector<Value> results = attending.results(in[0].rank(), true);
    results.push_back(attending.scores()[stage]);
    return results;
  };
}

// The attributes that Microsoft's Attention, QAttention and MultiHeadAttention share.
struct Masking {
  explicit Masking(Node& node)
      : heads(window_number("num_heads", node.integer("num_heads"))),
        scale(node.real("scale", 0)),
        penalty(node.real("mask_filter_value", -10000)),
        is_causal(node.flag("unidirectional")) {}

  // `padding` has a flag for each key; or each entry's end; or all the ends, and then all the starts.
  void apply(Attending& attending, int64_t batch, int64_t past, Value padding) const {
    if (is_causal && attending.rows() > 1) attending.limit(static_cast<double>(past), -1, 0);
    if (!padding) return;
    if (padding.rank() == 2 || padding.rank() == 3) {
      const Value flags = unsqueeze(cast(padding, DType::float32), padding.rank() == 2 ? Dims{1, 2} : Dims{1});
      return attending.hide(less_equal(flags, 0.0), penalty);
    }
    if (padding.shape() != Dims{batch} && padding.shape() != Dims{2 * batch}) {
      unsupported("a mask of the shape ", padding.shape(), " is not supported");
    }
    const Value keys = attending.key_positions();
    Value outside = less_equal(per_entry(slice(padding, 0, 0, batch)), keys);
    if (padding.count() > batch) outside = max(outside, less(keys, per_entry(slice(padding, 0, batch, batch))));
    attending.hide(outside, penalty);
  }

  int64_t heads;
  float scale;
  float penalty;
  bool is_causal;
};

// The rest of Attention and QAttention, once the input is projected. `past` stacks both caches.
class Projected {
 public:
  explicit Projected(Node& node) : masking_(node), sizes_(node.integers("qkv_hidden_sizes")) {
    allow_outputs(node, 2);
    refuse_flags(node, {"do_rotary", "past_present_share_buffer", "rotary_embedding_dim"});
    gives_cache_ = node.output_count() == 2;
    if (!sizes_.empty() && sizes_.size() != 3) invalid_model("qkv_hidden_sizes must have 3 sizes");
  }

  std::vector<Value> operator()(Value all, Value padding, Value past, Value bias) const {
    if (all.rank() != 3) invalid_model("expected an input of rank 3, got rank ", all.rank());
    std::vector<Value> parts = sizes_.empty() ? split_evenly(all, 2, 3) : split(all, 2, sizes_);
    for (Value& part : parts) part = to_heads(part, masking_.heads);
    Attending attending(parts[0], parts[1], parts[2], masking_.scale);
    const auto half = [&](int64_t index) { return past ? squeeze(slice(past, 0, index, 1), {0}) : past; };
    masking_.apply(attending, all.size(0), attending.recall(half(0), half(1)), padding);
    attending.add(bias);
    if (!gives_cache_) return {attending.result(3)};
    const std::array caches{unsqueeze(attending.key_cache(), {0}), unsqueeze(attending.value_cache(), {0})};
    return {attending.result(3), concat(caches, 0)};
  }

 private:
  Masking masking_;
  std::vector<int64_t> sizes_;
  bool gives_cache_ = false;
};

Lowering microsoft_attention(Node& node) {
  return [rest = Projected(node)](const Inputs& in) {
    refuse_inputs(in, 6, {"past_sequence_length"});
    const Value product = matmul(in[0], in[1]);
    return rest(in[2] ? product + in[2] : product, in[3], in[4], in[5]);
  };
}

Lowering quantized_attention(Node& node) {
  return [rest = Projected(node)](const Inputs& in) {
    return rest(real_product(in[0], in[3], in[6], in[1], in[4], in[7], in[2]), in[5], in[8], {});
  };
}

Lowering multi_head_attention(Node& node) {
  allow_outputs(node, 3);
  return [masking = Masking(node)](const Inputs& in) {
    refuse_inputs(in, 8, {"past_sequence_length", "cache_indirection"});
    if (in[0].rank() != 3 || !in[1] || !in[2]) unsupported("packed queries, keys and values are not supported");
    std::array<Value, 3> parts;
    int64_t start = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
      Value x = in[i];
      // Keys and values that come as caches have had their bias.
      if (in[3] && x.rank() == 3) x = x + slice(in[3], 0, start, x.size(2));
      start += in[0].size(2);
      parts[i] = to_heads(x, masking.heads);
    }
    Attending attending(parts[0], parts[1], parts[2], masking.scale);
    masking.apply(attending, in[0].size(0), attending.recall(in[6], in[7]), in[4]);
    attending.add(in[5]);
    return attending.results(3);
  };
}

// Heads for `length` keys: each entry's `past` up to `first`, then `fresh`, then zeros. Without `first`, the past is
// empty. `first` is only known at run time, and asking for it would end the plan in every layer.
Value written_at(Value first, Value past, Value fresh, int64_t length) {
  const auto extended = [&](Value cache) { return pad(cache, {0, 0, 0, 0}, {0, 0, length - cache.size(2), 0}, 0.0); };
  Value cache = from_heads(fresh, 4);
  if (!first) return to_heads(extended(cache), 0);
  const auto last = static_cast<double>(cache.size(2) - 1);
  const Value step = reshape(counting(first.builder(), length, DType::float32), {length, 1}) - first;
  if (last > 0) {
    if (first.count() > 1) unsupported("several new tokens after a past need a batch of 1");
    cache = gather(cache, reshape(cast(clamp(step, 0.0, last), DType::int64), {length}), 2);
  }
  cache = select(less(last, step), 0.0, cache);
  return to_heads(select(less(step, 0.0), extended(past), cache), 0);
}

Lowering group_query_attention(Node& node) {
  allow_outputs(node, 3);

  refuse_flags(node, {"qk_output", "sliding_window_cache"});
  if (node.integer("smooth_softmax", 0) > 0) unsupported("smooth_softmax is not supported");
  const int64_t heads = window_number("num_heads", node.integer("num_heads"));
  const int64_t groups = window_number("kv_num_heads", node.integer("kv_num_heads"));
  const int64_t window = node.integer("local_window_size", -1);
  const bool rotates = node.flag("do_rotary");
  const bool interleaved = node.flag("rotary_interleaved");
  return [=, scale = node.real("scale", 0), cap = node.real("softcap", 0)](const Inputs& in) {
    refuse_inputs(in, 11, {"head_sink", "k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"});
    std::vector<Value> parts =
        in[1] ? std::vector{to_heads(in[0], heads), to_heads(in[1], groups), to_heads(in[2], groups)}
              : split(to_heads(in[0], heads + 2 * groups), 2, std::array{heads, groups, groups});
    const int64_t rows = parts[0].size(1);
    const int64_t total = reshape(in[6], {}).integers()[0];
    const int64_t room = in[3] ? in[3].size(2) : 0;
    if (total < rows || total - rows > room) {
      invalid_model("the total length ", total, " does not fit ", rows, " new tokens and a cache of ", room);
    }
    const Value first = total == rows ? Value() : per_entry(in[5]) + static_cast<double>(1 - rows);
    if (rotates) {
      Value positions = reshape(counting(in.builder, rows, DType::float32), {1, rows});
      if (first) positions = positions + reshape(first, {-1, 1});
      positions = in[9] ? in[9] : cast(positions, DType::int64);
      const auto table = [&](size_t index) { return gather(in[index], positions, 0); };
      for (Value& part : std::span(parts).first(2)) part = rotate(part, table(7), table(8), interleaved);
    }
    const int64_t length = std::max(total, room);
    Attending attending(parts[0], written_at(first, in[3], parts[1], length),
                        written_at(first, in[4], parts[2], length), scale);
    attending.limit(first ? Operand(first) : 0.0, window > 0 ? window - 1 : -1, 0);
    if (in[10]) attending.add_short(in[10]);
    attending.cap(cap);
    return attending.results(3);
  };
}

}  // namespace

Operators attention_operators() {
  Operators all{
      {"Attention", 3, 7, standard_attention},
      {"com.microsoft.Attention", 2, 7, microsoft_attention},
      {"com.microsoft.GroupQueryAttention", 1, 17, group_query_attention},
      {"com.microsoft.MultiHeadAttention", 1, 10, multi_head_attention},
      {"com.microsoft.QAttention", 5, 9, quantized_attention},
  };
  for (const Operators& family : {rotary_operators(), fused_operators()})
    all.insert(all.end(), family.begin(), family.end());
  return each(in_float32, all);
}

}  // namespace tercel::onnx
