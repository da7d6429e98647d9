#include "core/worker/loader.hpp"

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/shared_library.hpp>

#include "core/worker/plugin.hpp"

namespace opconform::worker {
namespace {

constexpr const char* entry_point = "opconform_plugin_v1";

// Boost puts dlerror's text inside its own, and ends with an errno that has nothing to do with it.
std::string loader_reason(const std::string& what) {
  const std::string opening = "(dlerror: ";
  const size_t start = what.find(opening);
  const size_t end = what.rfind(')');
  if (start == std::string::npos || end == std::string::npos || end < start) return what;
  return what.substr(start + opening.size(), end - start - opening.size());
}

}  // namespace

const oc_plugin* load_plugin(const std::string& path) {
  // Never unloaded: drivers leave threads and exit handlers behind that need their code.
  static auto* const library = new boost::dll::shared_library;
  try {
    // Bound now, so that a missing symbol is a reason here and not a crash in some case.
    library->load(path, boost::dll::load_mode::rtld_now | boost::dll::load_mode::rtld_local);
  } catch (const std::exception& error) {
    throw NotLoaded(loader_reason(error.what()));
  }
  if (!library->has(entry_point)) {
    throw NotLoaded(path + " does not export " + entry_point +
                    ": it is not a plugin, is built for another ABI major, or lacks extern \"C\"");
  }
  return library->get<const oc_plugin*()>(entry_point)();
}

}  // namespace opconform::worker
