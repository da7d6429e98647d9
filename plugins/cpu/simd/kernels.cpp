#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "plugins/cpu/simd/targets.hpp"

// targets.hpp configures Highway, so it has to come first.
#include <hwy/targets.h>

namespace opconform::cpu {
namespace {

std::string lower_case(std::string text) {
  for (char& letter : text) letter = std::tolower(static_cast<unsigned char>(letter));
  return text;
}

std::string name_of(int64_t target) {
  if (target == HWY_SCALAR || target == HWY_EMU128) return "portable";
  if (target == HWY_AVX3) return "avx512";
  return lower_case(hwy::TargetName(target));
}

}  // namespace

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) names.push_back(name_of(target));
  return names;
}

std::string isa_list() {
  std::string list;
  for (const std::string& name : available_isas()) list += (list.empty() ? "" : ", ") + name;
  return list;
}

Kernels select_kernels(const std::string& isa) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    const std::string name = name_of(target);
    if (name != lower_case(isa)) continue;
    hwy::GetChosenTarget().Update(target);
    Kernels kernels{name, chosen_matrix_kernels(), chosen_element_kernels(), chosen_fused_kernels(),
                    chosen_nibble_kernel()};
    // The choice is shared with any other user of Highway in the process.
    hwy::GetChosenTarget().DeInit();
    return kernels;
  }
  throw std::invalid_argument("option isa must be one of " + isa_list() +
                              " on this machine, not \"" + isa + "\"");
}

}  // namespace opconform::cpu
