#include "plugins/reference/reference_backend.hpp"

#include "core/ops/evaluate.hpp"
#include "plugins/reference/dense_call.hpp"
#include "plugins/reference/operands.hpp"

namespace opconform {
namespace {

class ReferenceKernel : public sdk::Kernel {
 public:
  explicit ReferenceKernel(const Op& op) : op_(op) {}

  void run(const sdk::CallView& given) override {
    const DenseCall dense(given);
    const sdk::CallView view = dense.view();
    const Call call = load_call(op_, view);
    const Expectation results =
        view.is_backward() ? expect_gradients(call, load_incoming(view)) : expect_outputs(call);
    for (size_t i = 0; i < view.raw().output_count; ++i) {
      const sdk::TensorView output(view.raw().outputs[i]);
      if (output) store(results[i].values(), output);
    }
    dense.write_back();
  }

  std::vector<sdk::OutputType> run_and_find_shapes(const sdk::CallView& view) override {
    Operands results;
    for (const std::optional<Expected>& output :
         expect_outputs(load_call(op_, DenseCall(view).view())).tensors)
      results.push_back(output ? share(output->values()) : nullptr);
    return store_found(results, view);
  }

 private:
  const Op& op_;
};

}  // namespace

std::unique_ptr<sdk::Kernel> ReferenceBackend::prepare(const sdk::CallView& call) {
  return std::make_unique<ReferenceKernel>(op_of(call));
}

}  // namespace opconform
