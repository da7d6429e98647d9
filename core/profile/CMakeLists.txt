opconform_library(profile COLD
  SOURCES net_effect.cpp plain_words.cpp profile.cpp profile_file.cpp read_rule.cpp write_profile.cpp
  USES opconform_cases PRIVATE fmt::fmt)

file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
opconform_test(profile SOURCES ${tests} USES opconform_profile)
