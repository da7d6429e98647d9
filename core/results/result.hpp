// One line of results.jsonl: what became of a case on one plugin at one precision.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/results/coverage.hpp"
#include "core/results/model_record.hpp"
#include "core/results/sweep_record.hpp"

namespace opconform {

enum class Verdict { pass, fail, error, crash, timeout, flaky, inconclusive, unsupported, invalid };

inline constexpr std::array all_verdicts{
    Verdict::pass,  Verdict::fail,         Verdict::error,       Verdict::crash,  Verdict::timeout,
    Verdict::flaky, Verdict::inconclusive, Verdict::unsupported, Verdict::invalid};

std::string_view name_of(Verdict verdict);

/// Whether the verdict is held against the backend.
constexpr bool is_finding(Verdict verdict) {
  return verdict >= Verdict::fail && verdict <= Verdict::flaky;
}

using Scalar = std::variant<double, int64_t, uint64_t>;

/// With the nine digits that tell two float32 apart, or more where `other` needs them.
std::string to_string(const Scalar& value, const Scalar& other);

struct WrongElement {
  std::vector<int64_t> at;
  Scalar expected;
  Scalar got;
  double allowed = 0;
};

/// The errors of a whole tensor, coarsely. Each cell stands for a block of elements.
struct ErrorMap {
  bool empty() const { return cells.empty(); }

  std::vector<int64_t> shape;
  /// The elements of one block along each axis.
  std::vector<int64_t> block;
  /// Row-major, a digit for the worst of each block. Error over allowance is at most: 0 a
  /// hundredth, 1 a half, 2 one, 3 ten, 4 a thousand. 5 is more, or wrong where nothing is allowed.
  std::string cells;
};

/// A few rows and columns of the last two axes, around the worst element.
struct Excerpt {
  bool empty() const { return got.empty(); }

  /// The coordinates of its first element.
  std::vector<int64_t> from;
  int64_t columns = 0;
  std::vector<std::string> expected;
  std::vector<std::string> got;
  /// A digit for each, as in ErrorMap.
  std::string levels;
};

/// The largest errors among the wrong elements that are finite.
struct ErrorSize {
  double abs = 0;
  /// As a share of the element's size, or of its tensor's median size if that is more.
  double rel = 0;
};

/// One thing that is wrong with one tensor.
struct Fault {
  /// values, unwritten, shape, dtype, lod, filler, out_of_bounds, input_changed, distribution,
  /// not_refused, or the name of a property
  std::string kind;
  /// Such as "output 0 (Y)" or "gradient of input 1 (W)".
  std::string tensor;
  std::string message;
  int64_t wrong = 0;
  int64_t total = 0;
  std::vector<WrongElement> worst;
  /// What the pattern of the errors points to, such as "only the last 3 columns".
  std::vector<std::string> diagnosis;
  ErrorMap map;
  Excerpt excerpt;
  /// For `values`: the wrong elements by `kind_of_error`, and how wrong the finite ones are.
  std::map<std::string, int64_t> wrong_by_kind;
  std::optional<ErrorSize> size;
  /// The convention that it breaks, if it breaks nothing else.
  std::string convention;
};

/// The tensor, the message and the diagnosis, on one line.
std::string summary_of(const Fault& fault);

/// Why a finding does not fail the run.
struct Excuse {
  bool operator==(const Excuse&) const = default;

