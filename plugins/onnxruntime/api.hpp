// ONNX Runtime's C API, with ownership and exceptions.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <onnxruntime_c_api.h>

namespace opconform::onnxruntime {

template <typename Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

const OrtApi& api();

/// Throws sdk::Unsupported for a refusal, and std::runtime_error for any other failure.
void check(OrtStatus* status);

/// For the functions whose last argument receives a new handle.
template <typename Handle, typename Create, typename... Arguments>
Owned<Handle> create(void (*release)(Handle*), Create function, Arguments... arguments) {
  Handle* handle = nullptr;
  check(function(arguments..., &handle));
  return {handle, release};
}

std::vector<const char*> pointers_to(const std::vector<std::string>& texts);

}  // namespace opconform::onnxruntime
