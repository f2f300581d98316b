# Finds torch and pybind11. Sets TORCH_ROOT, `torch_include`, and `headers` to a folder with what both provide.

function(ask_python variable code)
  execute_process(COMMAND "${Python_EXECUTABLE}" -B -c "${code}"
                  WORKING_DIRECTORY "${CMAKE_CURRENT_FUNCTION_LIST_DIR}"
                  OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(TO_CMAKE_PATH "${answer}" answer)
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

# Only the stable ABI is used, so torch's own CMake package and its CUDA search are not needed.
if(NOT TORCH_ROOT)
  ask_python(TORCH_ROOT "import find_torch; print(find_torch.folder() or '')")
endif()
if(NOT TORCH_ROOT)
  message(FATAL_ERROR "relcore needs torch 2.11 or later to build: pip install torch")
endif()
set(torch_include "${TORCH_ROOT}/include")
if(NOT EXISTS "${torch_include}/torch")  # conda keeps the headers with its other packages'
  ask_python(torch_include "import sys; print(sys.base_prefix + '/include')")
endif()
ask_python(pybind11_include "import pybind11; print(pybind11.get_include())")

# pip unpacks these packages in a new place for each build. Their headers are mirrored in the build
# folder, and touched only when their text changes, so that a second build compiles nothing.
set(headers "${PROJECT_BINARY_DIR}/include")
function(mirror_headers root)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE names RELATIVE "${root}" "${root}/${folder}/*.h")
    foreach(name IN LISTS names)
      configure_file("${root}/${name}" "${headers}/${name}" COPYONLY)
    endforeach()
  endforeach()
endfunction()
mirror_headers("${torch_include}" torch/csrc/stable torch/csrc/inductor/aoti_torch torch/headeronly)
mirror_headers("${pybind11_include}" pybind11)
