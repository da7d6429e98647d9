// Prints what oneDNN itself gives for the findings of the manual. Of the plugin, it uses only the
// header that picks the constructors of version 2 or 3.
#include <cmath>
#include <cstdio>
#include <limits>
#include <vector>

#include "plugins/onednn/versions.hpp"

namespace {

using namespace opconform::onednn;

class Library {
 public:
  float eltwise(algorithm kind, float x, float alpha = 0, float beta = 0) {
    return run(describe<dnnl::eltwise_forward>(engine_, prop_kind::forward_inference, kind, one_,
                                               Repeated{one_}, alpha, beta),
               {{DNNL_ARG_SRC, x}}, DNNL_ARG_DST);
  }

  float gradient(algorithm kind, float x, float alpha = 0) {
    const auto forward = describe<dnnl::eltwise_forward>(engine_, prop_kind::forward_training, kind,
                                                         one_, Repeated{one_}, alpha, 0.F);
    return run(describe_with<dnnl::eltwise_backward>(engine_, forward, kind, one_, Repeated{one_},
                                                     one_, alpha, 0.F),
               {{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, 1}}, DNNL_ARG_DIFF_SRC);
  }

  float pool(algorithm kind, float x, memory::dim gap = 0) {
    const memory::dims one{1};
    const memory::dims zero{0};
    return run(describe<PoolingForward>(engine_, prop_kind::forward_inference, kind, one_, one_,
                                        one, one, memory::dims{gap}, zero, zero),
               {{DNNL_ARG_SRC, x}}, DNNL_ARG_DST);
  }

  /// The second result of a softmax over an axis that is not the last.
  float in_column(algorithm kind, float first, float second) {
    const Desc matrix({1, 2, 2}, memory::data_type::f32, memory::format_tag::abc);
    std::vector<float> values{first, 0, second, 0};
    const memory both(matrix, engine_, values.data());
    dnnl::primitive(
        describe<SoftmaxForward>(engine_, prop_kind::forward_training, kind, matrix, matrix, 1))
        .execute(stream_, {{DNNL_ARG_SRC, both}, {DNNL_ARG_DST, both}});
    stream_.wait();
    return values[2];
  }

  float prelu(float x, float slope) {
    return run(describe<dnnl::prelu_forward>(engine_, prop_kind::forward_inference, one_, one_,
                                             Repeated{one_}),
               {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, slope}}, DNNL_ARG_DST);
  }

  float slope_gradient(float x) {
    const auto forward = describe<dnnl::prelu_forward>(engine_, prop_kind::forward_training, one_,
                                                       one_, Repeated{one_});
    return run(
        describe_with<dnnl::prelu_backward>(engine_, forward, one_, one_, one_, one_,
                                            Repeated{one_}),
        {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, 1}, {DNNL_ARG_DIFF_DST, 1}, {DNNL_ARG_DIFF_SRC, 0}},
        DNNL_ARG_DIFF_WEIGHTS);
  }

  /// The first of the m × n results of a bf16 product of ones, where each row of A ends with
  /// `last`. The library's scratch memory starts as NaN.
  float bf16_product(memory::dim m, memory::dim k, memory::dim n, float last, float scale = 1) {
    std::vector<float> a(m * k, 1);
    for (memory::dim row = 1; row <= m; ++row) a[row * k - 1] = last;
    Scales scales = scale == 1 ? Scales() : scale_product(engine_, scale);
    scales.attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const auto matrix = [](const memory::dims& dims) {
      return Desc(dims, bf16, memory::format_tag::ab);
    };
    const auto product = describe_with<dnnl::matmul>(engine_, scales.attributes, matrix({m, k}),
                                                     matrix({k, n}), matrix({m, n}));
    return run_in_bf16(product, std::move(a), std::vector<float>(k * n, 1), scales.arguments)
        .front();
  }

  /// Output `at` of a bf16 convolution with three taps of 1, over one channel.
  float bf16_convolution(const std::vector<float>& x, memory::dim at) {
    const auto length = static_cast<memory::dim>(x.size());
    const auto any = [](const memory::dims& dims) {
      return memory::desc(dims, bf16, memory::format_tag::any);
    };
    const memory::dims no_padding{0, 0};
    const auto convolution = describe<dnnl::convolution_forward>(
        engine_, prop_kind::forward_inference, algorithm::convolution_direct,
        any({1, 1, 1, length}), any({1, 1, 1, 3}), any({1, 1, 1, length - 2}), memory::dims{1, 1},
        no_padding, no_padding);
    return run_in_bf16(convolution, x, {1, 1, 1}).at(at);
  }

  /// Pixel 33 of a bf16 1 × 1 convolution of ones over one channel in nhwc, where pixel 34 is
  /// `next`.
  float bf16_pointwise(float next) {
    const auto image = [](memory::dim channels) {
      return Desc({2, channels, 5, 7}, bf16, memory::format_tag::nhwc);
    };
    std::vector<float> x(70, 1);
    x[34] = next;
    const memory::dims no_padding{0, 0};
    const auto convolution = describe<dnnl::convolution_forward>(
        engine_, prop_kind::forward_inference, algorithm::convolution_direct, image(1),
        Desc({5, 1, 1, 1}, bf16, memory::format_tag::any), image(5), memory::dims{1, 1}, no_padding,
        no_padding);
    return run_in_bf16(convolution, x, std::vector<float>(5, 1)).at(33);
  }

 private:
  static constexpr auto bf16 = memory::data_type::bf16;

  /// Copies between `values`, which are row-major, and `other`.
  void exchange(std::vector<float>& values, memory& other, bool is_result) {
    const memory::dims dims = dims_of(other.get_desc());
    const auto tag = dims.size() == 2 ? memory::format_tag::ab : memory::format_tag::abcd;
    const memory::desc plain(dims, memory::data_type::f32, tag);
    values.resize(plain.get_size() / sizeof(float));
    memory own(plain, engine_, values.data());
    memory& from = is_result ? other : own;
    memory& to = is_result ? own : other;
    dnnl::reorder(from, to).execute(stream_, from, to);
    stream_.wait();
  }

  std::vector<float> run_in_bf16(const dnnl::primitive_desc& description, std::vector<float> source,
                                 std::vector<float> weights, const Arguments& scales = {}) {
    std::vector<unsigned char> scratch(description.scratchpad_desc().get_size(), 0xFF);
    Arguments arguments{
        {DNNL_ARG_SRC, memory(description.src_desc(0), engine_)},
        {DNNL_ARG_WEIGHTS, memory(description.weights_desc(0), engine_)},
        {DNNL_ARG_DST, memory(description.dst_desc(0), engine_)},
        {DNNL_ARG_SCRATCHPAD, memory(description.scratchpad_desc(), engine_, scratch.data())}};
    arguments.insert(scales.begin(), scales.end());
    exchange(source, arguments[DNNL_ARG_SRC], false);
    exchange(weights, arguments[DNNL_ARG_WEIGHTS], false);
    dnnl::primitive(description).execute(stream_, arguments);
    std::vector<float> result;
    exchange(result, arguments[DNNL_ARG_DST], true);
    return result;
  }

  float run(const dnnl::primitive_desc& description, std::vector<std::pair<int, float>> operands,
            int result) {
    operands.emplace_back(result, 0);
    Arguments arguments;
    for (auto& [role, value] : operands) arguments[role] = memory(one_, engine_, &value);
    dnnl::primitive(description).execute(stream_, arguments);
    stream_.wait();
    return operands.back().second;
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  memory::desc one_{{1, 1, 1}, memory::data_type::f32, memory::format_tag::abc};
};

