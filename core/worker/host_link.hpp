// The worker's end of the stream to the host.
#pragma once

#include "core/tensor/packing.hpp"

namespace opconform::worker {

/// Takes standard input and output for the protocol, so that whatever the plugin prints goes to
/// standard error, which the host keeps as its log. From then on, the worker and all its children
/// die as soon as the host goes away, even in the middle of a kernel that never returns.
class HostLink {
 public:
  HostLink();

  /// The payload of the next frame.
  Bytes receive() const;
  void send(const Bytes& frame) const;

 private:
  int input_;
  int output_;
};

}  // namespace opconform::worker
