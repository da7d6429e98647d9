#include "plugins/onnxruntime/api.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <opconform/sdk/errors.hpp>

namespace opconform::onnxruntime {
namespace {

// Kernels refuse what they do not cover with any code, but they say so.
bool is_refusal(OrtErrorCode code, const std::string& message) {
  const auto says = [&](const char* words) { return message.find(words) != std::string::npos; };
  return code == ORT_NOT_IMPLEMENTED || code == ORT_INVALID_GRAPH ||
         std::ranges::any_of(std::array{"upport", "mplemented", "fallback to CPU EP"}, says);
}

}  // namespace

const OrtApi& api() {
  static const OrtApi* const table = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  if (table == nullptr) throw std::runtime_error("ONNX Runtime is older than its header");
  return *table;
}

void check(OrtStatus* status) {
  if (status == nullptr) return;
  const Owned<OrtStatus> owner(status, api().ReleaseStatus);
  const std::string message = std::string("ONNX Runtime: ") + api().GetErrorMessage(status);
  if (is_refusal(api().GetErrorCode(status), message)) throw sdk::Unsupported(message);
  throw std::runtime_error(message);
}

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  return pointers;
}

}  // namespace opconform::onnxruntime
