// Ops whose output comes from shapes, a few scalars or random draws.
#include <cmath>

#include "plugins/lowering/checks/rules.hpp"
#include "plugins/lowering/host_values.hpp"

namespace opconform::lowering::checks {
namespace {

void constant_of_shape(Call c) {
  c.rank_is(0, 1);
  c.entries(0, 0);
  c.require(!c.has("value") || c.tensor("value").element_count() == 1, "value is not one element");
}

void eye_like(Call c) { c.rank_is(0, 2); }

/// The one element of an input of any numeric type. A double would round 64-bit integers.
long double number_in(Call c, size_t i) {
  c.one_element({i});
  const oc_dtype dtype = c.input(i).dtype();
  if (sdk::is_floating(dtype)) return host_reals(c.input(i))[0];
  const int64_t bits = host_integers(c.input(i))[0];
  if (dtype == OC_UINT64) return static_cast<uint64_t>(bits);
  return bits;
}

void one_hot(Call c) {
  c.axis(c.integer("axis"), c.rank(0) + 1);
  const long double depth = std::trunc(number_in(c, 1));
  c.require(depth >= 1 && depth <= max_length, "depth is not from 1 to 2^28");
  c.shape_is(2, {2});
}

void range(Call c) {
  const long double start = number_in(c, 0);
  const long double limit = number_in(c, 1);
  const long double delta = number_in(c, 2);
  c.require(std::isfinite(start) && std::isfinite(limit) && std::isfinite(delta),
            "an input is not finite");
  c.require(delta != 0, "delta is 0");
  c.require((limit - start) / delta <= max_length, "the range has over 2^28 elements");
  if (!c.has("stash_type")) return;
  c.dtype_in("stash_type", "float");
  const oc_dtype stash = c.dtype("stash_type");
  c.require(sdk::bits_of(stash) > 16 || stash == c.input(0).dtype(), "stash_type is too narrow");
}

void cosine_window(Call c) {
  c.scalar(0, 0);
  c.flags("periodic");
  c.dtype_in("output_datatype", "number");
}

void mel_weights(Call c) {
  c.scalar(0, 1);
  c.scalar(1, 1);
  const long double low = number_in(c, 3);
  const long double high = number_in(c, 4);
  c.require(low >= 0 && low < high && high <= number_in(c, 2) / 2,
            "the edges do not ascend from 0 to half of sample_rate");
  c.dtype_in("output_datatype", "number");
}

void random_result(Call c) {
  c.list("shape", any_length, 0);
  c.dtype_in("dtype", "float");
  c.require(c.has("dtype") || !c.given(0) || sdk::is_floating(c.input(0).dtype()),
            "the result is not floating");
}

void random_normal(Call c) {
  random_result(c);
  c.finite("mean scale");
  c.not_negative("scale");
}

void random_uniform(Call c) {
  random_result(c);
  c.finite("low high");
  c.require(c.real("low") <= c.real("high"), "low is above high");
}

void multinomial(Call c) {
  c.rank_is(0, 2);
  c.require(c.dim(0, 0) == 0 || c.dim(0, 1) > 0, "the rows are empty");
  c.integer_in("sample_size", 0);
  c.dtype_in("dtype", "index");
}

void dropout(Call c) { c.one_element({1, 2}); }

constexpr Rule generator_table[] = {
    {"Shape Size", "any"},
    {"ConstantOfShape", "i64", constant_of_shape},
    {"EyeLike", "plain", eye_like},
    {"OneHot", "number number plain", one_hot},
    {"Range", "number 0 0", range},
    {"HannWindow HammingWindow BlackmanWindow", "index", cosine_window},
    {"MelWeightMatrix", "index 0 0 float 3", mel_weights},
    {"RandomNormal", "", random_normal},
    {"RandomNormalLike", "plain", random_normal},
    {"RandomUniform", "", random_uniform},
    {"RandomUniformLike", "plain", random_uniform},
    {"Bernoulli", "float"},
    {"Multinomial", "float", multinomial},
    {"Dropout", "float float? bool?", dropout},
};

}  // namespace

Rules generator_rules() { return generator_table; }

}  // namespace opconform::lowering::checks
