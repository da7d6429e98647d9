opconform_library(runner
  SOURCES backend.cpp declarations.cpp examine.cpp labels.cpp node_judge.cpp oracle.cpp plan.cpp
          reference_pass.cpp rehearsal.cpp runner.cpp selection.cpp step.cpp traits.cpp trial.cpp
          worker_process.cpp
  USES opconform_cases opconform_judge opconform_wire
  PRIVATE TBB::tbb Threads::Threads)
