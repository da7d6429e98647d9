// The data for a model's node when it runs alone.
#pragma once

#include "core/importer/step.hpp"

namespace opconform::importer {

/// The input at this position. Known values are spelt out if they are few, are indices or decide a
/// shape, and otherwise drawn from their own range. Unknown ones are drawn from inside the op's
/// domain. Throws NotImportable if unknown values decide a shape.
TensorSpec stand_in(const Step& step, size_t position);

}  // namespace opconform::importer
