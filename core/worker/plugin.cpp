#include "core/worker/plugin.hpp"

#include <algorithm>
#include <cstring>

namespace opconform::worker {
namespace {

// As much of a struct as both sides know, with zeros for the rest.
template <typename Table>
Table known_part(const void* theirs) {
  Table table{};
  if (theirs == nullptr) return table;
  uint32_t size = 0;
  std::memcpy(&size, theirs, sizeof size);
  std::memcpy(&table, theirs, std::min<size_t>(size, sizeof table));
  return table;
}

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

void Message::check(oc_status status, const char* function) {
  if (status == OC_OK) return;
  text_.back() = '\0';
  const std::string reason = text_[0] != '\0' ? text_.data() : "no reason given";
  if (status == OC_UNSUPPORTED || status == OC_NO_DEVICE) throw PluginFailure(status, reason);
  const std::string what =
      status == OC_ERROR ? " failed: " : " returned " + std::to_string(status) + ": ";
  throw PluginFailure(OC_ERROR, function + what + reason);
}

Plugin::Plugin(const oc_plugin* table, const wire::Open& request, Outputs outputs)
    : table_(known_part<oc_plugin>(table)), outputs_(outputs) {
  if (table_.name == nullptr || table_.run == nullptr) {
    throw NotLoaded(request.path + ": its oc_plugin must set struct_size, name and run");
  }
  open(request);
  memory_ = extension<oc_memory_extension>(OC_MEMORY_EXTENSION);
  shape_ = extension<oc_shape_extension>(OC_SHAPE_EXTENSION);
  timing_ = extension<oc_timing_extension>(OC_TIMING_EXTENSION);
  in_place_ = extension<oc_in_place_extension>(OC_IN_PLACE_EXTENSION);
  reshape_ = extension<oc_reshape_extension>(OC_RESHAPE_EXTENSION);
  graph_ = extension<oc_graph_extension>(OC_GRAPH_EXTENSION);
  data_shape_ = extension<oc_data_shape_extension>(OC_DATA_SHAPE_EXTENSION);
  const bool is_whole = memory_.allocate && memory_.deallocate && memory_.write && memory_.read;
  if (memory_.struct_size != 0 && !is_whole) {
    throw PluginFailure(OC_ERROR, "its memory extension lacks one of the four functions");
  }
}

Plugin::~Plugin() {
  if (table_.close != nullptr) table_.close(backend_);
}

void Plugin::open(const wire::Open& request) {
  if (table_.open == nullptr) return;
  std::vector<oc_option> options;
  std::vector<oc_option*> pointers;
  options.reserve(request.options.size());
  for (const wire::Option& option : request.options) {
    options.push_back({sizeof(oc_option), 0, option.key.c_str(), option.value.c_str()});
    pointers.push_back(&options.back());
  }
  const oc_config config{sizeof(oc_config), OC_ABI_MINOR, request.thread_hint,
                         static_cast<uint32_t>(options.size()), pointers.data()};
  Message message;
  message.check(table_.open(&config, &backend_, message.get()), "open");
  for (size_t i = 0; i < options.size(); ++i) {
    if (options[i].used != 0) used_options_.push_back(request.options[i].key);
  }
}

template <typename Extension>
Extension Plugin::extension(const char* id) const {
  return known_part<Extension>(table_.get_extension ? table_.get_extension(backend_, id) : nullptr);
}

wire::PluginInfo Plugin::describe() const {
  // A plugin that predates the small types may have set every bit.
  const uint32_t usual = table_.dtypes != 0 ? table_.dtypes : OC_BIT(OC_FLOAT32);
  const uint32_t small = extension<oc_small_types_extension>(OC_SMALL_TYPES_EXTENSION).dtypes;
  wire::PluginInfo info{
      .name = table_.name,
      .version = text_or_empty(table_.version),
      .device = text_or_empty(table_.describe_device ? table_.describe_device(backend_) : nullptr),
      .dtypes = (usual & ~OC_ALL_SMALL_TYPES) | (small & OC_ALL_SMALL_TYPES),
      .layouts = table_.layouts != 0 ? table_.layouts : OC_BIT(OC_NCHW),
      .features = table_.features,
      .has_device_memory = has_device_memory(),
      .reshapes = reshape_.reshape != nullptr,
      .fuses = graph_.prepare_graph != nullptr,
      .finds_shapes = data_shape_.run != nullptr,
      .used_options = used_options_,
      .views = extension<oc_views_extension>(OC_VIEWS_EXTENSION).operands};
  const auto declared = extension<oc_accuracy_extension>(OC_ACCURACY_EXTENSION);
  for (const DType dtype : all_dtypes) {
    if (!is_wide_float(dtype)) continue;
    oc_accuracy accuracy{sizeof(oc_accuracy),
                         dtype == DType::float64 ? OC_COMPUTE_FP64 : OC_COMPUTE_FP32};
    if (declared.describe != nullptr)
      declared.describe(backend_, static_cast<oc_dtype>(dtype), &accuracy);
    if (accuracy.compute_type < OC_COMPUTE_FP32 || accuracy.compute_type > OC_COMPUTE_BF16) {
      throw PluginFailure(OC_ERROR, "it declares the unknown compute type " +
                                        std::to_string(accuracy.compute_type));
    }
    info.accuracy.push_back({dtype, accuracy.compute_type, accuracy.flags});
  }
  return info;
}

}  // namespace opconform::worker