template <typename Call>
void show(const char* what, const Call& call) try {
  std::printf("%-28s %.8g\n", what, call());
} catch (const dnnl::error& error) {
  std::printf("%-28s %s\n", what, error.what());
}

}  // namespace

int main() try {
  using enum algorithm;
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  Library library;
  show("log(1)", [&] { return library.eltwise(eltwise_log, 1); });
  show("softplus(-20)", [&] { return library.eltwise(eltwise_soft_relu, -20, 1); });
  show("softplus(-12.3392)", [&] { return library.eltwise(eltwise_soft_relu, -12.3392F, 1); });
  show("exp(-87)", [&] { return library.eltwise(eltwise_exp, -87); });
  show("elu'(1e-30), alpha 1.5", [&] { return library.gradient(eltwise_elu, 1e-30F, 1.5); });
  show("mish'(8e37)", [&] { return library.gradient(eltwise_mish, 8e37F); });
  show("gelu_tanh'(1.8e19)", [&] { return library.gradient(eltwise_gelu_tanh, 1.8e19F); });
  show("max_pool(-inf)", [&] { return library.pool(pooling_max, -INFINITY); });
  show("max_pool(nan)", [&] { return library.pool(pooling_max, nan); });
  show("relu(nan)", [&] { return library.eltwise(eltwise_relu, nan); });
  show("exp(nan)", [&] { return library.eltwise(eltwise_exp, nan); });
  show("prelu(1), slope nan", [&] { return library.prelu(1, nan); });
  show("prelu(inf) by its slope", [&] { return library.slope_gradient(INFINITY); });
  show("bf16 [1, 1, inf] · ones", [&] { return library.bf16_product(7, 3, 5, INFINITY); });
  show("bf16 0 · ones · ones", [&] { return library.bf16_product(4, 4, 4, 1, 0); });
  show("bf16 conv([1, 1, 1, nan])[0]", [&] { return library.bf16_convolution({1, 1, 1, nan}, 0); });
  show("gelu_erf(inf)", [&] { return library.eltwise(eltwise_gelu_erf, INFINITY); });
  show("hardswish(-2.9999)",
       [&] { return library.eltwise(eltwise_hardswish, -2.9999F, 1.F / 6, 0.5F); });
  show("log(2)", [&] { return library.eltwise(eltwise_log, 2); });
  show("log_softmax([0, 0])[1]", [&] { return library.in_column(softmax_log, 0, 0); });
  show("softmax([nan, 0])[1]", [&] { return library.in_column(softmax_accurate, nan, 0); });
  show("softmax([inf, 0])[1]", [&] { return library.in_column(softmax_accurate, INFINITY, 0); });
  show("bf16 1x1 conv, beside -inf", [&] { return library.bf16_pointwise(-INFINITY); });
  show("avg_pool(1), dilation 2", [&] { return library.pool(pooling_avg_exclude_padding, 1, 1); });
  show("clip(1), bound nan", [&] { return library.eltwise(eltwise_clip_v2, 1, nan, 2); });
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
