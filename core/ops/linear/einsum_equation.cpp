#include "core/ops/linear/einsum_equation.hpp"

#include <algorithm>
#include <optional>
#include <string>

#include <fmt/format.h>

namespace opconform::linear {
namespace {

// A term has one character for each letter, and this one for its ellipsis.
constexpr char ellipsis_mark = '.';

bool is_label_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

struct EquationTerms {
  std::vector<std::string> inputs;
  std::optional<std::string> output;
};

EquationTerms split_terms(std::string_view text) {
  EquationTerms terms{{""}};
  for (size_t i = 0; i < text.size(); ++i) {
    std::string& term = terms.output ? *terms.output : terms.inputs.back();
    if (is_label_letter(text[i])) {
      term += text[i];
    } else if (text.substr(i, 3) == "..." && term.find(ellipsis_mark) == std::string::npos) {
      term += ellipsis_mark;
      i += 2;
    } else if (text[i] == ',' && !terms.output) {
      terms.inputs.emplace_back();
    } else if (text.substr(i, 2) == "->" && !terms.output) {
      terms.output.emplace();
      ++i;
    } else if (text[i] != ' ') {
      throw BadEquation(fmt::format("character {} cannot stand there", i + 1));
    }
  }
  return terms;
}

// The ellipsis, and then the letters that occur once, in the order of ASCII.
std::string implicit_output(const std::vector<std::string>& inputs) {
  std::string all;
  for (const std::string& term : inputs) all += term;
  std::string output(1, ellipsis_mark);
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::ranges::count(all, letter) == 1) output += letter;
  }
  return output;
}

int64_t ellipsis_rank(const std::vector<std::string>& terms, const std::vector<Shape>& shapes) {
  std::optional<int64_t> common;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int64_t marks = std::ranges::count(terms[i], ellipsis_mark);
    const int64_t letters = std::ssize(terms[i]) - marks;
    const int64_t rest = std::ssize(shapes[i]) - letters;
    if (rest < 0 || (rest > 0 && marks == 0)) {
      throw BadEquation(fmt::format("input {} is {}, and its term has {} letters", i,
                                    to_string(shapes[i]), letters));
    }
    if (marks == 0) continue;
    if (common.value_or(rest) != rest)
      throw BadEquation(fmt::format("the ellipsis stands for {} axes and for {}", *common, rest));
    common = rest;
  }
  return common.value_or(0);
}

class Labeller {
 public:
  explicit Labeller(int64_t ellipsis_axes) : names_(ellipsis_axes, ellipsis_mark) {}

  Index labels_of(const std::string& term) {
    Index labels;
    for (const char name : term) {
      if (name != ellipsis_mark && names_.find(name) == std::string::npos) names_ += name;
      for (int64_t label = 0; label < std::ssize(names_); ++label) {
        if (names_[label] == name) labels.push_back(label);
      }
    }
    return labels;
  }
  int64_t count() const { return std::ssize(names_); }
  std::string name(int64_t label) const {
    return names_[label] == ellipsis_mark ? "an axis of the ellipsis" : names_.substr(label, 1);
  }

 private:
  std::string names_;
};

// An axis of length 1 is broadcast against other operands, but not against its own.
void measure_labels(const Labeller& labeller, const Index& labels, const Shape& shape,
                    Shape& extents) {
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    int64_t& extent = extents[labels[axis]];
    const int64_t own = shape[std::ranges::find(labels, labels[axis]) - labels.begin()];
    if (shape[axis] != own || (own != 1 && extent != 1 && own != extent)) {
      throw BadEquation(fmt::format("{} has the lengths {} and {}", labeller.name(labels[axis]),
                                    shape[axis] != own ? own : extent, shape[axis]));
    }
    if (own != 1) extent = own;
  }
}

}  // namespace

Equation read_equation(std::string_view text, const std::vector<Shape>& shapes) {
  const EquationTerms terms = split_terms(text);
  if (terms.inputs.size() != shapes.size()) {
    throw BadEquation(
        fmt::format("it has {} terms, for {} inputs", terms.inputs.size(), shapes.size()));
  }
  const int64_t ellipsis_axes = ellipsis_rank(terms.inputs, shapes);
  if (ellipsis_axes > 0 && terms.output && terms.output->find(ellipsis_mark) == std::string::npos)
    throw BadEquation("the output lacks the ellipsis of the inputs");
  Labeller labeller(ellipsis_axes);
  Equation equation;
  for (size_t i = 0; i < shapes.size(); ++i) {
    equation.inputs.push_back(labeller.labels_of(terms.inputs[i]));
    equation.extents.resize(labeller.count(), 1);
    measure_labels(labeller, equation.inputs[i], shapes[i], equation.extents);
  }
  equation.output = labeller.labels_of(terms.output.value_or(implicit_output(terms.inputs)));
  for (const int64_t label : equation.output) {
    if (label >= std::ssize(equation.extents))
      throw BadEquation(fmt::format("the output has {}, which no input has", labeller.name(label)));
    if (std::ranges::count(equation.output, label) > 1)
      throw BadEquation(fmt::format("the output has {} twice", labeller.name(label)));
  }
  return equation;
}

}  // namespace opconform::linear