  std::string reason;
  std::string link;
  /// The last day on which it holds, as YYYY-MM-DD in UTC. Empty: it does not expire.
  std::string expires;
};

/// One of the times that a case with a finding was run.
struct Sighting {
  /// first, alone (in a fresh worker) or after (its predecessor, in a fresh worker)
  std::string how;
  Verdict verdict = Verdict::pass;
  /// Left out where the result's own message says the same.
  std::string message;
};

/// What a worker ran just before a case. It may be the same case, at another precision.
struct Predecessor {
  std::string case_name;
  std::string file;
};

/// What `bench` measured. A result that was not timed has a median of 0.
struct Timing {
  /// Of all the calls of the case, by the worker's clock.
  int64_t median_ns = 0;
  /// The interquartile range of the rounds, as a share of the median.
  std::optional<double> spread;
  /// By the plugin's own clock, if it has the timing extension.
  std::optional<int64_t> device_ns;
  /// Only where the case has a product or a convolution.
  std::optional<double> gflop_per_s;
  /// Counting each operand once.
  std::optional<double> gb_per_s;
  /// The label of another plugin that passed, and its median divided by this one.
  std::string baseline;
  std::optional<double> speed_ratio;
};

/// With an op's name after it, a trait of the graphs that have that op.
inline constexpr const char* node_trait = "a node of ";

struct Result {
  std::string case_name;
  /// "graph" for a graph, whose nodes are in `ops`.
  std::string op;
  std::vector<std::string> ops;
  /// Both are absent for a case that cannot be read.
  std::optional<std::string> plugin;
  std::optional<std::string> precision;
  Verdict verdict = Verdict::pass;
  std::string message;
  std::string file;
  /// Whether it only stands in for a result, which resuming the run tries to get. It is then
  /// `invalid` if the host reached a limit, and `inconclusive` if its op was given up.
  bool not_run = false;

  /// Whether the case asks for gradients.
  bool has_gradients = false;
  /// If it does, the verdict of each direction.
  std::optional<Verdict> forward;
  std::optional<Verdict> backward;
  /// Of the directions that ran. Absent where nothing did, and in the reports of early releases.
  std::optional<Coverage> coverage;
  /// Those that it needed to be free of faults.
  std::vector<std::string> leniencies;
  /// For a `fail` all of whose faults break only conventions: that of the first.
  std::string convention;
  /// Where it stopped, if it did not pass: "forward", "backward" or "fused", and in a graph the
  /// node.
  std::string stage;
  std::optional<int64_t> node;
  /// For a node of a model: its name there, which takes the key of `node`.
  std::string node_name;
  std::optional<LayerRecord> layer;
  /// For a model that is wrong only as a whole: the nodes of the smallest part that is wrong.
  std::vector<std::string> wrong_subgraph;
  /// Whether the backend inferred every output's shape itself.
  bool shapes_checked = false;
  /// The largest error of an element, as a share of what it was allowed.
  std::optional<double> allowance_used;
  /// The largest errors of the finite elements that were judged, in ulps of their type and as such.
  std::optional<double> max_ulp;
  std::optional<double> max_abs;
  std::optional<SweepRecord> sweep;
  /// Whether repeats with one verdict gave different bits.
  bool varies = false;
  /// Those that the profile asked for and that could be checked, and whether each held.
  std::map<std::string, bool> properties;
  /// What kernels may branch on in this case, in sorted phrases such as "dilations above 1".
  std::vector<std::string> traits;
  Timing timing;

  std::vector<Fault> faults;
  std::string signal;
  std::optional<int> exit_code;
  /// The end of what the plugin printed during this case.
  std::string log;
  std::string rerun;
  /// The standalone case that --save-failures wrote.
  std::string saved;
  /// Each loss of the link or the device after which the case was started again.
  std::vector<std::string> interruptions;

  /// Empty unless it was a finding, and was run again.
  std::vector<Sighting> runs;
  /// For a failure from stale state: it passes alone, and fails after this.
  std::optional<Predecessor> after;

  /// Set for a known finding, whose verdict stays what it is.
  std::optional<Excuse> expected;
  /// For a finding that an entry lists, but with other symptoms: how it differs.
  std::string beyond_known;
  /// For a finding like its op's known ones: the case was run again with the seed of their entries,
  /// and did there what they say.
  std::optional<uint64_t> as_known_with_seed;
  /// Whether it passes although it is listed as a known finding.
  bool unexpected_pass = false;
};

/// Whether the case has gradients which the plugin declined, so that the verdict is the forward's.
inline bool is_forward_only(const Result& result) {
  return result.backward == Verdict::unsupported && result.verdict != Verdict::unsupported;
}

/// Gives the result another verdict, and with it the direction that made the old one.
void overrule(Result& result, Verdict verdict);

/// Whether the result is held against the backend, and nobody has listed it as known.
inline bool is_new_finding(const Result& result) {
  return is_finding(result.verdict) && !result.expected;
}

}  // namespace opconform
