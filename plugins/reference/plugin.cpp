#include <opconform/sdk/plugin.hpp>

#include "plugins/reference/reference_backend.hpp"

const oc_plugin* opconform_plugin_v1() {
  using namespace opconform;
  static const oc_plugin plugin = sdk::make_plugin<ReferenceBackend>({
      .name = "reference",
      .version = OPCONFORM_VERSION,
      .dtypes = sdk::all_dtypes,
      .layouts = sdk::all_layouts,
      .features = OC_FEATURE_GRADIENTS | OC_FEATURE_LOD,
  });
  return &plugin;
}
