# Writes SOURCE, in which the function NAME returns the joined text of FILES.
set(text "")
foreach(file IN LISTS FILES)
  file(READ "${file}" part)
  string(APPEND text "${part}\n")
endforeach()
string(TOLOWER "${text}" lowered)
if(lowered MATCHES "</script|</style|<!--|\\)embedded\"")
  message(FATAL_ERROR "${FILES} cannot be embedded in a page, because of ${CMAKE_MATCH_0}")
endif()
file(WRITE "${SOURCE}" "#include <string_view>
namespace tuned::embedded {
std::string_view ${NAME}() { return R\"embedded(${text})embedded\"; }
}
")
