// The selective scan of Mamba, as ggml has it. Shapes are written outermost axis first.
#include "core/numerics/sum.hpp"
#include "core/ops/common/exact_shape.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/elementwise/sigmoids.hpp"
#include "core/ops/families.hpp"

namespace opconform::serving {
namespace {

enum ScanInput : size_t {
  scan_states,
  scan_x,
  scan_steps,
  scan_rates,
  scan_in,
  scan_out,
  scan_slots
};

// Kernels write log(1 + exp(x)), which is right in absolute terms only.
Bounded step_size(const Call& call, double dt) {
  const Bounded step = elementwise::softplus_of(call.read(dt));
  return std::isfinite(step.value) ? widened(step, 2 * call.arithmetic.u()) : step;
}

// One channel of one head, through all tokens of a sequence.
void scan_channel(const Call& call, const Index& at, int64_t channel, Expectation& y) {
  const Tensor& x = call.input(scan_x);
  const Tensor& rates = call.input(scan_rates);
  const Tensor& in = call.input(scan_in);
  const int64_t size = in.dim(3);
  const int64_t head = at[1];
  const int64_t first = flat_index(call.input(scan_states).shape(),
                                   {call.input(scan_slots).integer(at[0]), head, at[2], 0});
  std::vector<Bounded> state(size);
  for (int64_t n = 0; n < size; ++n) state[n] = call.read(call.input(scan_states)[first + n]);
  for (int64_t token = 0; token < x.dim(1); ++token) {
    const int64_t i = flat_index(x.shape(), {at[0], token, head, at[2]});
    const int64_t group = flat_index(in.shape(), {at[0], token, head / (x.dim(2) / in.dim(2)), 0});
    const Bounded step = step_size(call, call.input(scan_steps)[i / x.dim(3)]);
    const Bounded drive = call.read(x[i]) * step;
    for (int64_t n = 0; n < size; ++n) {
      const Bounded decay =
          flushable(exp(step * call.read(rates[head * rates.dim(1) + n % rates.dim(1)])));
      state[n] = state[n] * decay + call.read(in[group + n]) * drive;
    }
    y[0].set(i, sum(call.arithmetic, size, [&](int64_t n) {
               return state[n] * call.read(call.input(scan_out)[group + n]);
             }));
  }
  for (int64_t n = 0; n < size; ++n) y[1].set(channel * size + n, state[n]);
}

Shape scan_channels(const Call& call) {
  const Tensor& x = call.input(scan_x);
  return {x.dim(0), x.dim(2), x.dim(3)};
}

Violation check_scan_groups(const Call& call) {
  const Shape& in = call.input(scan_in).shape();
  const Shape& x = call.input(scan_x).shape();
  const bool fits = in.size() == 4 && slice(in, 0, 2) == slice(x, 0, 2) && in[2] > 0 &&
                    x[2] % in[2] == 0 && in[3] > 0 && in == call.input(scan_out).shape();
  return unless(fits, "they are {} and {}", to_string(in), to_string(call.input(scan_out).shape()));
}

Violation check_scan_states(const Call& call) {
  const Shape& states = call.input(scan_states).shape();
  const Shape one = concatenate(slice(scan_channels(call), 1, 3), {call.input(scan_in).dim(3)});
  if (states.empty() || slice(states, 1, std::ssize(states)) != one)
    return fmt::format("s is {}", to_string(states));
  if (call.input(scan_slots).shape() != Shape{call.input(scan_x).dim(0)})
    return "ids has another shape";
  for (const int64_t slot : call.input(scan_slots).integers()) {
    if (slot < 0 || slot >= states[0]) return fmt::format("ids has {}", slot);
  }
  return std::nullopt;
}

Violation check_scan_rates(const Call& call) {
  const Shape& rates = call.input(scan_rates).shape();
  const int64_t heads = call.input(scan_x).dim(2);
  return unless(rates == Shape{heads, 1} || rates == Shape{heads, call.input(scan_in).dim(3)},
                "it is {}", to_string(rates));
}

void draw_selective_scan(Draw& draw) {
  const int64_t batch = draw.integer(1, 3);
  const int64_t tokens = draw.extent(1);
  const int64_t groups = draw.integer(1, 2);
  const int64_t heads = groups * draw.integer(1, 3);
  const int64_t width = draw.integer(1, 4);
  const int64_t size = draw.extent(1);
  draw.input({batch + 1, heads, width, size});
  draw.input({batch, tokens, heads, width});
  draw.input({batch, tokens, heads}, {-3, 1});
  draw.input({heads, draw.chance(0.5) ? 1 : size}, {-2, -0.1});
  draw.input({batch, tokens, groups, size});
  draw.input({batch, tokens, groups, size});
  draw.input_list(slice(draw.permutation(batch + 1), 0, batch));
}

}  // namespace

void add_selective_scan_ops(std::vector<Op>& ops) {
  const auto like_state = [](const char* name) { return input(name, types::floating).like(0); };
  ops.push_back({
      .name = "ggml.ssm_scan",
      .family = "Serving",
      .summary = "For each token of x [batch, T, H, P], with d = softplus(dt): state = state · "
                 "exp(d · A) + B · x · d, "
                 "and y = Σ state · C. Sequence b starts from the state s[ids[b]]. Neighbouring "
                 "heads share a group of B and C.",
      .conventions = "ggml gives both results in one buffer, and here they are two outputs. The "
                     "other states of s are not read.",
      .allowance = "The errors of each step are carried into the next, and decay with the state.",
      .inputs = {input("s", types::floating), like_state("x"), like_state("dt"), like_state("A"),
                 like_state("B"), like_state("C"), input("ids", {DType::int32})},
      .outputs = {{"y"}, {"final_states"}},
      .constraints = {rank_is(scan_x, "x", 4),
                      {"B", "B and C are [batch, T, G, N], where G divides H", check_scan_groups},
                      {"s", "s is [slots, H, P, N], and ids names a slot for each sequence",
                       check_scan_states},
                      has_exact_shape(
                          scan_steps, "dt", "[batch, T, H]",
                          [](const Call& call) { return slice(call.input(scan_x).shape(), 0, 3); }),
                      {"A", "A is [H, 1] or [H, N]", check_scan_rates}},
      .infer =
          [](const Call& call) {
            const DType dtype = call.input(0).dtype();
            return std::vector<TensorType>{
                {dtype, call.input(scan_x).shape()},
                {dtype, concatenate(scan_channels(call), {call.input(scan_in).dim(3)})}};
          },
      .forward =
          [](const Call& call, Expectation& y) {
            for_each_index(scan_channels(call), [&](const Index& at, int64_t channel) {
              scan_channel(call, at, channel, y);
            });
          },
      .draw = draw_selective_scan,
  });
}

}  // namespace opconform::serving
