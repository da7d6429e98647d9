// The reference, or another plugin, with chosen faults. docs/audit.md lists its options.
#include <algorithm>
#include <fstream>
#include <memory>
#include <sstream>

#include <opconform/sdk/plugin.hpp>

#include "core/faults/tools.hpp"
#include "core/ops/evaluate.hpp"
#include "core/ops/registry.hpp"
#include "core/tensor/packing.hpp"
#include "core/tensor/slots.hpp"
#include "plugins/faulty/inner_plugin.hpp"
#include "plugins/reference/dense_call.hpp"
#include "plugins/reference/operands.hpp"

namespace opconform {
namespace {

using faults::Corruption;
using faults::InjectedFault;
using Faults = std::vector<const InjectedFault*>;

// Leaves the elements that the fault does not write as they are in memory.
void store_result(const Corruption& corruption, size_t position, const sdk::TensorView& view) {
  const TensorType type = type_of(view);
  Bytes bytes = pack(faults::fitted(*corruption.results[position], type));
  const MemoryOrder order(type.shape, type.layout);
  const int bits = bits_of(type.dtype);
  const std::span<const std::byte> before(view.data<std::byte>(), bytes.size());
  for (const Corruption::Element& element : corruption.unwritten) {
    if (element.result != position) continue;
    const int64_t slot = order.slot(element.index);
    write_slot(bytes, slot, bits, read_slot(before, slot, bits));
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

// Each fault takes what those before it gave for the right results.
Corruption corrupt_in_turn(const Faults& faults, faults::KernelRun run) {
  std::vector<Corruption::Element> unwritten;
  const bool finds_shapes = run.call.op->has_data_shapes() && !run.is_backward();
  for (const InjectedFault* fault : faults) {
    const Corruption corruption = fault->corrupt(run);
    for (size_t i = 0; i < corruption.results.size() && i < run.right.size(); ++i) {
      if (!run.right[i]) continue;
      const TensorPtr& wrong = corruption.results[i];
      run.right[i] = finds_shapes ? wrong : share(faults::fitted(*wrong, run.right[i]->type()));
    }
    std::ranges::copy(corruption.unwritten, std::back_inserter(unwritten));
  }
  return {std::move(run.right), std::move(unwritten)};
}

class FaultyKernel : public sdk::Kernel {
 public:
  /// Without a fault, it is right. `inner` is null for the reference.
  FaultyKernel(const Op& op, Faults faults, const InnerPlugin* inner,
               std::shared_ptr<const int> call_token)
      : op_(op), faults_(std::move(faults)), inner_(inner), call_token_(std::move(call_token)) {}

  void run(const sdk::CallView& given) override {
    const DenseCall dense(given, locator());
    const sdk::CallView view = dense.view();
    const Corruption corruption = results_of(view);
    const std::span results(view.raw().outputs, view.raw().output_count);
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i] != nullptr) store_result(corruption, i, sdk::TensorView(results[i]));
    }
    dense.write_back();
  }

