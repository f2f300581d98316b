# Compiles the portable entry files a second time, as CUDA, into a library of their own.

# A macro, so that its return() leaves this file.
macro(go_without_cuda reason)
  if(NOT RELCORE_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "RELCORE_CUDA=${RELCORE_CUDA}, but ${reason}")
  endif()
  message(STATUS "relcore: the CUDA kernels are left out, because ${reason}")
  return()
endmacro()

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  go_without_cuda("nvcc was not found. Put it on PATH or set CUDACXX.")
endif()

set(wants_default_architectures OFF)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(wants_default_architectures ON)
  # Turing, Ampere and Ada, and Hopper. Later cards compile Hopper's PTX when they first load it.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
endif()
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.0)
  go_without_cuda("nvcc is older than version 12.")
endif()
if(wants_default_architectures AND CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
endif()
list(JOIN CMAKE_CUDA_ARCHITECTURES " " cuda_architectures)

set(cuda_entries "")
foreach(entry IN LISTS portable_entries)
  get_filename_component(name "${entry}" NAME_WE)
  file(CONFIGURE OUTPUT "cuda/${name}.cu" CONTENT "#include \"entries/${name}.cpp\"\n")
  list(APPEND cuda_entries "${CMAKE_CURRENT_BINARY_DIR}/cuda/${name}.cu")
endforeach()

add_library(relcore_cuda SHARED ${cuda_entries})
target_link_libraries(relcore_cuda PRIVATE common ${CMAKE_DL_LIBS})
target_link_options(relcore_cuda PRIVATE LINKER:--no-undefined)
target_compile_definitions(relcore_cuda PRIVATE USE_CUDA)
target_compile_options(relcore_cuda PRIVATE --extended-lambda --expt-relaxed-constexpr -Xcompiler=-Wall
                       "$<$<BOOL:${RELCORE_WERROR}>:--Werror=all-warnings;-Xcompiler=-Werror>")
set_target_properties(relcore_cuda PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static CUDA_VISIBILITY_PRESET hidden)
install(TARGETS relcore_cuda LIBRARY DESTINATION relcore_native)
