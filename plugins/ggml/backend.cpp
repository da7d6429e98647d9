// The ggml plugin: each call becomes a graph of one node, on any device that ggml can load.
#include <numeric>

#include <ggml-cpp.h>
#include <opconform/sdk/plugin.hpp>

#include "plugins/ggml/graph.hpp"

namespace opconform::ggml {
namespace {

ggml_context_ptr new_context() {
  constexpr size_t most_tensors = 24;
  const size_t size = most_tensors * ggml_tensor_overhead() + ggml_graph_overhead();
  return ggml_context_ptr(ggml_init({.mem_size = size, .no_alloc = true}));
}

size_t spanned_bytes(const sdk::TensorView& tensor) {
  if (!tensor.is_strided()) return tensor.raw().byte_size;
  int64_t span = 1;
  for (int64_t axis = 0; axis < tensor.rank(); ++axis)
    span += (tensor.dim(axis) - 1) * tensor.strides()[axis];
  return span * sdk::size_of(tensor.dtype());
}

class GraphKernel final : public sdk::Kernel {
 public:
  GraphKernel(const sdk::CallView& call, ggml_backend_t backend)
      : backend_(backend),
        context_(new_context()),
        graph_(graph_of(call, context_.get())),
        steps_(ggml_new_graph(context_.get())) {
    if (!ggml_backend_supports_op(backend, graph_.output))
      throw sdk::Unsupported(std::string("refused by ggml's ") + ggml_backend_name(backend));
    ggml_build_forward_expand(steps_, graph_.output);
    memory_.reset(ggml_backend_alloc_ctx_tensors(context_.get(), backend));
    if (!memory_) throw std::runtime_error("ggml could not allocate the tensors");
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      if (call.input(i).has_values()) upload(graph_.inputs[i], call.input(i).raw().values);
    }
    if (graph_.all_rows == nullptr) return;
    std::vector<int32_t> rows(ggml_nelements(graph_.all_rows));
    std::iota(rows.begin(), rows.end(), 0);
    upload(graph_.all_rows, rows.data());
  }

  void run(const sdk::CallView& call) override {
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      if (!call.input(i).has_values())
        ggml_backend_tensor_set(graph_.inputs[i], call.input(i).raw().data, 0,
                                spanned_bytes(call.input(i)));
    }
    // With the host's poison in it, so that an element which is not written shows.
    copy_outputs(call, ggml_backend_tensor_set);
    const ggml_status status = ggml_backend_graph_compute(backend_, steps_);
    if (status != GGML_STATUS_SUCCESS) throw std::runtime_error(ggml_status_to_string(status));
    copy_outputs(call, ggml_backend_tensor_get);
  }

 private:
  template <typename Copy>
  void copy_outputs(const sdk::CallView& call, const Copy& copy) const {
    size_t offset = 0;
    for (size_t i = 0; i < call.output_count(); ++i) {
      const oc_tensor& output = call.output(i).raw();
      copy(graph_.output, output.data, offset, output.byte_size);
      offset += output.byte_size;
    }
  }

  static void upload(ggml_tensor* tensor, const void* bytes) {
    ggml_backend_tensor_set(tensor, bytes, 0, ggml_nbytes(tensor));
  }

  ggml_backend_t backend_;
  ggml_context_ptr context_;
  Graph graph_;
  ggml_cgraph* steps_;
  ggml_backend_buffer_ptr memory_;
};

ggml_backend_dev_t find_device(const sdk::Config& config) {
  ggml_backend_load_all();
  const std::optional<std::string> library = config.text("library");
  if (library && ggml_backend_load(library->c_str()) == nullptr)
    throw std::invalid_argument("option library: ggml cannot load " + *library);
  const std::string name = config.text("device").value_or("CPU");
  if (ggml_backend_dev_t device = ggml_backend_dev_by_name(name.c_str())) return device;
  std::string known;
  for (size_t i = 0; i < ggml_backend_dev_count(); ++i)
    known += (i > 0 ? ", " : "") + std::string(ggml_backend_dev_name(ggml_backend_dev_get(i)));
  throw sdk::NoDevice("ggml has no device " + name + "; it has: " + known);
}

class GgmlBackend final : public sdk::Backend {
 public:
  explicit GgmlBackend(const sdk::Config& config)
      : device_(find_device(config)), backend_(ggml_backend_dev_init(device_, nullptr)) {
    if (!backend_) throw sdk::NoDevice("ggml cannot start " + device());
    const int64_t threads = config.integer("threads").value_or(config.thread_hint());
    if (threads < 1 || threads > GGML_MAX_N_THREADS)
      throw std::invalid_argument("option threads must be from 1 to " +
                                  std::to_string(GGML_MAX_N_THREADS));
    void* set_threads = ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device_),
                                                          "ggml_backend_set_n_threads");
    if (set_threads != nullptr)
      reinterpret_cast<ggml_backend_set_n_threads_t>(set_threads)(backend_.get(),
                                                                  static_cast<int>(threads));
  }

  std::string device() const override {
    return std::string(ggml_backend_dev_name(device_)) + " (" +
           ggml_backend_dev_description(device_) + ")";
  }

  uint32_t views() const override { return OC_INPUT_VIEWS; }

  std::unique_ptr<sdk::Kernel> prepare(const sdk::CallView& call) override {
    return std::make_unique<GraphKernel>(call, backend_.get());
  }

 private:
  ggml_backend_dev_t device_;
  ggml_backend_ptr backend_;
};

}  // namespace
}  // namespace opconform::ggml

const oc_plugin* opconform_plugin_v1() {
  using namespace opconform;
  static const oc_plugin plugin = sdk::make_plugin<ggml::GgmlBackend>(
      {.name = "ggml",
       .version = ggml_version(),
       .dtypes = OC_BIT(OC_FLOAT32) | OC_BIT(OC_UINT8) | OC_BIT(OC_INT32)});
  return &plugin;
}
