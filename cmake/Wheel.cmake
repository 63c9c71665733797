# The binaries of the Python package. They share the one copy of the code in libtercel.so.
set(parts _native tercel_shared tensorflowlite_c)
if(TERCEL_CLI)
  list(APPEND parts tercel_cli)
endif()
set_target_properties(${parts} PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS ${parts} DESTINATION tercel)
