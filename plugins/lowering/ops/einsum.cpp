// Einsum, as a chain of contractions of two operands. A gradient is one more such chain.
#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

/// A letter is named by its code, and the axes of the ellipsis by negative numbers.
struct Subscripts {
  explicit Subscripts(const CallView& call) {
    std::string text(call.text("equation"));
    std::erase(text, ' ');
    const size_t arrow = std::min(text.find("->"), text.size());
    std::map<int64_t, int> uses;
    for (size_t start = 0; start <= arrow;) {
      const size_t end = std::min(text.find(',', start), arrow);
      const sdk::TensorView operand = call.input(inputs.size());
      const std::string term = text.substr(start, end - start);
      if (term.find('.') != std::string::npos) dotted = operand.rank() - (std::ssize(term) - 3);
      const Dims& names = inputs.emplace_back(names_in(term));
      for (int64_t axis = 0; axis < operand.rank(); ++axis) {
        int64_t& extent = extents.try_emplace(names.at(axis), 1).first->second;
        if (operand.dim(axis) != 1) extent = operand.dim(axis);
        ++uses[names[axis]];
      }
      start = end + 1;
    }
    if (arrow < text.size()) output = names_in(text.substr(arrow + 2));
    for (const auto& [name, count] : uses) {
      if (arrow == text.size() && (name < 0 || count == 1)) output.push_back(name);
    }
  }

  Dims names_in(const std::string& term) const {
    const size_t dots = term.find('.');
    if (dots == std::string::npos) return {term.begin(), term.end()};
    const auto first = term.begin() + static_cast<ptrdiff_t>(dots);
    return join({Dims(term.begin(), first), sequence(-dotted, 0), Dims(first + 3, term.end())});
  }

  Dims shape_of(const Dims& names) const {
    Dims shape;
    for (const int64_t name : names) shape.push_back(extents.at(name));
    return shape;
  }

  int64_t dotted = 0;
  std::vector<Dims> inputs;
  Dims output;
  std::map<int64_t, int64_t> extents;
};

/// A tensor whose axes have different names, and none an extent of 1.
struct Named {
  static Named of(const Tensor& whole, const Dims& axis_names) {
    Named named{{whole.buffer, whole.dtype, {}, {}, whole.offset}, {}};
    for (int64_t axis = 0; axis < whole.rank(); ++axis) {
      if (whole.dim(axis) == 1) continue;
      if (!contains(named.names, axis_names[axis])) {
        named.names.push_back(axis_names[axis]);
        named.tensor.shape.push_back(whole.dim(axis));
        named.tensor.strides.push_back(0);
      }
      named.tensor.strides[named.axis_of(axis_names[axis])] += whole.stride(axis);
    }
    return named;
  }

  int64_t axis_of(int64_t name) const { return std::ranges::find(names, name) - names.begin(); }

  /// With an axis for each of `order`, of extent 1 where it has none.
  Tensor along(const Dims& order) const {
    Tensor view{tensor.buffer, tensor.dtype, {}, {}, tensor.offset};
    for (const int64_t name : order) {
      view.shape.push_back(contains(names, name) ? tensor.dim(axis_of(name)) : 1);
      view.strides.push_back(contains(names, name) ? tensor.stride(axis_of(name)) : 0);
    }
    return view;
  }

  /// As [batch..., rows, columns], if the strides let each of those two groups be one axis.
  std::optional<Tensor> as_matrices(const Dims& batch, const Dims& rows,
                                    const Dims& columns) const {
    Tensor view = along(batch);
    for (const Dims& group : {rows, columns}) {
      const Tensor part = along(group);
      for (int64_t axis = 1; axis < part.rank(); ++axis) {
        if (part.stride(axis - 1) != part.stride(axis) * part.dim(axis)) return std::nullopt;
      }
      view.shape.push_back(part.count());
      view.strides.push_back(group.empty() ? 1 : part.stride(-1));
    }
    return view;
  }

  Tensor tensor;
  Dims names;
};

Dims also_in(Dims names, const Dims& others) {
  std::erase_if(names, [&](int64_t name) { return !contains(others, name); });
  return names;
}

Dims not_in(Dims names, const Dims& others) {
  std::erase_if(names, [&](int64_t name) { return contains(others, name); });
  return names;
}

class Contractor {
 public:
  explicit Contractor(Context& c) : c_(&c), subscripts_(c.call()) {}

  void forward() const { write(c_->output(0), subscripts_.output, operands()); }

  void backward() const {
    for (size_t i = 0; i < subscripts_.inputs.size(); ++i) {
      std::vector<Named> factors = operands();
      factors[i] = Named::of(c_->output_gradient(0), subscripts_.output);
      write(c_->input_gradient(i), subscripts_.inputs[i], factors);
    }
  }

