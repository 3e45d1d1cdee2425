cmake_minimum_required(VERSION 3.20.6...3.22.6 FATAL_ERROR)

project(CBCTCorrection)

# Keep CBCTCorrection.s4ext and CBCTCorrection.json in step.
# The addresses are empty because the project has no public repository yet.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_CATEGORY "Radiotherapy")
set(EXTENSION_CONTRIBUTORS "CBCTCorrection maintainers")
set(EXTENSION_DESCRIPTION "Corrects radiotherapy cone-beam CT towards planning-CT Hounsfield units. For research only.")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")
set(EXTENSION_STATUS "Research")
set(EXTENSION_DEPENDS "PyTorch")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(CBCTCorrection)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
