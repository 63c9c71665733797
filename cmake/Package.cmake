# What `cmake --install` copies, and CPack puts into an archive.
install(TARGETS tercel tercel_cli)
install(DIRECTORY include/ TYPE INCLUDE)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME tercel-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
