// Sessions of ONNX Runtime, and their runs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <opconform/sdk/backend.hpp>

#include "plugins/onnx_model/model.hpp"
#include "plugins/onnxruntime/api.hpp"
#include "plugins/onnxruntime/provider.hpp"

namespace opconform::onnxruntime {

using onnx_model::Model;
using onnx_model::model_of;
using onnx_model::onnx_type_of;
using onnx_model::tensor_name;

struct LoadedModel {
  Model model;
  Owned<OrtSession> session;
};

/// One output of a run, in ONNX Runtime's memory.
struct Output {
  Owned<OrtValue> value;
  sdk::OutputType type;
  const void* data = nullptr;
};

/// An environment and the options of every session. Throws sdk::NoDevice without the provider.
class Runtime {
 public:
  explicit Runtime(const sdk::Config& config);

  std::string description() const;
  const Provider& provider() const { return provider_; }
  /// Throws sdk::Unsupported if the provider cannot take all of the model in any opset.
  LoadedModel load(const std::function<Model(int opset)>& model_in) const;

 private:
  Owned<OrtEnv> environment_;
  Owned<OrtSessionOptions> options_;
  Provider provider_;
};

/// `data` has the elements of each input that the model is fed.
std::vector<Output> run_model(OrtSession& session, const Model& model, const oc_call& call,
                              const std::vector<const void*>& data);

}  // namespace opconform::onnxruntime
