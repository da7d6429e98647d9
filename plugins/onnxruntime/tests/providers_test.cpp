// The onnxruntime plugin on a provider that is loaded at run time, and the options of providers.
#include <gmock/gmock.h>

#include "core/cli/tests/harness.hpp"

namespace opconform::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* identity = R"({"op": "Identity", "inputs": [{"shape": [3, 5]}]})";

FinishedRun run_with(const std::string& cases, const Words& options) {
  const Workspace space;
  Words arguments{space.write("cases.json", cases), "--plugin=onnxruntime", "--precision=fp32",
                  "--jobs=1", "--no-rerun"};
  for (const std::string& option : options) arguments.push_back("--option=" + option);
  return space.run(arguments);
}

FinishedRun run_on_library(const std::string& cases, const std::string& name, Words options = {}) {
  options.push_back("provider=" + name);
  options.push_back("provider_library=" + build_path("tests/copying_provider.so"));
  return run_with(cases, options);
}

TEST(ProviderLibrary, RunsItsOwnKernel) {
  const FinishedRun run = run_on_library(identity, "Copying");
  EXPECT_EQ(run.only().verdict, Verdict::pass) << run.only().message;
  EXPECT_THAT(run.record.plugins.at(0).device, HasSubstr("Copying provider, device 0, a CPU"));
}

TEST(ProviderLibrary, GetsNoPassForWhatTheCpuWouldRunOrFold) {
  const std::string cases = R"({"cases": [
    {"name": "run", "op": "Relu", "inputs": [{"shape": [4]}]},
    {"name": "shape", "op": "Shape", "inputs": [{"shape": [4, 2]}]},
    {"name": "constant", "op": "Neg", "inputs": [{"shape": [4], "constant": true}]}]})";
  EXPECT_EQ(run_with(cases, {}).count(Verdict::pass), 3);
  const FinishedRun run = run_on_library(cases, "Copying");
  EXPECT_EQ(run.count(Verdict::unsupported), 3);
  for (const Result& result : run.results)
    EXPECT_THAT(result.message, HasSubstr("fallback to CPU EP")) << result.message;
}

TEST(ProviderLibrary, CannotBeGivenTheFallbackAgain) {
  const FinishedRun run =
      run_on_library(identity, "Copying", {"session_options=session.disable_cpu_ep_fallback=0"});
  EXPECT_EQ(run.exit_code, 2);
  EXPECT_THAT(run.err, HasSubstr("cannot change session.disable_cpu_ep_fallback"));
}

// Identity has no version 2, and ONNX Runtime 1.23 no opset 25.
TEST(ProviderLibrary, IsOfferedOlderAndNewerOpsets) {
  const std::string device = run_with(identity, {}).record.plugins.at(0).device;
  const bool is_1_23 = device.find(" 1.23.") != std::string::npos;
  for (const std::string version : {"1", "13", "16", "25", "2"}) {
    if (version == "25" && is_1_23) continue;
    const FinishedRun run =
        run_on_library(identity, "Copying", {"provider_options=version=" + version});
    EXPECT_EQ(run.only().verdict, version == "2" ? Verdict::unsupported : Verdict::pass) << version;
  }
}

TEST(ProviderLibrary, SaysWhatIsMissing) {
  EXPECT_THAT(run_on_library(identity, "Copying", {"provider_device=1"}).err,
              HasSubstr("has no device 1 for Copying; it has devices for Copying"));
  EXPECT_THAT(run_on_library(identity, "CPU").err, HasSubstr("needs provider=NAME"));
  EXPECT_THAT(run_with(identity, {"provider=X", "provider_library=absent.so"}).err,
              HasSubstr("cannot load the provider_library absent.so"));
}

TEST(Tf32, IsOffInCudaUnlessItIsAskedForAndThenDeclared) {
  const FinishedRun off = run_on_library(identity, "CUDA");
  EXPECT_EQ(off.only().verdict, Verdict::pass) << off.only().message;
  EXPECT_THAT(off.out, Not(HasSubstr("lenient")));
  EXPECT_THAT(run_on_library(identity, "CUDA", {"provider_options=use_tf32=1"}).out,
              HasSubstr("lenient"));
  EXPECT_THAT(run_on_library(identity, "Tensorrt").out, HasSubstr("lenient"));
}

TEST(CpuProvider, TakesOptions) {
  const std::string subnormal =
      R"({"op": "Mul", "inputs": [{"data": [1e-40, 1e-40]}, {"data": [1e30, 1e30]}]})";
  EXPECT_EQ(run_with(subnormal, {}).only().verdict, Verdict::pass);
  for (const std::string option : {"provider_options", "session_options"}) {
    EXPECT_EQ(run_with(subnormal, {option + "=session.set_denormal_as_zero=1"}).only().verdict,
              Verdict::fail);
  }
}

}  // namespace
}  // namespace opconform::test
