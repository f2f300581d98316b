cmake_minimum_required(VERSION 3.25)
project(relcore LANGUAGES CXX)

set(RELCORE_CUDA AUTO CACHE STRING "AUTO builds the CUDA kernels if nvcc is found; ON insists; OFF skips")
set(RELCORE_CPU_VARIANTS ALL CACHE STRING "ALL, or some of avx512;avx2;baseline")
option(RELCORE_WERROR "Treat warnings as errors" OFF)
option(RELCORE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# Only the stable ABI is used, so torch's own CMake package and its CUDA search are not needed.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
  OUTPUT_VARIABLE TORCH_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_library(common INTERFACE)
target_include_directories(common INTERFACE csrc)
target_include_directories(common SYSTEM INTERFACE "${TORCH_ROOT}/include")
target_compile_definitions(common INTERFACE TORCH_TARGET_VERSION=0x020b000000000000)
target_link_directories(common INTERFACE "${TORCH_ROOT}/lib")
target_link_libraries(common INTERFACE torch_cpu)

set(host_flags -Wall -Wextra -Wno-psabi -fopenmp-simd -fno-math-errno -fno-trapping-math
               -ffp-contract=fast $<$<BOOL:${RELCORE_WERROR}>:-Werror>)
if(RELCORE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  list(APPEND host_flags ${sanitizers} -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  target_link_options(common INTERFACE ${sanitizers})
endif()
target_compile_options(common INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>")

file(GLOB portable_entries CONFIGURE_DEPENDS csrc/entries/*.cpp)
file(GLOB host_entries CONFIGURE_DEPENDS csrc/entries/host/*.cpp)

set(cuda_architectures "")
if(NOT RELCORE_CUDA STREQUAL "OFF")
  include(csrc/backends/cuda/cuda.cmake)
endif()

add_library(interface OBJECT csrc/library.cpp csrc/module.cpp)
# pybind11 first: torch ships a copy of its headers that is empty under the stable ABI.
target_link_libraries(interface PUBLIC pybind11::module common)
target_compile_definitions(interface PRIVATE RELCORE_CUDA_ARCHITECTURES="${cuda_architectures}")

# One module for each instruction set. Python loads only the one that the processor runs, so no
# wide instruction can leak into a narrower build.
if(RELCORE_CPU_VARIANTS STREQUAL "ALL")
  set(RELCORE_CPU_VARIANTS baseline)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND RELCORE_CPU_VARIANTS avx2 avx512)
  endif()
endif()
set(flags_avx2 -march=x86-64-v3)
set(flags_avx512 -march=x86-64-v4 -mtune=icelake-server)  # this tuning allows gathers
foreach(variant IN LISTS RELCORE_CPU_VARIANTS)
  python_add_library(${variant} MODULE WITH_SOABI ${portable_entries} ${host_entries})
  target_link_libraries(${variant} PRIVATE interface)
  target_compile_options(${variant} PRIVATE ${flags_${variant}})
  set_target_properties(${variant} PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${variant})
  # A package of its own, so that the source folder relcore/ cannot shadow the binaries.
  install(TARGETS ${variant} LIBRARY DESTINATION relcore_native/${variant})
endforeach()
