#include "core/worker/execute.hpp"

#include <algorithm>
#include <chrono>

#include "core/worker/kernel.hpp"
#include "core/worker/operand_memory.hpp"
#include "core/worker/shape_sink.hpp"

namespace opconform::worker {
namespace {

using Kind = wire::Attempt::Kind;

// Empty if the plugin does not infer this call.
Types infer_types(const Plugin& plugin, AbiCall& call, const Types& expected) {
  if (plugin.shape().infer == nullptr) return {};
  ShapeSink sink(expected.size());
  const oc_call question = call.question();
  Message message;
  const oc_status status =
      plugin.shape().infer(plugin.backend(), &question, sink.get(), message.get());
  if (status == OC_UNSUPPORTED) return {};
  message.check(status, "infer");
  return sink.types_of(expected, "infer");
}

// An array that is returned has no LoD, so that remains unchecked.
bool has_shown_its_types(const Plugin& plugin, const wire::Request& request) {
  if (request.finds_shapes) return true;
  return plugin.outputs() == Outputs::returned &&
         std::ranges::none_of(request.outputs,
                              [](const auto& type) { return type && !type->lod.empty(); });
}

/// Ends the runs of a request. The reply says what was damaged.
class MemoryDamaged : public std::exception {};

class Execution {
 public:
  Execution(const Plugin& plugin, const wire::Request& request, AbiCall& call, wire::Reply& reply)
      : plugin_(plugin),
        request_(request),
        call_(call.call()),
        reply_(reply),
        kernel_(plugin, call),
        memory_(plugin, request, call) {}

  void run_all() {
    attempt(kernel_, {Kind::first});
    // A reused kernel that gives the same bytes on the other poison has shown all that a plain
    // repeat would. One that does not needs the repeat, to tell the two causes apart.
    if (!request_.other_data || !agrees_after(*request_.other_data, Kind::new_data)) {
      if (!attempt(kernel_, {Kind::repeated})) std::swap(reply_.runs[1], reply_.runs.back());
    }
    if (request_.other_shapes && plugin_.reshape().reshape != nullptr) {
      agrees_after(*request_.other_shapes, Kind::reshaped);
    }
    time_runs();
    if (!request_.finds_shapes) try_in_place();
  }

 private:
  // Returns whether it gave the bytes of the first run.
  bool attempt(const Kernel& kernel, const wire::Attempt& how) {
    reply_.last_attempt = how;
    memory_.arrange(how);
    Types types = kernel.run(call_, request_);
    reply_.damage = memory_.inspect();
    if (!reply_.damage.empty()) throw MemoryDamaged();
    if (!std::ranges::equal(types, request_.outputs, wire::fits_room)) throw OtherTypes(types);
    std::vector<Bytes> outputs = memory_.outputs(types);
    const bool is_as_first = !reply_.runs.empty() && outputs == reply_.runs.front().outputs &&
                             types == reply_.runs.front().types && memory_.matches_output_files();
    // Until the run that is to be kept, the files hold the first one, to compare with.
    if (reply_.runs.empty() || how == request_.kept) memory_.write_output_files();
    if (is_as_first) return true;
    reply_.runs.push_back({how, std::move(outputs), std::move(types)});
    return false;
  }

  // On a kernel of its own, since one that keeps the first data it sees must see the other first.
  bool agrees_after(const wire::Rehearsal& operands, Kind kind) try {
    reply_.last_attempt = {kind};
    wire::Request other{request_.op,         request_.revision, request_.is_backward,
                        request_.attributes, operands.inputs,   operands.outputs};
    other.finds_shapes = request_.finds_shapes;
    other.output_views = request_.output_views;
    AbiCall call(other);
    const Kernel kernel(plugin_, call);
    // Its memory lasts through the real run, so that a pointer wrongly kept gives wrong values.
    std::optional<OperandMemory> memory;
    // A gradient at other shapes has no forward outputs to read.
    if (kind == Kind::new_data || !request_.is_backward) {
      memory.emplace(plugin_, other, call).arrange({Kind::first});
      kernel.run(call.call(), other);
    }
    if (kind == Kind::reshaped) kernel.reshape(AbiCall(request_).call());
    return attempt(kernel, {kind});
  } catch (const PluginFailure& failure) {
    if (failure.status != OC_UNSUPPORTED) throw;
    return false;
  }

  void try_in_place() {
    if (request_.has_input_views() || request_.has_output_views()) return;
    for (uint32_t output = 0; output < request_.outputs.size(); ++output) {
      for (uint32_t input = 0; input < request_.inputs.size(); ++input) {
        const std::optional<wire::Input>& given = request_.inputs[input];
        if (!given || given->shows_values || given->type != request_.outputs[output]) continue;
        if (kernel_.may_share(call_, output, input))
          attempt(kernel_, {Kind::in_place, output, input});
      }
    }
  }

  void time_runs() {
    using Clock = std::chrono::steady_clock;
    for (uint32_t i = 0; i < request_.timed_runs; ++i) {
      const Clock::time_point start = Clock::now();
      kernel_.run(call_, request_);
      reply_.wall_ns.push_back(std::chrono::nanoseconds(Clock::now() - start).count());
      if (const auto time = kernel_.last_run_ns()) reply_.device_ns.push_back(*time);
    }
  }

  const Plugin& plugin_;
  const wire::Request& request_;
  const oc_call& call_;
  wire::Reply& reply_;
  Kernel kernel_;
  OperandMemory memory_;
};

}  // namespace

wire::Reply execute(const Plugin& plugin, const wire::Request& request) {
  wire::Reply reply;
  try {
    AbiCall call(request);
    if (!request.is_backward && request.nodes.empty() && !request.finds_shapes)
      reply.inferred = infer_types(plugin, call, request.outputs);
    // A kernel that believes in another shape would only overrun its output.
    if (!reply.inferred.empty() && reply.inferred != request.outputs) return reply;
    Execution(plugin, request, call, reply).run_all();
    if (has_shown_its_types(plugin, request)) reply.inferred = request.outputs;
  } catch (const OtherTypes& other) {
    return {.inferred = other.types, .last_attempt = reply.last_attempt};
  } catch (const NotShared&) {
    return {.status = wire::CallStatus::not_shared};
  } catch (const MemoryDamaged&) {
    reply.runs.clear();
  } catch (const PluginFailure& failure) {
    // What it has run once it cannot decline any more.
    const bool declined = failure.status == OC_UNSUPPORTED && reply.runs.empty();
    const wire::CallStatus status =
        declined ? wire::CallStatus::unsupported : wire::CallStatus::error;
    return {.status = failure.status == OC_NO_DEVICE ? wire::CallStatus::device_lost : status,
            .reason = failure.what(),
            .last_attempt = reply.last_attempt};
  }
  return reply;
}

}  // namespace opconform::worker
