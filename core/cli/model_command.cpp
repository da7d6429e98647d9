#include <cstdlib>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <malloc.h>
#include <unistd.h>

#include "core/cases/plain_names.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/recorder.hpp"
#include "core/cli/rerun_command.hpp"
#include "core/cli/settings.hpp"
#include "core/importer/data_set.hpp"
#include "core/importer/graph_walk.hpp"
#include "core/importer/model_inputs.hpp"
#include "core/importer/model_outputs.hpp"
#include "core/model/model_run.hpp"
#include "core/record/case_folder.hpp"
#include "core/tensor/file_hash.hpp"
#include "core/tensor/hash.hpp"

namespace opconform::cli {
namespace {

namespace fs = std::filesystem;

fs::path model_file(const fs::path& named) {
  if (!fs::exists(named)) throw std::runtime_error(named.string() + ": no such file or folder");
  if (!fs::is_directory(named)) return named;
  if (const std::optional<fs::path> found = importer::model_in(named)) return *found;
  throw std::runtime_error(named.string() + ": it holds no model.onnx; name the model's file");
}

// Of all that the results rest on, so that no run is resumed with another model or other inputs.
uint64_t hash_of(const importer::OnnxModel& model, const importer::ModelInputs& inputs) {
  std::set<fs::path> files = model.data_files;
  files.insert(fs::canonical(model.path));
  uint64_t hash = 0;
  for (const fs::path& file : files) hash ^= hash_file(file).value_or(0);
  for (const auto& [name, input] : inputs.values) {
    if (!input.value) continue;
    const Bytes bytes = pack(*input.value->load());
    hash = hash_bytes(name + to_string(input.value->type), hash);
    hash = hash_bytes({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, hash);
  }
  return hash;
}

ModelRecord record_of(const ModelOptions& options, const importer::OnnxModel& model,
                      const importer::ModelInputs& inputs, const model::Trace& trace) {
  ModelRecord record{model.path, std::ssize(trace.layers), importer::left_out_by_cause(trace),
                     options.must_be_complete};
  if (inputs.data_set)
    record.notes.push_back(fmt::format("The inputs are those in {}.", inputs.data_set->string()));
  if (inputs.drawn.empty()) return record;
  constexpr size_t most_named = 8;
  const size_t named = std::min(inputs.drawn.size(), most_named);
  record.notes.push_back(fmt::format(
      "These inputs were drawn, as no --input gives them: {}{}.",
      fmt::join(std::span(inputs.drawn).first(named), ", "),
      named < inputs.drawn.size() ? fmt::format(" and {} more", inputs.drawn.size() - named) : ""));
  return record;
}

/// A line now and then, where no terminal shows the bar.
class LoggedProgress {
 public:
  explicit LoggedProgress(int64_t node_count) : node_count_(node_count) {}

  void node_finished() {
    ++finished_;
    if (is_terminal_ || Clock::now() - last_shown_ < std::chrono::seconds(10)) return;
    last_shown_ = Clock::now();
    print_progress(fmt::format("{} of {} nodes", finished_, node_count_));
  }

 private:
  int64_t node_count_;
  int64_t finished_ = 0;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point last_shown_ = Clock::now();
};

// Each job holds a layer's weights once more.
RunSettings settings_for(RunOptions options) {
  options.cases.jobs = std::clamp<int>(options.cases.jobs, 1, all_precisions.size());
  return run_settings(options);
}

// Left to itself, glibc keeps freed blocks of up to 32 MiB, which is several layers' worth. The
// workers read the variable as they start.
void return_freed_tensors_to_the_system() {
  constexpr int least_mapped = 4 << 20;
  mallopt(M_MMAP_THRESHOLD, least_mapped);
  setenv("MALLOC_MMAP_THRESHOLD_", std::to_string(least_mapped).c_str(), 0);
}

}  // namespace

Outcome model_command(const ModelOptions& options) {
  return_freed_tensors_to_the_system();
  const RunSettings settings = settings_for(options.run);
  const ReferenceDeadline deadline = reference_deadline(options.run.cases);
  const importer::Dimensions dimensions = importer::parse_dimensions(options.dimensions);
  const importer::OnnxModel model = importer::read_model(model_file(options.path));
  const importer::ModelInputs inputs =
      importer::choose_inputs(model, {options.inputs, dimensions, settings.seed});
  const model::Trace trace =
      importer::trace_model(model, inputs.values, importer::Walk::as_it_runs, inputs.dimensions);
  model::ModelPlan plan(trace, plain_name(model.path.stem().string()),
                        choose_selection(options.run.cases));
  plan.summary.hash = hash_of(model, inputs);

  Recorder recorder(options.run, settings, plan.summary);
  Journal& journal = recorder.journal();
  ModelRecord record = record_of(options, model, inputs, trace);
  journal.set_model(record);
  Runner runner(settings);
  recorder.set_plugins(runner);
  for (const std::string& warning : inputs.unused_data) journal.warn(warning);
  for (const auto& [name, size] : dimensions) {
    if (!importer::has_dimension(model, name))
      journal.warn(fmt::format("--dim {} has no effect: the model has no size of that name", name));
  }

  const fs::path folder = fs::absolute(options.run.out);
  const model::ModelTask task{
      trace,
      runner,
      settings,
      folder / failures_folder_name,
      Seconds(options.shrink_seconds),
      [&](const Result& saved) { return rerun_command(saved, options.run, settings); }};
  LoggedProgress progress(plan.summary.case_count);
  const RunHooks hooks{.on_result = [&](Result result) { recorder.add(std::move(result)); },
                       .on_case =
                           [&] {
                             recorder.case_finished();
                             progress.node_finished();
                           },
                       .is_done = [&](const Result& result) { return journal.has(result); },
                       .should_stop = [&] { return recorder.should_stop(); }};
  if (const std::optional<model::Activations> outputs = model::run_model(task, plan, hooks)) {
    importer::save_outputs(trace, *outputs, folder / "outputs");
    if (inputs.data_set)
      record.notes.push_back(
          importer::compare_with_data_set(model, trace, *outputs, *inputs.data_set));
    journal.set_model(record);
  } else {
    journal.note_early_stop();
  }
  return recorder.finish(runner);
}

}  // namespace opconform::cli