 private:
  std::vector<Named> operands() const {
    std::vector<Named> all;
    for (size_t i = 0; i < subscripts_.inputs.size(); ++i)
      all.push_back(Named::of(c_->input(i), subscripts_.inputs[i]));
    return all;
  }

  Named scratch(const Dims& names) const {
    const oc_dtype dtype = sdk::is_floating(c_->input(0).dtype) ? OC_FLOAT32 : OC_INT64;
    return {c_->temporary(subscripts_.shape_of(names), dtype), names};
  }

  void write(const Tensor& to, const Dims& names, std::vector<Named> factors) const {
    if (!to) return;
    const auto is_empty = [](const Named& factor) { return factor.tensor.count() == 0; };
    if (std::ranges::any_of(factors, is_empty)) return c_->map(to, 0);
    const Named target = Named::of(to, names);
    if (target.tensor.count() < to.count()) c_->map(to, 0);  // Beside a diagonal.
    while (factors.size() > 2) contract_best_pair(factors, target.names);

    // A gradient is broadcast along what only its own operand has.
    const Dims reached = also_in(target.names, join({factors.front().names, factors.back().names}));
    const Named result = reached == target.names ? target : scratch(reached);
    factors.size() == 1 ? sum_into(result, factors) : contract(result, factors[0], factors[1]);
    if (reached != target.names) c_->map(target.tensor, result.along(target.names));
  }

  /// The pair with the smallest result.
  void contract_best_pair(std::vector<Named>& factors, const Dims& final_names) const {
    std::optional<std::tuple<int64_t, size_t, size_t, Dims>> best;
    for (size_t j = 1; j < factors.size(); ++j) {
      for (size_t i = 0; i < j; ++i) {
        Dims needed = final_names;
        for (size_t k = 0; k < factors.size(); ++k) {
          if (k != i && k != j) needed = join({needed, factors[k].names});
        }
        const Dims& first = factors[i].names;
        const Dims names = also_in(join({first, not_in(factors[j].names, first)}), needed);
        const std::tuple pair{product(subscripts_.shape_of(names)), i, j, names};
        if (!best || pair < *best) best = pair;
      }
    }
    const auto& [size, i, j, names] = *best;
    const Named result = scratch(names);
    contract(result, factors[i], factors[j]);
    factors[i] = result;
    factors.erase(factors.begin() + static_cast<ptrdiff_t>(j));
  }

  /// In one loop.
  void sum_into(const Named& result, const std::vector<Named>& factors) const {
    Dims order = result.names;
    for (const Named& factor : factors) order = join({order, not_in(factor.names, order)});
    Expr term = factors[0].along(order);
    if (factors.size() > 1) term = term * factors[1].along(order);
    c_->sum(result.along(order), subscripts_.shape_of(order), term);
  }

  /// The factor itself, or its sum over all but `needed`.
  Named narrowed(const Named& factor, const Dims& needed) const {
    if (not_in(factor.names, needed).empty()) return factor;
    Named sums = scratch(also_in(factor.names, needed));
    sum_into(sums, {factor});
    return sums;
  }

  Tensor matrices(const Named& factor, const Dims& batch, const Dims& rows,
                  const Dims& columns) const {
    if (const auto view = factor.as_matrices(batch, rows, columns)) return *view;
    const Named copy = scratch(join({batch, rows, columns}));
    sum_into(copy, {factor});
    return copy.as_matrices(batch, rows, columns).value();
  }

  void contract(const Named& result, const Named& left, const Named& right) const {
    const Named a = narrowed(left, join({right.names, result.names}));
    const Named b = narrowed(right, join({left.names, result.names}));
    const Dims batch = also_in(also_in(result.names, a.names), b.names);
    const Dims rows = not_in(result.names, b.names);
    const Dims columns = not_in(result.names, a.names);
    const Dims depth = not_in(a.names, result.names);
    // An elementwise or a dot product. So are its gradients.
    if (std::ranges::count(std::array{rows, columns, depth}, Dims()) >= 2)
      return sum_into(result, {a, b});
    const Tensor first = matrices(a, batch, rows, depth);
    const Tensor second = matrices(b, batch, depth, columns);
    if (const auto out = result.as_matrices(batch, rows, columns))
      return c_->matmul(*out, first, second);
    const Named products = scratch(join({batch, rows, columns}));
    c_->matmul(products.as_matrices(batch, rows, columns).value(), first, second);
    sum_into(result, {products});
  }

  Context* c_;
  Subscripts subscripts_;
};

}  // namespace

void add_einsum_ops(Catalogue& ops) {
  ops["Einsum"] = {[](const CallView& call) {
                     const Subscripts subscripts(call);
                     return shaped(call, subscripts.shape_of(subscripts.output));
                   },
                   [](Context& c) { Contractor(c).forward(); },
                   [](Context& c) { Contractor(c).backward(); }};
}

}  // namespace opconform::lowering
