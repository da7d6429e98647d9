opconform_library(runner
  SOURCES backend.cpp case_trials.cpp declarations.cpp examine.cpp examiner.cpp fused.cpp labels.cpp
          node_judge.cpp oracle.cpp plan.cpp reference_pass.cpp rehearsal.cpp runner.cpp
          selection.cpp spawn.cpp step.cpp traits.cpp trial.cpp worker_process.cpp
  USES opconform_cases opconform_judge opconform_wire
  PRIVATE TBB::tbb Threads::Threads)
