// The forward stage of a trial that is judged in blocks.
#pragma once

#include "core/profile/profile.hpp"
#include "core/runner/stage.hpp"
#include "core/runner/trial.hpp"

namespace opconform {

/// The trial `is_large`. The stage keeps none of the backend's values. Throws Interruption.
Stage run_large(Trial& trial, Channel& channel, const Profile& profile);

}  // namespace opconform
