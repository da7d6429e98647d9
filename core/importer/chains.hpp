// The runs of nodes that a compiler would fuse into one kernel.
#pragma once

#include "core/model/part.hpp"

namespace opconform::importer {

/// Each has two steps or more: a product or a normalisation with the dequantising before it and the
/// elementwise ops after it, or elementwise ops alone, such as a GELU that was written out.
std::vector<model::Part> find_chains(const model::Trace& trace);

}  // namespace opconform::importer
