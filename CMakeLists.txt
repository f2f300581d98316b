cmake_minimum_required(VERSION 3.25)
project(relcore LANGUAGES CXX)

set(RELCORE_CUDA AUTO CACHE STRING "AUTO builds the CUDA kernels if nvcc can; ON insists; OFF skips")
set(RELCORE_CPU_VARIANTS NATIVE CACHE STRING "NATIVE, ALL, or some of avx512;avx2;baseline")
option(RELCORE_WERROR "Treat warnings as errors" OFF)
option(RELCORE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(RELCORE_EMULATOR "Build only the tests' CUDA emulator" OFF)

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
include(csrc/packaging/dependencies.cmake)
include(csrc/packaging/cuda.cmake)

# Each isolated build wipes the top CMakeFiles folder. A subdirectory's objects outlive that.
add_subdirectory(csrc)
if(RELCORE_EMULATOR)
  add_subdirectory(python_tests/emulator)
endif()
