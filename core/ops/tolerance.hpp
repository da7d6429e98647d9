// How closely a case wants its values matched.
#pragma once

namespace opconform {

struct Tolerance {
  enum class Kind {
    derived,  ///< Within the allowance that the op's definition gives.
    exact,    ///< Equal to the expected value, rounded to the output's type.
    rule,     ///< Within abs + rel·|expected| + rel_max·max|expected| + ulp·ulp(expected).
  };

  Kind kind = Kind::derived;
  double abs = 0;
  double rel = 0;
  double rel_max = 0;
  double ulp = 0;

  bool is_derived() const { return kind == Kind::derived; }
  bool operator==(const Tolerance&) const = default;
};

}  // namespace opconform
