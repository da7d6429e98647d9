// Values for an input of a model that the user has not given.
#pragma once

#include "core/importer/onnx_file.hpp"

namespace opconform::importer {

/// Masks are all ones and positions count up, by their names. Anything else is inside the domain of
/// the first op that reads it, such as the rows of an embedding.
ValuePtr drawn_input(const OnnxModel& model, const std::string& name, const TensorType& type,
                     uint64_t seed);

}  // namespace opconform::importer
