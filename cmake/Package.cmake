# `cpack` makes the Debian package. Debian has another named tuned, so this one is tuned-cluster.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME tuned-cluster)
set(CPACK_PACKAGE_CONTACT "The tuned project")
set(CPACK_PACKAGE_DESCRIPTION
  "The tuned program, its C++ library and headers, and systemd units for a head and a node.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
# The units name /usr/bin/tuned, so no other install has them.
set(CPACK_INSTALLED_DIRECTORIES ${PROJECT_SOURCE_DIR}/packaging/systemd lib/systemd/system)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libcereal-dev) # The headers include it.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openssh-client)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++, libeigen3-dev, rclone")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/prerm)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
