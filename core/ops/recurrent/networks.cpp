// The signatures of LSTM, GRU and RNN.
#include "core/ops/common/exact_shape.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/recurrent/unrolling.hpp"

namespace opconform::recurrent {
namespace {

AttributeValue last_axis_of_r(const Call& call) {
  const Tensor& r = call.input(operand_of::r);
  return r.rank() > 0 ? r.dim(-1) : 1;
}

Violation check_lengths(const Call& call) {
  if (!call.has_input(operand_of::lengths)) return std::nullopt;
  const int64_t steps = Sizes(call).steps;
  for (const int64_t length : call.input(operand_of::lengths).integers()) {
    if (length < 0 || length > steps)
      return fmt::format("it has {}, and X has {} steps", length, steps);
  }
  return std::nullopt;
}

Violation check_activation_count(const Cell& cell, const Call& call) {
  if (!call.has("activations")) return std::nullopt;
  const int64_t wanted = function_count(cell) * Sizes(call).directions;
  const int64_t given = activation_count(call);
  // ONNX's own default for RNN names two, whatever the direction.
  return unless(given == wanted || (&cell == &rnn_cell && given == 2), "it names {}, not {}", given,
                wanted);
}

Constraint is_state(size_t input, const std::string& name) {
  return has_exact_shape(input, name,
                         "[directions, batch, hidden], with the first two swapped if layout is 1",
                         [](const Call& call) { return Sizes(call).state_shape(); });
}

// [directions, gates · hidden], and then `width` if there is one.
Constraint is_weight(size_t input, const std::string& name, int64_t gates,
                     int64_t Sizes::*width = nullptr, std::string_view width_words = "") {
  const std::string rows = gates == 1 ? "hidden" : fmt::format("{} · hidden", gates);
  return has_exact_shape(input, name, fmt::format("[directions, {}{}]", rows, width_words),
                         [=](const Call& call) {
                           const Sizes sizes(call);
                           Shape shape{sizes.directions, gates * sizes.hidden};
                           if (width != nullptr) shape.push_back(sizes.*width);
                           return shape;
                         });
}

std::vector<Constraint> network_constraints(const Cell& cell) {
  return {
      rank_is(operand_of::x, "X", 3),
      at_least("hidden_size", 1),
      is_weight(operand_of::w, "W", cell.gates, &Sizes::inputs, ", inputs"),
      is_weight(operand_of::r, "R", cell.gates, &Sizes::hidden, ", hidden"),
      is_weight(operand_of::bias, "B", 2 * cell.gates),
      has_exact_shape(operand_of::lengths, "sequence_lens", "[batch]",
                      [](const Call& call) { return Shape{Sizes(call).batch}; }),
      {"sequence_lens", "each length is from 0 to the number of steps", check_lengths},
      is_state(operand_of::initial_h, "initial_h"),
      {"clip", "clip is above 0",
       [](const Call& call) -> Violation {
         if (!call.has("clip")) return std::nullopt;
         return unless(call.real("clip") > 0, "it is {}", number_text(call.real("clip")));
       }},
      {"activations", "each activation is one of ONNX's, and has the alpha and beta that it needs",
       check_activations},
      {"activations", fmt::format("activations names {} for each direction", function_count(cell)),
       [&cell](const Call& call) { return check_activation_count(cell, call); }}};
}

void draw_network(const Cell& cell, Draw& draw) {
  const int64_t steps = draw.chance(0.1) ? draw.integer(6, 12) : draw.integer(1, 4);
  const int64_t batch = draw.integer(1, 3);
  const int64_t inputs = draw.extent(1);
  const int64_t hidden = draw.chance(0.08) ? draw.integer(5, 9) : draw.integer(1, 3);
  const bool is_batch_first = draw.chance(0.25);
  const std::string direction = draw.pick({"forward", "forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  draw.attribute("layout", int64_t{is_batch_first ? 1 : 0});
  draw.attribute("direction", direction);
  draw.flags_and_choices();
  if (draw.chance(0.25)) draw.attribute("clip", draw.real(0.3, 1.5));
  if (draw.chance(0.3)) draw_activations(draw, function_count(cell) * directions);

  const auto ordered = [&](int64_t first, int64_t last) {
    return is_batch_first ? Shape{batch, first, last} : Shape{first, batch, last};
  };
  const auto weights = [&](int64_t width) {
    const double size = 1 / std::sqrt(static_cast<double>(width));
    draw.input({directions, cell.gates * hidden, width}, {-size, size});
  };
  const auto at_times = [&](const Shape& shape, Range range) {
    draw.chance(0.6) ? draw.input(shape, range) : draw.input_tensor(nullptr);
  };
  draw.input(ordered(steps, inputs));
  weights(inputs);
  weights(hidden);
  at_times({directions, 2 * cell.gates * hidden}, {-0.5, 0.5});
  at_times({batch}, {draw.chance(0.15) ? 0.0 : 1.0, static_cast<double>(steps)});
  at_times(ordered(directions, hidden), {-1, 1});
  if (&cell == &lstm_cell) {
    at_times(ordered(directions, hidden), {-1, 1});
    at_times({directions, 3 * hidden}, {-0.5, 0.5});
  }
  draw.outputs(draw.chance(0.25) ? 1 : &cell == &lstm_cell ? 3 : 2);
}

Input learnt(const std::string& name) {
  return input(name, types::floating).like(0).differentiable();
}

Op network(const Cell& cell, const std::string& name, const std::string& formula) {
  return {
      .name = name,
      .family = "Recurrent",
      .summary = formula +
                 fmt::format(" X is [steps, batch, inputs] and Y [steps, directions, batch, "
                             "hidden]; with layout 1 the batch comes first. activations is a list "
                             "or a text with commas, by default {} for each direction.",
                             cell.functions),
      .conventions =
          "Past a sequence's length X is not read and Y is 0, and a reverse pass starts at that "
          "length. With a length of 0, a last state is the first one or 0. Each alpha and beta "
          "goes "
          "to the next function that takes one. A NaN that meets a comparison is not judged, nor a "
          "gradient that is not finite. With no output listed, Y is given.",
      .allowance =
          "Each step's roundings are carried through time as noise, and six times its rms is "
          "allowed, but never more than the bound. H may be read back as it was stored.",
      .leniencies = {Leniency::sigmoid_tail, Leniency::exp_minus_one,
                     Leniency::gradient_from_output},
      .inputs = {input("X", types::floating).differentiable().factor(), learnt("W").factor(),
                 learnt("R").factor(), learnt("B").optional(),
                 input("sequence_lens", {DType::int32}).optional(), learnt("initial_h").optional()},
      .outputs = {{.name = "Y", .is_optional = true}, {.name = "Y_h", .is_optional = true}},
      .attributes = {optional_attribute("activation_alpha", AttributeKind::reals),
                     optional_attribute("activation_beta", AttributeKind::reals),
                     optional_attribute("activations", AttributeKind::text),
                     optional_attribute("clip", AttributeKind::real),
                     choice_attribute("direction", {"forward", "reverse", "bidirectional"}),
                     derived_attribute("hidden_size", AttributeKind::integer, "the last axis of R",
                                       last_axis_of_r),
                     flag_attribute("layout", false)},
      .constraints = network_constraints(cell),
      .infer =
          [](const Call& call) {
            const Sizes sizes(call);
            std::vector<TensorType> types(call.op->outputs.size(),
                                          {call.input(0).dtype(), sizes.state_shape()});
            types[0].shape = sizes.y_shape();
            return types;
          },
      .forward = std::bind_front(unroll_forward, std::cref(cell)),
      .backward = std::bind_front(unroll_backward, std::cref(cell)),
      .draw = std::bind_front(draw_network, std::cref(cell)),
  };
}

Op lstm() {
  Op op = network(lstm_cell, "LSTM",
                  "At each step, the gates i, o, f and c, in that order, are functions of W · X + "
                  "R · H, both halves of B, and for the first three P · C. Then C = f · C + i · c "
                  "and H = o · h(C), where o sees the new C. input_forget makes f = 1 - i.");
  op.conventions += " clip holds for the gates, and may hold for the input of h too.";
  op.inputs.insert(op.inputs.end(), {learnt("initial_c").optional(), learnt("P").optional()});
  op.outputs.push_back({.name = "Y_c", .is_optional = true});
  op.attributes.push_back(flag_attribute("input_forget", false));
  op.constraints.insert(op.constraints.end(), {is_state(operand_of::initial_c, "initial_c"),
                                               is_weight(operand_of::peepholes, "P", 3)});
  return op;
}

Op gru() {
  Op op = network(gru_cell, "GRU",
                  "At each step, the gates z, r and h, in that order, are functions of W · X + R · "
                  "H and both halves of B. In h, r multiplies H, or with linear_before_reset R · H "
                  "and its bias. Then H = (1 - z) · h + z · H.");
  op.attributes.push_back(flag_attribute("linear_before_reset", false));
  return op;
}

}  // namespace

void add_network_ops(std::vector<Op>& ops) {
  ops.insert(ops.end(),
             {lstm(), gru(),
              network(rnn_cell, "RNN", "At each step, H = f(W · X + R · H + both halves of B).")});
}

}  // namespace opconform::recurrent
