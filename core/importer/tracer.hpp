// Recording steps as a trace, and computing no more of them than the model's shapes need.
#pragma once

#include <deque>
#include <map>

#include "core/importer/step.hpp"

namespace opconform::importer {

/// Shape arithmetic is computed at once. Any other step only has its types checked, until a value
/// is asked for, as by a branch or a shape that depends on the data. Its values refer to it.
class Tracer {
 public:
  Tracer() = default;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  /// Throws InvalidCall or NotImportable.
  GraphValues apply(const Step& step);
  StepBuilder builder() {
    return {[this](const Step& step) { return apply(step); }};
  }

  /// The steps since the last layer are this one's. They are dropped if it is left out, and a
  /// layer without either is.
  void end_layer(model::Layer layer);
  /// A tensor keeps the first name that it is given.
  void name(const ValuePtr& value, const std::string& name);
  model::TensorId id_of(const ValuePtr& value);

  const model::Trace& trace() const { return trace_; }
  /// Call it last.
  model::Trace take(std::vector<model::ModelOutput> outputs);

 private:
  /// A result lives as long as a name or a pending step refers to it.
  struct Cell {
    TensorPtr tensor;
    std::string failure;
  };
  struct Pending {
    Step step;
    std::vector<std::weak_ptr<Cell>> cells;
  };

  void fix_geometry(const Step& step);
  Call typed_call(const Step& step);
  bool is_at_hand(const ValuePtr& value);
  bool is_shape_arithmetic(const Step& step, const Call& call);
  ValuePtr add_result(const TensorType& type, Origin origin, TensorPtr fixed, Pending* pending);
  void catch_up();

  model::Trace trace_;
  /// Inputs and constants.
  std::map<ValuePtr, model::TensorId> sources_;
  std::deque<Pending> pending_;
};

}  // namespace opconform::importer
