// The reference with one chosen fault. docs/audit.md lists its options.
#include <algorithm>
#include <fstream>

#include <opconform/sdk/plugin.hpp>

#include "core/faults/tools.hpp"
#include "core/ops/evaluate.hpp"
#include "core/ops/registry.hpp"
#include "core/tensor/packing.hpp"
#include "plugins/reference/operands.hpp"

namespace opconform {
namespace {

using faults::Corruption;
using faults::InjectedFault;

// Leaves the elements that the fault does not write as they are in memory.
void store_result(const Corruption& corruption, size_t position, const sdk::TensorView& view) {
  const TensorType type = type_of(view);
  Bytes bytes = pack(faults::fitted(*corruption.results[position], type));
  const MemoryOrder order(type.shape, type.layout);
  const int64_t size = size_of(type.dtype);
  for (const Corruption::Element& element : corruption.unwritten) {
    if (element.result != position) continue;
    const int64_t offset = order.slot(element.index) * size;
    std::copy_n(view.data<std::byte>() + offset, size, bytes.begin() + offset);
  }
  std::ranges::copy(bytes, view.data<std::byte>());
}

// Shapes are inferred without data, and any valid data gives the same ones.
TensorPtr load_or_invent(const sdk::TensorView& view) {
  if (!view || view.has_values()) return load(view);
  Tensor tensor(type_of(view));
  for (int64_t i = 0; tensor.is_floating() && i < tensor.size(); ++i) tensor.set(i, 1);
  return share(std::move(tensor));
}

class FaultyKernel : public sdk::Kernel {
 public:
  /// Without a fault, it is right.
  FaultyKernel(const Op& op, const InjectedFault* fault) : op_(op), fault_(fault) {}

  void run(const sdk::CallView& view) override {
    const Call call = load_call(op_, view);
    const Operands incoming = load_incoming(view);
    faults::KernelRun run{call, view.is_backward() ? &incoming : nullptr};
    run.right = faults::evaluate(call, run.incoming);
    const std::span results(view.raw().outputs, view.raw().output_count);
    run.right.resize(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i] == nullptr) run.right[i].reset();
    }
    run.is_reshaped = is_reshaped_;
    run.overwrites_incoming = view.input_gradient(0) && view.output_gradient(0) &&
                              results[0]->data == view.output_gradient(0).raw().data;
    if (!first_results_.empty()) run.first_results = &first_results_;

    Corruption corruption = fault_ != nullptr ? fault_->corrupt(run) : Corruption{};
    if (!corruption) corruption.results = run.right;
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i] != nullptr) store_result(corruption, i, sdk::TensorView(results[i]));
    }
    if (first_results_.empty() && has_history()) first_results_ = run.right;
  }

  // All is read before anything is written, so any sharing is safe. Each offer costs a run.
  bool may_share(const sdk::CallView& /*call*/, uint32_t /*output*/,
                 uint32_t /*input*/) const override {
    return has_history();
  }

  void reshape(const sdk::CallView& /*call*/) override {
    is_reshaped_ = true;
    first_results_.clear();
  }

 private:
  bool has_history() const { return fault_ != nullptr && fault_->needs_history; }

  const Op& op_;
  const InjectedFault* fault_;
  bool is_reshaped_ = false;
  Operands first_results_;
};

/// Says which forward calls a fault strikes: the first, and every `period`-th after it.
class Intermittence {
 public:
  Intermittence(const sdk::Config& config, int64_t default_period)
      : period_(config.integer("period").value_or(default_period)), file_(config.text("counter")) {
    if (period_ < 1) throw std::invalid_argument("option period must be at least 1");
  }

  void count_call() {
    int64_t earlier = calls_++;
    if (file_) {
      // One byte for each call, since appends from several workers do not undo each other.
      std::ofstream file(*file_, std::ios::app | std::ios::binary);
      if (!(file << '.' << std::flush)) throw std::runtime_error("cannot write " + *file_);
      earlier = static_cast<int64_t>(file.tellp()) - 1;
    }
    strikes_ = earlier % period_ == 0;
  }
  bool strikes() const { return strikes_; }

 private:
  int64_t period_;
  std::optional<std::string> file_;
  int64_t calls_ = 0;
  bool strikes_ = true;
};

class FaultyBackend : public sdk::Backend {
 public:
  explicit FaultyBackend(const sdk::Config& config)
      : id_(config.text("fault").value_or("none")),
        only_op_(config.text("op")),
        intermittence_(config, id_ == "flaky" ? 2 : 1) {
    if (id_ != "none") fault_ = faults::find_fault(id_ == "flaky" ? "last-element" : id_);
    if (only_op_ && find_op(*only_op_) == nullptr) {
      throw std::invalid_argument("option op names no op of the catalogue: " + *only_op_);
    }
  }

  std::unique_ptr<sdk::Kernel> prepare(const sdk::CallView& call) override {
    return std::make_unique<FaultyKernel>(op_of(call), fault_for(call));
  }

  // The host asks this once for each forward call, however often it then prepares and runs it.
  std::optional<std::vector<sdk::OutputType>> infer(const sdk::CallView& view) override try {
    intermittence_.count_call();
    const InjectedFault* fault = fault_for(view);
    if (fault == nullptr || !fault->infers_types) return std::nullopt;
    const Call call = load_call(op_of(view), view, load_or_invent);
    const Corruption corruption = fault->corrupt({call, nullptr, faults::evaluate(call)});
    if (!corruption) return std::nullopt;
    std::vector<sdk::OutputType> types(corruption.results.size());
    for (size_t i = 0; i < types.size(); ++i) {
      if (const TensorPtr& result = corruption.results[i]) {
        types[i] = {static_cast<oc_dtype>(result->dtype()), result->shape(), result->lod()};
      }
    }
    return types;
  } catch (const InvalidCall&) {
    return std::nullopt;
  }

  bool reshapes() const override { return fault_ && fault_->needs_history; }

  std::string device() const override {
    return fault_ ? "the reference with the fault " + id_ + ": " + fault_->summary
                  : "the reference, with no fault chosen";
  }

 private:
  const InjectedFault* fault_for(const sdk::CallView& call) const {
    const bool strikes = fault_ && intermittence_.strikes() &&
                         (!only_op_ || *only_op_ == call.op()) &&
                         fault_->concerns(op_of(call), call.is_backward());
    return strikes ? &*fault_ : nullptr;
  }

  std::string id_;
  std::optional<std::string> only_op_;
  Intermittence intermittence_;
  std::optional<InjectedFault> fault_;
};

}  // namespace
}  // namespace opconform

const oc_plugin* opconform_plugin_v1() {
  using namespace opconform;
  static const oc_plugin plugin = sdk::make_plugin<FaultyBackend>({
      .name = "faulty",
      .version = OPCONFORM_VERSION,
      .dtypes = sdk::all_dtypes,
      .layouts = sdk::all_layouts,
      .features = OC_FEATURE_GRADIENTS | OC_FEATURE_LOD,
  });
  return &plugin;
}