  std::vector<sdk::OutputType> run_and_find_shapes(const sdk::CallView& view) override {
    return store_found(faults::in_memory(results_of(DenseCall(view, locator()).view())), view);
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
  DenseCall::Locate locator() const {
    return [this](const sdk::TensorView& view, bool is_output) {
      for (const InjectedFault* fault : faults_) {
        if (!fault->in_addresses || fault->in_addresses->is_in_outputs != is_output) continue;
        return fault->in_addresses->offsets({view.shape(),
                                             {view.strides()},
                                             sdk::bits_of(view.dtype()) / 8,
                                             reinterpret_cast<uintptr_t>(view.raw().data)});
      }
      return DenseCall::by_strides(view, is_output);
    };
  }

  Corruption results_of(const sdk::CallView& view) {
    const Call call = load_call(op_, view);
    const Operands incoming = load_incoming(view);
    const Operands* gradients = view.is_backward() ? &incoming : nullptr;
    return inner_ != nullptr ? on_inner(view, call, gradients)
                             : on_reference(view, call, gradients);
  }

  Corruption on_reference(const sdk::CallView& view, const Call& call, const Operands* incoming) {
    Operands right = faults::evaluate(call, incoming);
    right.resize(view.raw().output_count);
    for (size_t i = 0; i < right.size(); ++i) {
      if (view.raw().outputs[i] == nullptr) right[i].reset();
    }
    return strike(view, {call, incoming, std::move(right)});
  }

  Corruption on_inner(const sdk::CallView& view, const Call& call, const Operands* incoming) {
    const Operands own = inner_->run(view, call);
    if (faults_.empty()) return {own};
    if (call.is_random())
      return strike(view, {call, incoming, own});  // No other sample is like it.
    const faults::SolvedCall solved =
        faults::solve_as_read_by(inner_->range(), call, incoming, own);
    Corruption corruption = strike(view, solved.run());
    corruption.results = faults::overlaid(own, solved.right, corruption.results, inner_->range());
    return corruption;
  }

  Corruption strike(const sdk::CallView& view, faults::KernelRun run) {
    run.is_reshaped = is_reshaped_;
    run.overwrites_incoming =
        view.input_gradient(0) && view.output_gradient(0) &&
        view.input_gradient(0).raw().data == view.output_gradient(0).raw().data;
    if (!first_results_.empty()) run.first_results = &first_results_;
    Corruption corruption = corrupt_in_turn(faults_, run);
    if (first_results_.empty() && has_history()) first_results_ = run.right;
    return corruption;
  }

  bool has_history() const { return std::ranges::any_of(faults_, &InjectedFault::needs_history); }

  const Op& op_;
  Faults faults_;
  const InnerPlugin* inner_;
  std::shared_ptr<const int> call_token_;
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
    std::istringstream ids(id_);
    for (std::string id; std::getline(ids, id, ',');) {
      if (id != "none") faults_.push_back(faults::find_fault(id == "flaky" ? "last-element" : id));
    }
    if (id_.empty()) throw std::invalid_argument("option fault is empty");
    if (only_op_ && find_op(*only_op_) == nullptr) {
      throw std::invalid_argument("option op names no op of the catalogue: " + *only_op_);
    }
    // Last, since it gets the options that are left.
    if (const std::optional<std::string> over = config.text("over")) inner_.emplace(*over, config);
  }

  std::unique_ptr<sdk::Kernel> prepare(const sdk::CallView& call) override {
    // `infer` is not asked of these calls. The first kernel of a call outlives its others.
    if (op_of(call).has_data_shapes() && !call.is_backward() && call_token_.use_count() == 1)
      intermittence_.count_call();
    return std::make_unique<FaultyKernel>(op_of(call), faults_for(call),
                                          inner_ ? &*inner_ : nullptr, call_token_);
  }

  // The host asks this once for each forward call, however often it then prepares and runs it.
  std::optional<std::vector<sdk::OutputType>> infer(const sdk::CallView& view) override try {
    intermittence_.count_call();
    const Faults striking = faults_for(view);
    const auto fault = std::ranges::find_if(striking, &InjectedFault::infers_types);
    if (fault == striking.end()) return std::nullopt;
    const Call call = load_call(op_of(view), view, load_or_invent);
    const Corruption corruption = (*fault)->corrupt({call, nullptr, faults::evaluate(call)});
    if (!corruption) return std::nullopt;
    if (inner_) inner_->outputs_of(call);  // No fault shows in a call that is declined.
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

  bool finds_shapes() const override { return true; }
  uint32_t small_types() const override { return OC_ALL_SMALL_TYPES; }
  uint32_t views() const override { return OC_INPUT_VIEWS | OC_OUTPUT_VIEWS; }

  bool reshapes() const override {
    return std::ranges::any_of(faults_, &InjectedFault::needs_history);
  }

  std::optional<sdk::Accuracy> accuracy(oc_dtype storage) const override {
    if (!inner_) return std::nullopt;
    for (const wire::Accuracy& declared : inner_->info().accuracy) {
      if (declared.storage == static_cast<DType>(storage))
        return sdk::Accuracy{declared.compute_type, declared.flags};
    }
    return std::nullopt;
  }

  std::string device() const override {
    std::string text =
        inner_ ? inner_->info().name + " (" + inner_->info().device + ")" : "the reference";
    if (faults_.empty()) return text + ", with no fault chosen";
    text += " with the fault " + id_;
    for (const InjectedFault& fault : faults_)
      text += (&fault == faults_.data() ? ": " : "; ") + fault.summary;
    return text;
  }

 private:
  Faults faults_for(const sdk::CallView& call) const {
    Faults striking;
    if (!intermittence_.strikes() || (only_op_ && *only_op_ != call.op())) return striking;
    for (const InjectedFault& fault : faults_) {
      if (fault.concerns(op_of(call), call.is_backward())) striking.push_back(&fault);
    }
    return striking;
  }

  std::string id_;
  std::optional<std::string> only_op_;
  Intermittence intermittence_;
  std::vector<InjectedFault> faults_;
  std::optional<InnerPlugin> inner_;
  /// Each kernel that is prepared holds a copy.
  std::shared_ptr<const int> call_token_ = std::make_shared<const int>();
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
