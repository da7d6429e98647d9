#include "plugins/lowering/checks/checks.hpp"

#include <unordered_map>

#include "plugins/lowering/checks/rules.hpp"

namespace opconform::lowering {
namespace {

using RuleIndex = std::unordered_map<std::string_view, const checks::Rule*>;

RuleIndex index_rules() {
  using namespace checks;
  RuleIndex index;
  for (const Rules family :
       {elementwise_rules(), reduction_rules(), product_rules(), window_rules(), sampling_rules(),
        generator_rules(), movement_rules(), indexing_rules(), quantised_rules(), packed_rules(),
        recurrent_rules(), attention_rules()}) {
    for (const Rule& rule : family) {
      for (Words ops(rule.ops); ops;) index[ops.next()] = &rule;
    }
  }
  return index;
}

}  // namespace

void check_call(const sdk::CallView& call) {
  static const RuleIndex index = index_rules();
  const auto found = index.find(call.op());
  if (found == index.end()) return;
  const checks::Checker checker(call.raw());
  checker.inputs_are(found->second->inputs);
  if (found->second->check != nullptr) found->second->check(checker);
}

}  // namespace opconform::lowering
