// Ops that work along axes: reductions, normalisations and losses.
#include "plugins/lowering/checks/rules.hpp"
#include "plugins/lowering/host_values.hpp"

namespace opconform::lowering::checks {
namespace {

void along_axis(Call c) { c.axis(); }

void reduce(Call c) {
  c.rank_in(1, 0, 1);
  c.distinct_axes(host_integers(c.input(1)), c.rank(0));
  c.flags("keepdims noop_with_empty_axes");
}

void running_fold(Call c) {
  c.scalar(1, -c.rank(0), c.rank(0) - 1);
  c.flags("exclusive reverse");
}

void arg_extreme(Call c) {
  c.require(c.dim(0, c.axis()) > 0, "the axis is empty");
  c.flags("keepdims select_last_index");
}

void top_k(Call c) {
  c.scalar(1, 0, c.dim(0, c.axis()));
  c.flags("largest sorted");
}

void top_k_top_p(Call c) {
  c.rank_is(0, 2);
  c.require(c.dim(0, 1) > 0, "the rows are empty");
  c.shape_is(1, {c.dim(0, 0)});
  c.shape_is(2, {c.dim(0, 0)});
  c.known_entries_in(1, 1, unbounded);
}

void norm_attributes(Call c) {
  c.finite("epsilon");
  c.not_negative("epsilon");
  c.dtype_in("stash_type", "float");
}

void channel_norm(Call c, int64_t channels) {
  for (size_t i = 1; i < c.input_count(); ++i) c.shape_is(i, {channels});
  norm_attributes(c);
}

void batch_norm(Call c) {
  c.rank_in(0, 1);
  channel_norm(c, c.rank(0) == 1 ? 1 : c.dim(0, 1));
  c.flags("training_mode");
}

void instance_norm(Call c) {
  c.rank_in(0, 3);
  channel_norm(c, c.dim(0, 1));
}

void group_norm(Call c) {
  c.integer_in("num_groups", 1);
  c.require(c.dim(0, 1) % c.integer("num_groups") == 0, "num_groups does not divide the channels");
  channel_norm(c, c.dim(0, 1));
}

void layer_norm(Call c) {
  c.axis();
  c.broadcasts_to(1, c.shape(0));
  c.broadcasts_to(2, c.shape(0));
  norm_attributes(c);
}

void skip_norm(Call c) {
  c.rank_in(0, 2, 3);
  const Dims sample = tail(c.shape(0), c.rank(0) - 2);
  const bool is_shared =
      c.shape(1) == sample || (c.rank(0) == 3 && c.shape(1) == join({{1}, sample}));
  if (!is_shared) c.shape_is(1, c.shape(0));
  c.require(sample[1] > 0, "the rows are empty");
  c.shape_is(2, {sample[1]});
  c.shape_is(3, {sample[1]});
}

void lp_norm(Call c) {
  c.axis();
  c.integer_in("p", 1, 2);
}

void mean_variance_norm(Call c) {
  c.distinct_axes(c.integers("axes"), c.rank(0));
  norm_attributes(c);
}

void local_response_norm(Call c) {
  c.rank_in(0, 2);
  c.integer_in("size", 1);
}

void loss(Call c) {
  const int64_t classes = c.dim(0, 1);
  c.shape_is(1, join({{c.dim(0, 0)}, tail(c.shape(0), 2)}));
  c.shape_is(2, {classes});
  c.choice("reduction", "mean sum none");
  for (const int64_t label : c.known_entries(1)) {
    c.require((label >= 0 && label < classes) ||
                  (c.has("ignore_index") && label == c.integer("ignore_index")),
              "a label names no class");
  }
}

constexpr Rule reduction_table[] = {
    {"Softmax LogSoftmax Hardmax LogCumSumExp", "float", along_axis},
    {"ReduceSum ReduceMean ReduceProd ReduceL1 ReduceSumSquare", "number index?", reduce},
    {"ReduceL2 ReduceLogSum ReduceLogSumExp", "float|index|u32|u64 index?", reduce},
    {"ReduceMax ReduceMin", "plain index?", reduce},
    {"CumSum CumProd", "number index", running_fold},
    {"ArgMax ArgMin", "number", arg_extreme},
    {"TopK", "number index", top_k},
    {"TopKTopP", "float index? f32?", top_k_top_p},
    {"BatchNormalization", "float float 1 float 3", batch_norm},
    {"InstanceNormalization", "float 0 0", instance_norm},
    {"GroupNormalization", "float 0 0", group_norm},
    {"LayerNormalization", "float 0 0?", layer_norm},
    {"RMSNormalization", "float float", layer_norm},
    {"com.microsoft.SkipSimplifiedLayerNormalization", "float 0 0 0?", skip_norm},
    {"LpNormalization", "float", lp_norm},
    {"MeanVarianceNormalization", "float", mean_variance_norm},
    {"LRN", "float", local_response_norm},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "float index 0?", loss},
};

}  // namespace

Rules reduction_rules() { return reduction_table; }

}  // namespace opconform::lowering::checks
