# The kernels of `xclhost bench`. `make xclbin IMAGES=bench` builds the image.
version: 1
cards:
  - xclbin: "{target}/bench.xclbin"
    kernels: [krnl_VectorMult, vec_add_normal_io, vec_add_vector_io, vec_add_tuned, VectorMul, factorial]
