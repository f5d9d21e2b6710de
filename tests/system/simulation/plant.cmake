# Writes `copy`: the file `original`, with the text `wrong` in place of `right`.
file(READ ${original} source)
string(FIND "${source}" "${right}" place)
if(place EQUAL -1)
  message(FATAL_ERROR "${original} no longer has `${right}`. Plant that bug another way.")
endif()
string(REPLACE "${right}" "${wrong}" source "${source}")
file(WRITE ${copy} "${source}")
