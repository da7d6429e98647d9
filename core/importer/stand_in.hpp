// The data for a model's node when it runs alone.
#pragma once

#include "core/cases/case.hpp"
#include "core/importer/step.hpp"

namespace opconform::importer {

/// Values that the op accepts at this position, or Automatic if any will do. The step need not be
/// valid, and its other inputs may be null.
Source domain_of(const Step& step, size_t position);

/// The input at this position. Known values are spelt out if they are few, are indices or decide a
/// shape, and otherwise drawn from their own range. The model's data is drawn from inside the op's
/// domain.
TensorSpec stand_in(const model::Trace& trace, const model::TracedStep& traced, size_t position);

}  // namespace opconform::importer
