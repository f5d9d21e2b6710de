# Boost.PFR lets plain aggregates travel. Debian 12's default Boost lacks it, so it is optional, and
# tuned's headers carry a copy. The copy has a folder, a namespace and macros of its own, so that it
# never meets a user's Boost.
find_path(TUNED_PFR_INCLUDE_DIR boost/pfr/core.hpp
  HINTS ${Boost_INCLUDE_DIRS}
  PATHS ${PROJECT_SOURCE_DIR}/build/pfr # Where ./dev unpacks it.
  DOC "The folder that holds boost/pfr, of Boost 1.75 or later")

function(tuned_copy_pfr)
  set(original ${TUNED_PFR_INCLUDE_DIR}/boost/pfr)
  set(copy ${PROJECT_BINARY_DIR}/generated/tuned/detail/pfr)
  if(EXISTS ${original}/detail/core17_generated.hpp)
    file(GLOB_RECURSE headers RELATIVE ${original} ${original}/*.hpp)
    foreach(header IN LISTS headers)
      file(READ ${original}/${header} text)
      string(REPLACE "<boost/pfr/" "<tuned/detail/pfr/" text "${text}")
      string(REPLACE "BOOST_PFR_" "TUNED_PFR_" text "${text}")
      string(REPLACE "namespace boost" "namespace tuned_boost" text "${text}")
      string(REPLACE "boost::pfr" "tuned_boost::pfr" text "${text}")
      # Later versions bind without const, which makes a bit-field an error that cannot be caught.
      string(REPLACE "const_cast<std::remove_cv_t<T>&>(val)" "val" text "${text}")
      file(CONFIGURE OUTPUT ${copy}/${header} CONTENT "#pragma GCC system_header\n@text@" @ONLY)
    endforeach()
    configure_file(${PROJECT_SOURCE_DIR}/packaging/boost-license.txt ${copy}/LICENSE_1_0.txt
      COPYONLY)
    install(DIRECTORY ${copy} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tuned/detail)
  elseif(TUNED_BUILD_TESTS)
    message(FATAL_ERROR "The tests need Boost.PFR. Run ./dev build, or set TUNED_PFR_INCLUDE_DIR "
      "to the folder that holds boost/pfr.")
  else()
    file(REMOVE_RECURSE ${copy})
    message(STATUS "tuned: no Boost.PFR, so a struct travels only with `serialize`. To change "
      "that, set TUNED_PFR_INCLUDE_DIR to the folder that holds boost/pfr.")
  endif()
endfunction()
tuned_copy_pfr()
