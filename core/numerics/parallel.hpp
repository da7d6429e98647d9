// Sharing one large piece of the reference's work among the cores.
#pragma once

#include <cstdint>
#include <functional>

namespace opconform {

/// Calls body(i) for each i below `count`, on any idle threads and this one. An exception of one
/// call ends the others, and is thrown here.
void in_parallel(int64_t count, const std::function<void(int64_t)>& body);

}  // namespace opconform
