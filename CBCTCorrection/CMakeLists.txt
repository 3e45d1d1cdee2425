set(MODULE_NAME CBCTCorrection)

# Slicer ships only the files that it is given: here, all but this one, hidden files and Python's caches.
file(GLOB_RECURSE MODULE_PYTHON_RESOURCES CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "*")
list(FILTER MODULE_PYTHON_RESOURCES EXCLUDE REGEX "^CMakeLists\\.txt$|(^|/)(\\.|__pycache__/)")
set(MODULE_PYTHON_SCRIPTS ${MODULE_PYTHON_RESOURCES})
list(FILTER MODULE_PYTHON_SCRIPTS INCLUDE REGEX "\\.py$")
list(FILTER MODULE_PYTHON_RESOURCES EXCLUDE REGEX "\\.py$")

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
