# Compiles SOURCE with SECTION defined. Each `// says: WORDS` in that section needs an error of its
# own with those words, and there must be no other error.
cmake_minimum_required(VERSION 3.20)

list(TRANSFORM INCLUDES PREPEND -I)
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C
    ${COMPILER} ${FLAGS} ${INCLUDES} -D${SECTION} -fsyntax-only -x c++ ${SOURCE}
  RESULT_VARIABLE status ERROR_VARIABLE output)

file(READ ${SOURCE} source)
if(NOT source MATCHES "#ifdef ${SECTION}\n([^#]*)#endif")
  message(FATAL_ERROR "${SOURCE} has no section ${SECTION}")
endif()
string(REGEX MATCHALL "// says: [^\n]+" promises "${CMAKE_MATCH_1}")

string(REGEX REPLACE "[][;]" " " lines "${output}") # These would upset a CMake list.
string(REGEX MATCHALL ": (fatal )?error: [^\n]+" errors "${lines}")

foreach(promise IN LISTS promises)
  string(REPLACE "// says: " "" words "${promise}")
  set(matches "${errors}")
  list(FILTER matches INCLUDE REGEX "${words}")
  if(NOT matches)
    message(FATAL_ERROR "${output}\nToo few errors say: ${words}")
  endif()
  list(GET matches 0 match)
  list(FIND errors "${match}" index)
  list(REMOVE_AT errors ${index})
endforeach()

if(errors OR (NOT promises AND NOT status EQUAL 0))
  message(FATAL_ERROR "${output}\nErrors that were not expected (status ${status}): ${errors}")
endif()
