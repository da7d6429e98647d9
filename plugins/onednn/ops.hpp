// The ops of the plugin. Each adds the primitives of a forward or a backward call to a pipeline.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "plugins/onednn/pipeline.hpp"

namespace opconform::onednn {

using Ops = std::map<std::string, std::function<void(Pipeline&, const CallView&)>, std::less<>>;

void add_activations(Ops& ops);
void add_convolutions(Ops& ops);
void add_normalisations(Ops& ops);
void add_pools(Ops& ops);
void add_products(Ops& ops);

}  // namespace opconform::onednn
