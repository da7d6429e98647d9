// The product of each token with the weights of the experts that it selects.
#include "core/numerics/sum.hpp"
#include "core/ops/common/exact_shape.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::linear {
namespace {

struct Experts {
  explicit Experts(const Call& call)
      : is_transposed(call.integer("transB") != 0),
        count(call.input(1).dim(0)),
        depth(call.input(1).dim(is_transposed ? 2 : 1)),
        width(call.input(1).dim(is_transposed ? 1 : 2)) {}

  int64_t weight(int64_t group, int64_t k, int64_t n) const {
    return group * depth * width + (is_transposed ? n * depth + k : k * width + n);
  }

  bool is_transposed;
  int64_t count;
  int64_t depth;
  int64_t width;
};

// Calls visit(output element, start of its token, group, column).
template <typename Visit>
void for_each_expert_output(const Call& call, const Experts& experts, const Visit& visit) {
  const Tensor& groups = call.input(2);
  for (int64_t i = 0; i < groups.size() * experts.width; ++i) {
    const int64_t selection = i / experts.width;
    visit(i, selection / groups.dim(1) * experts.depth, groups.integer(selection),
          i % experts.width);
  }
}

void grouped_forward(const Call& call, Expectation& y) {
  const Experts experts(call);
  const Tensor& x = call.input(0);
  const Tensor& w = call.input(1);
  const bool has_bias = call.has_input(3);
  for_each_expert_output(call, experts, [&](int64_t i, int64_t token, int64_t group, int64_t n) {
    const auto term = [&](int64_t k) {
      return k < experts.depth ? x[token + k] * w[experts.weight(group, k, n)]
                               : call.input(3)[group * experts.width + n];
    };
    Bounded total = sum(call.arithmetic, experts.depth + (has_bias ? 1 : 0), term);
    if (has_bias && (call.arithmetic.bias_after_store || call.arithmetic.evaluation)) {
      const Bounded product = sum(call.arithmetic, experts.depth, term);
      const Bounded held = stored({product.value, 0, &call.arithmetic});
      total = widened(waive(total, held.waiver()), held.is_waived() ? 0 : held.error);
    }
    y[0].set(i, total);
  });
}

void grouped_backward(const Call& call, const Operands& incoming, Expectation& dx) {
  const Experts experts(call);
  const Tensor& dy = *incoming[0];
  // The gradient of one factor, from the other.
  for (const size_t own : {0, 1}) {
    const Tensor& other = call.input(1 - own);
    dx[own].set_all(sums(call.arithmetic, dx[own].size(), [&](const auto& add) {
      for_each_expert_output(call, experts,
                             [&](int64_t i, int64_t token, int64_t group, int64_t n) {
                               for (int64_t k = 0; k < experts.depth; ++k) {
                                 const std::array at{token + k, experts.weight(group, k, n)};
                                 add(at.at(own), dy[i] * other[at.at(1 - own)]);
                               }
                             });
    }));
  }
  if (!dx.has(3)) return;
  dx[3].set_all(sums(call.arithmetic, dx[3].size(), [&](const auto& add) {
    for_each_expert_output(call, experts, [&](int64_t i, int64_t, int64_t group, int64_t n) {
      add(group * experts.width + n, dy[i]);
    });
  }));
}

Violation check_group_indices(const Call& call) {
  const int64_t count = Experts(call).count;
  for (const int64_t group : call.input(2).integers()) {
    if (group < 0 || group >= count) return fmt::format("it has {}, and G is {}", group, count);
  }
  return std::nullopt;
}

void draw_grouped(Draw& draw) {
  const int64_t tokens = draw.extent();
  const int64_t depth = draw.extent();
  const int64_t width = draw.extent(1);
  const int64_t count = draw.integer(1, 4);
  const bool is_transposed = draw.chance(0.5);
  draw.attribute("transB", int64_t{is_transposed ? 1 : 0});
  draw.input({tokens, depth});
  draw.input(is_transposed ? Shape{count, width, depth} : Shape{count, depth, width});
  draw.input({tokens, draw.integer(1, 3)}, {0, static_cast<double>(count - 1)});
  if (draw.chance(0.5)) draw.input({count, width});
}

}  // namespace

void add_grouped_matmul_ops(std::vector<Op>& ops) {
  ops.push_back({
      .name = "GroupedMatMul",
      .family = "Linear",
      .summary = "output[m, s] = input[m] × weights[g] + bias[g], where g is group_indices[m, s]. "
                 "weights is [G, K, N], or [G, N, K] if transB is not 0.",
      .conventions = "A group that no token selects is not read, and has a gradient of 0.",
      .allowance = "A sum of products, for the output and each gradient.",
      .inputs = {input("input", types::floating).differentiable().factor(),
                 input("weights", types::floating).like(0).differentiable().factor(),
                 input("group_indices", types::index),
                 input("bias", types::floating).like(0).optional().differentiable()},
      .outputs = {{"output"}},
      .attributes = {attribute("transB", 0)},
      .constraints = {rank_is(1, "weights", 3),
                      rank_is(2, "group_indices", 2),
                      has_exact_shape(0, "input", "[M, K], for group_indices of [M, S]",
                                      [](const Call& call) {
                                        return Shape{call.input(2).dim(0), Experts(call).depth};
                                      }),
                      has_exact_shape(3, "bias", "[G, N]",
                                      [](const Call& call) {
                                        return Shape{Experts(call).count, Experts(call).width};
                                      }),
                      {"group_indices", "each index is in [0, G)", check_group_indices}},
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{
                call.input(0).dtype(), concatenate(call.input(2).shape(), {Experts(call).width})}};
          },
      .forward = grouped_forward,
      .backward = grouped_backward,
      .draw = draw_grouped,
  });
}

}  // namespace opconform::linear
