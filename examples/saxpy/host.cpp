// A plain OpenCL host for saxpy.cpp. It knows nothing of xclhost.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <vector>

static void check(cl_int status, const char *step) {
    if (status != CL_SUCCESS) {
        std::fprintf(stderr, "%s failed with %d\n", step, status);
        std::exit(1);
    }
}

static cl_device_id first_card() {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    check(clGetPlatformIDs(16, platforms, &count), "listing platforms");
    for (cl_uint i = 0; i < count && i < 16; i++) {
        cl_device_id cards[64];
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ACCELERATOR, 64, cards, nullptr) == 0) {
            return cards[0];
        }
    }
    check(CL_DEVICE_NOT_FOUND, "finding a card");
    return nullptr;
}

int main(int argc, char **argv) {
    std::ifstream file(argc == 2 ? argv[1] : "", std::ios::binary);
    const std::vector<unsigned char> xclbin(std::istreambuf_iterator<char>(file), {});
    if (xclbin.empty()) {
        std::fprintf(stderr, "usage: %s XCLBIN\n", argv[0]);
        return 2;
    }

    cl_int status;
    cl_device_id card = first_card();
    cl_context context = clCreateContext(nullptr, 1, &card, nullptr, nullptr, &status);
    check(status, "opening the card");
    cl_command_queue queue = clCreateCommandQueue(context, card, 0, &status);
    check(status, "making a queue");
    const unsigned char *bytes = xclbin.data();
    const size_t size = xclbin.size();
    cl_program program =
        clCreateProgramWithBinary(context, 1, &card, &size, &bytes, nullptr, &status);
    check(status, "programming the card");
    cl_kernel kernel = clCreateKernel(program, "saxpy", &status);
    check(status, "finding the kernel");

    const cl_uint n = 10000;
    const float a = 3;
    std::vector<float> x(n), y(n, 1);
    for (cl_uint i = 0; i < n; i++) {
        x[i] = float(i);
    }
    const cl_mem_flags flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
    cl_mem x_buffer = clCreateBuffer(context, flags, n * sizeof(float), x.data(), &status);
    check(status, "making x");
    cl_mem y_buffer = clCreateBuffer(context, flags, n * sizeof(float), y.data(), &status);
    check(status, "making y");

    check(clSetKernelArg(kernel, 0, sizeof a, &a), "passing a");
    check(clSetKernelArg(kernel, 1, sizeof x_buffer, &x_buffer), "passing x");
    check(clSetKernelArg(kernel, 2, sizeof y_buffer, &y_buffer), "passing y");
    check(clSetKernelArg(kernel, 3, sizeof n, &n), "passing n");
    check(clEnqueueTask(queue, kernel, 0, nullptr, nullptr), "launching");
    check(clEnqueueReadBuffer(queue, y_buffer, CL_TRUE, 0, n * sizeof(float), y.data(), 0, nullptr,
                              nullptr),
          "reading y");

    clReleaseMemObject(x_buffer);
    clReleaseMemObject(y_buffer);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);

    for (cl_uint i = 0; i < n; i++) {
        if (y[i] != a * x[i] + 1) {
            std::printf("y[%u] is %g, expected %g\n", i, y[i], a * x[i] + 1);
            return 1;
        }
    }
    std::printf("all %u results are right\n", n);
}
