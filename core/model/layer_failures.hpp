// Saving the findings on a model's layers as small cases, which run without the model.
#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "core/fuzz/manner.hpp"
#include "core/model/model_task.hpp"

namespace opconform::model {

struct LayerFinding {
  const TracedStep& step;
  const Trial& trial;
  size_t plugin = 0;
  int job = 0;
};

/// Jobs may use it at the same time. Refers to the task.
class LayerFailures {
 public:
  explicit LayerFailures(const ModelTask& task) : task_(task) {}

  /// Sets `saved` and `rerun` in the result, which is identified already. Layers with the same op
  /// and shapes that fail in the same way share one case.
  void save(const LayerFinding& finding, Examined& examined);

 private:
  struct SavedCase {
    std::string name;
    std::string file;
    bool has_recurred = true;
  };

  SavedCase shrunk_case(const LayerFinding& finding, const Examined& examined,
                        const fuzz::Manner& manner) const;

  const ModelTask& task_;
  std::mutex mutex_;
  std::map<std::tuple<std::string, size_t, Precision, fuzz::Manner>, SavedCase> saved_;
};

}  // namespace opconform::model
