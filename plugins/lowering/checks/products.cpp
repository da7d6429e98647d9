// Products of matrices, and layers that are made of them.
#include <algorithm>
#include <cmath>
#include <map>

#include "plugins/lowering/checks/rules.hpp"

namespace opconform::lowering::checks {
namespace {

void matmul(Call c) { matrix_product(c, 0, 1); }

bool is_whole(float factor) { return std::isfinite(factor) && factor == std::trunc(factor); }

void gemm(Call c) {
  c.rank_in(0, 1);
  c.rank_is(1, 2);
  c.flags("transA transB");
  Dims a = c.shape(0);
  if (c.integer("transA") != 0 && a.size() > 1) std::swap(a[a.size() - 2], a.back());
  const int64_t inner = c.integer("transB");
  c.require(a.back() == c.dim(1, inner), "the inner dimensions differ");
  a.back() = c.dim(1, 1 - inner);
  c.broadcasts_to(2, a);
  c.require(sdk::is_floating(c.input(0).dtype()) ||
                (is_whole(c.real("alpha")) && is_whole(c.real("beta"))),
            "on integers, alpha and beta must be whole");
}

void grouped_matmul(Call c) {
  c.rank_is(1, 3);
  c.rank_is(2, 2);
  const bool is_transposed = c.integer("transB") != 0;
  c.shape_is(0, {c.dim(2, 0), c.dim(1, is_transposed ? 2 : 1)});
  c.shape_is(3, {c.dim(1, 0), c.dim(1, is_transposed ? 1 : 2)});
  c.known_entries_in(2, 0, c.dim(1, 0) - 1);
}

void sequence_conv(Call c) {
  c.rank_is(0, 2);
  c.require(c.input(0).raw().lod_levels == 1, "X needs one level of LoD");
  c.integer_in("context_length", 1);
  c.integer_in("context_stride", 1, 1);
  c.shape_is(1, {capped_product({c.integer("context_length"), c.dim(0, 1)}), any_length});
}

void determinant(Call c) { c.require(c.dim(0, -2) == c.dim(0, -1), "the matrices are not square"); }

void mixture_of_experts(Call c) {
  c.rank_in(0, 2, 3);
  c.choice("activation_type", "relu gelu silu swiglu identity");
  c.flags("normalize_routing_weights");
  const bool is_gated = c.text("activation_type") == "swiglu";
  c.integer_in("swiglu_fusion", is_gated ? 1 : 0, is_gated ? 2 : 0);
  c.shape_is(1, {product(part(c.shape(0), 0, c.rank(0) - 1)), any_length});
  const int64_t experts = c.dim(1, 1);
  const int64_t width = c.dim(0, -1);
  c.integer_in("k", 1, experts);
  c.shape_is(4, {experts, width, any_length});
  const int64_t inner = c.dim(4, 2) * (is_gated ? 2 : 1);
  c.shape_is(2, {experts, inner, width});
  c.shape_is(3, {experts, inner});
  c.shape_is(5, {experts, width});
}

/// A name for each axis of an Einsum term: its letter, or in the ellipsis a negative number.
Dims term_names(Call c, std::string_view term, int64_t dotted) {
  const size_t dots = term.find("...");
  Dims names;
  for (size_t at = 0; at < term.size(); at += at == dots ? 3 : 1) {
    const char letter = term[at];
    c.require(at == dots || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'),
              "the equation is malformed");
    names = join({names, at == dots ? sequence(-dotted, 0) : Dims{letter}});
  }
  return names;
}

/// The extent of each name that the inputs have.
std::map<int64_t, int64_t> einsum_extents(Call c, std::string_view terms) {
  c.require(std::ranges::count(terms, ',') + 1 == static_cast<int64_t>(c.input_count()),
            "the equation needs a term for each input");
  std::map<int64_t, int64_t> extents;
  int64_t dotted = -1;
  Words words(terms, ',');
  for (size_t i = 0; words; ++i) {
    const std::string_view term = words.next();
    if (dotted < 0 && term.find("...") != std::string_view::npos)
      dotted = std::max<int64_t>(c.rank(i) - (std::ssize(term) - 3), 0);
    const Dims names = term_names(c, term, dotted);
    c.rank_is(i, std::ssize(names));
    for (int64_t axis = 0; axis < c.rank(i); ++axis) {
      int64_t& extent = extents.try_emplace(names[axis], 1).first->second;
      if (extent == 1) extent = c.dim(i, axis);
      c.require(c.dim(i, axis) == extent || c.dim(i, axis) == 1, "a subscript has two lengths");
    }
  }
  return extents;
}

void einsum(Call c) {
  std::string equation(c.text("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::map<int64_t, int64_t> unused = einsum_extents(c, equation.substr(0, arrow));
  if (arrow == std::string::npos) return;
  const auto dotted = [&] {
    return unused.empty() ? 0 : std::max<int64_t>(-unused.begin()->first, 0);
  };
  for (const int64_t name : term_names(c, equation.substr(arrow + 2), dotted())) {
    c.require(unused.erase(name) == 1, "a letter of the output is repeated, or in no input");
  }
  c.require(dotted() == 0, "the output lacks the ellipsis");
}

constexpr Rule product_table[] = {
    {"MatMul", "number 0", matmul},
    {"Gemm", "number 0 0?", gemm},
    {"GroupedMatMul", "float 0 index 0?", grouped_matmul},
    {"SequenceConv", "float 0", sequence_conv},
    {"Det", "float", determinant},
    {"com.microsoft.MoE", "float 0 0 0? 0 0?", mixture_of_experts},
    {"Einsum", "number ... 0", einsum},
};

}  // namespace

void matrix_product(Call c, size_t a, size_t b) {
  c.require(c.dim(a, -1) == c.dim(b, c.rank(b) > 1 ? -2 : 0), "the inner dimensions differ");
  if (c.rank(a) > 2 && c.rank(b) > 2)
    c.common_shape(part(c.shape(a), 0, c.rank(a) - 2), part(c.shape(b), 0, c.rank(b) - 2));
}

Rules product_rules() { return product_table; }

}  // namespace opconform::lowering::checks
