#include "core/probe/matrix_product.hpp"

#include "core/ops/evaluate.hpp"
#include "core/probe/experiment.hpp"

namespace opconform::probe {
namespace {

// Y = X · W as a call of the op. A convolution has a 1 × 1 kernel, and a pixel for each row.
class Embedding {
 public:
  Embedding(const Device& device, const Subject& subject) : device_(device), subject_(subject) {}

  std::optional<Matrix> output(const Matrix& x, const Matrix& w) const {
    return result({call(x, w)}, 0, {x.rows, w.columns}, has_pixels());
  }
  /// dY · Wᵀ
  std::optional<Matrix> input_gradient(const Matrix& dy, const Matrix& w_transposed) const {
    const Matrix x(dy.rows, w_transposed.columns);
    return result({call(x, w_transposed.transposed()), Operands{data(dy)}}, 0, x, has_pixels());
  }
  /// Xᵀ · dY
  std::optional<Matrix> weight_gradient(const Matrix& x_transposed, const Matrix& dy) const {
    const Matrix w(x_transposed.rows, dy.columns);
    return result({call(x_transposed.transposed(), w), Operands{data(dy)}}, 1, w, is("Conv"));
  }

 private:
  bool is(std::string_view name) const { return subject_.op->name == name; }
  bool has_pixels() const { return is("Conv") || is("ConvTranspose"); }

  TensorPtr data(const Matrix& x) const {
    if (!has_pixels()) {
      const Lod lod = is("SequenceConv") ? Lod{{0, x.rows}} : Lod{};
      return tensor_of(subject_.dtype, {x.rows, x.columns}, x.values, lod);
    }
    const int64_t height = x.rows % 8 == 0 ? 8 : 1;
    return tensor_of(subject_.dtype, {1, x.columns, height, x.rows / height},
                     x.transposed().values);
  }

  TensorPtr weights(const Matrix& w) const {
    const Matrix stored = is("Conv") ? w.transposed() : w;
    Shape shape{stored.rows, stored.columns};
    if (has_pixels()) shape.resize(4, 1);
    return tensor_of(subject_.dtype, shape, stored.values);
  }

  Call call(const Matrix& x, const Matrix& w) const {
    Attributes attributes;
    if (is("SequenceConv")) attributes.emplace("context_length", int64_t{1});
    if (is("Einsum")) attributes.emplace("equation", std::string("ij,jk->ik"));
    return check_call(*subject_.op, attributes, {data(x), weights(w)});
  }

  std::optional<Matrix> result(Experiment experiment, size_t position, const Matrix& like,
                               bool is_transposed) const {
    const std::optional<Experiment> done = carry_out(device_, std::move(experiment));
    if (!done) return std::nullopt;
    Matrix stored = is_transposed ? Matrix(like.columns, like.rows) : like;
    stored.values = done->got[position]->reals();
    return is_transposed ? stored.transposed() : stored;
  }

  const Device& device_;
  Subject subject_;
};

}  // namespace

Matrix Matrix::transposed() const {
  Matrix other(columns, rows);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) other.at(j, i) = at(i, j);
  }
  return other;
}

std::vector<Multiply> products_of(const Device& device, const Subject& subject) {
  if (!is_one_of(*subject.op,
                 {"MatMul", "Gemm", "Conv", "ConvTranspose", "SequenceConv", "Einsum"}))
    return {};
  const Embedding embedding(device, subject);
  if (subject.direction == Direction::forward)
    return {std::bind_front(&Embedding::output, embedding)};
  return {std::bind_front(&Embedding::input_gradient, embedding),
          std::bind_front(&Embedding::weight_gradient, embedding)};
}

}  // namespace opconform::probe
