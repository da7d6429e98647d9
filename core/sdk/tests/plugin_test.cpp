#include <array>
#include <utility>

#include <gtest/gtest.h>
#include <opconform/sdk/plugin.hpp>

namespace opconform::sdk {
namespace {

class IdleKernel : public Kernel {
 public:
  void run(const CallView& /*call*/) override {}
  void reshape(const CallView& /*call*/) override {}
};

/// Takes any call, but for those whose op names a way to fail.
class WillingBackend : public Backend {
 public:
  explicit WillingBackend(const Config& /*config*/) {}

  std::unique_ptr<Kernel> prepare(const CallView& call) override {
    if (call.op() == "declined") throw Unsupported("not this");
    if (call.op() == "lost") throw NoDevice("unplugged");
    if (call.op() == "broken") throw std::runtime_error("a bug");
    return std::make_unique<IdleKernel>();
  }
  std::unique_ptr<Kernel> prepare_graph(const oc_graph& /*graph*/) override {
    return std::make_unique<IdleKernel>();
  }
  std::optional<std::vector<OutputType>> infer(const CallView& /*call*/) override {
    return std::vector<OutputType>();
  }
  std::optional<Accuracy> accuracy(oc_dtype /*storage*/) const override {
    return Accuracy{OC_COMPUTE_FP16};
  }
  bool fuses() const override { return true; }
  bool reshapes() const override { return true; }
};

using Answer = std::pair<oc_status, std::string>;

class SdkPlugin : public testing::Test {
 protected:
  void SetUp() override {
    const oc_config config{};
    ASSERT_EQ(plugin.open(&config, &backend, &message), OC_OK);
  }
  void TearDown() override { plugin.close(backend); }

  template <typename Extension>
  const Extension* extension(const char* id) {
    return static_cast<const Extension*>(plugin.get_extension(backend, id));
  }

  Answer answer(oc_status status) {
    plugin.release(backend, std::exchange(kernel, nullptr));
    return {status, status == OC_OK ? "" : text.data()};
  }

  Answer prepare() { return answer(plugin.prepare(backend, &call, &kernel, &message)); }

  Answer infer() {
    const oc_shape_sink sink{};
    return answer(
        extension<oc_shape_extension>(OC_SHAPE_EXTENSION)->infer(backend, &call, &sink, &message));
  }

  Answer reshape() {
    IdleKernel idle;
    return answer(extension<oc_reshape_extension>(OC_RESHAPE_EXTENSION)
                      ->reshape(backend, static_cast<Kernel*>(&idle), &call, &message));
  }

  Answer prepare_graph() {
    const oc_graph_node node{.call = &call};
    const std::array nodes{&node};
    const oc_call whole{.op = "graph"};
    const oc_graph graph{.node_count = 1, .nodes = nodes.data(), .call = &whole};
    return answer(extension<oc_graph_extension>(OC_GRAPH_EXTENSION)
                      ->prepare_graph(backend, &graph, &kernel, &message));
  }

  void expect_everywhere(const Answer& expected) {
    EXPECT_EQ(prepare(), expected);
    EXPECT_EQ(infer(), expected);
    EXPECT_EQ(reshape(), expected);
    EXPECT_EQ(prepare_graph(), expected);
  }

  /// With `code` changed for the time.
  void expect_declined(int32_t& code, int32_t unknown, const std::string& reason) {
    const int32_t known = std::exchange(code, unknown);
    expect_everywhere({OC_UNSUPPORTED, reason});
    code = known;
  }

  const oc_plugin plugin = make_plugin<WillingBackend>({.name = "willing"});
  void* backend = nullptr;
  void* kernel = nullptr;
  std::array<char, 64> text{};
  oc_message message{sizeof(oc_message), 64, text.data()};

  oc_tensor x{.dtype = OC_BOOL, .layout = OC_C4NHW4};
  oc_tensor y{.dtype = OC_FLOAT32};
  oc_tensor value{.dtype = OC_INT8};
  oc_dtype to = OC_FLOAT16;
  oc_attribute to_attribute{.kind = OC_ATTRIBUTE_DTYPE, .name = "to", .value = &to};
  oc_attribute value_attribute{.kind = OC_ATTRIBUTE_TENSOR, .name = "value", .value = &value};
  std::array<const oc_attribute*, 2> attributes{&to_attribute, &value_attribute};
  std::array<const oc_tensor*, 2> inputs{nullptr, &x};
  std::array<const oc_tensor*, 1> outputs{&y};
  oc_call call{.attribute_count = 2,
               .input_count = 2,
               .output_count = 1,
               .op = "Any",
               .attributes = attributes.data(),
               .inputs = inputs.data(),
               .outputs = outputs.data()};
};

TEST_F(SdkPlugin, DeclinesEveryUnknownCodeBeforeTheBackendSeesIt) {
  expect_everywhere({OC_OK, ""});
  expect_declined(x.layout, 4, "unknown layout 4");
  expect_declined(y.layout, -1, "unknown layout -1");
  expect_declined(x.dtype, 0, "unknown dtype 0");
  expect_declined(y.dtype, 33, "unknown dtype 33");
  expect_declined(to, 99, "unknown dtype 99");
  expect_declined(value.dtype, 99, "unknown dtype 99");
  expect_declined(to_attribute.kind, 8, "unknown attribute kind 8");
  expect_declined(call.direction, 2, "unknown direction 2");
}

TEST_F(SdkPlugin, AnOutputThatIsToBeInferredNeedsNoCodes) {
  y = {.rank = -1};
  EXPECT_EQ(infer().first, OC_OK);
}

TEST_F(SdkPlugin, DeclaresNothingOfAnUnknownDtype) {
  const auto describe = extension<oc_accuracy_extension>(OC_ACCURACY_EXTENSION)->describe;
  oc_accuracy accuracy{.compute_type = OC_COMPUTE_FP32};
  describe(backend, 99, &accuracy);
  EXPECT_EQ(accuracy.compute_type, OC_COMPUTE_FP32);
  describe(backend, OC_FLOAT16, &accuracy);
  EXPECT_EQ(accuracy.compute_type, OC_COMPUTE_FP16);
}

TEST_F(SdkPlugin, TurnsExceptionsIntoStatuses) {
  call.op = "declined";
  EXPECT_EQ(prepare(), Answer(OC_UNSUPPORTED, "not this"));
  call.op = "lost";
  EXPECT_EQ(prepare(), Answer(OC_NO_DEVICE, "unplugged"));
  call.op = "broken";
  EXPECT_EQ(prepare(), Answer(OC_ERROR, "a bug"));
}

TEST_F(SdkPlugin, OffersNoExtensionThatTheBackendLacks) {
  EXPECT_EQ(plugin.get_extension(backend, OC_MEMORY_EXTENSION), nullptr);
  EXPECT_EQ(plugin.get_extension(backend, OC_DATA_SHAPE_EXTENSION), nullptr);
  EXPECT_EQ(plugin.get_extension(backend, "opconform.shape/2"), nullptr);
}

}  // namespace
}  // namespace opconform::sdk
