opconform_library(runner
  SOURCES bad_call.cpp call_judge.cpp case_trials.cpp channel.cpp closing.cpp deadlines.cpp declarations.cpp examine.cpp
          fresh_workers.cpp large_call.cpp large_stage.cpp properties.cpp step_views.cpp
          fused.cpp graph_step.cpp host_limits.cpp journal.cpp known_seed.cpp new_record.cpp
          plan.cpp plugin_session.cpp record_profile.cpp rehearsal.cpp runner.cpp selection.cpp step.cpp
          traits.cpp trial.cpp typed_meaning.cpp walk.cpp weakness.cpp
  USES opconform_host opconform_profile opconform_reference opconform_verify
  PRIVATE TBB::tbb Threads::Threads)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(runner SOURCES ${tests} USES opconform_runner)
