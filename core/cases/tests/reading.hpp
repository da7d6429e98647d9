// Reading cases from text, in tests.
#pragma once

#include <string>
#include <vector>

#include "core/cases/case_file.hpp"
#include "core/cases/instance.hpp"

namespace opconform {

inline std::vector<Case> cases_in(const CaseFile& file) {
  std::vector<Case> cases;
  for (size_t i = 0; i < file.entry_count(); ++i) {
    const CaseEntry entry = file.entry(i);
    for (int64_t k = 0; k < entry.count(); ++k) cases.push_back(entry.read(k));
  }
  return cases;
}

inline std::vector<Case> cases_in(const std::string& text) {
  return cases_in(CaseFile("my case.json", text));
}

inline Tensor first_input(const Case& spec, Precision precision = Precision::fp32) {
  return *Instance(spec, precision, 0).inputs().at(0);
}

/// The input that this JSON object describes.
inline Tensor tensor_from(const std::string& object, Precision precision = Precision::fp32) {
  return first_input(cases_in(R"({"op": "Identity", "inputs": [)" + object + "]}").at(0),
                     precision);
}

/// Why the text is refused, or "".
inline std::string refusal_of(const std::string& text) {
  try {
    for (const Case& spec : cases_in(text)) first_input(spec);
  } catch (const CaseError& error) {
    return error.what();
  }
  return "";
}

}  // namespace opconform
