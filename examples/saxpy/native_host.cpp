// A host for saxpy.cpp on XRT's native API. It knows nothing of xclhost.
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

#include <cstdio>

int main(int argc, char **argv) {
    if (argc != 2) {
        std::fprintf(stderr, "usage: %s XCLBIN\n", argv[0]);
        return 2;
    }
    xrt::device card(0);
    xrt::kernel saxpy(card, card.load_xclbin(argv[1]), "saxpy");

    const unsigned n = 10000;
    const float a = 3;
    xrt::bo x_buffer(card, n * sizeof(float), saxpy.group_id(1));
    xrt::bo y_buffer(card, n * sizeof(float), saxpy.group_id(2));
    float *x = x_buffer.map<float *>(), *y = y_buffer.map<float *>();
    for (unsigned i = 0; i < n; i++) {
        x[i] = float(i);
        y[i] = 1;
    }

    x_buffer.sync(XCL_BO_SYNC_BO_TO_DEVICE);
    y_buffer.sync(XCL_BO_SYNC_BO_TO_DEVICE);
    saxpy(a, x_buffer, y_buffer, n).wait();
    y_buffer.sync(XCL_BO_SYNC_BO_FROM_DEVICE);

    for (unsigned i = 0; i < n; i++) {
        if (y[i] != a * x[i] + 1) {
            std::printf("y[%u] is %g, expected %g\n", i, y[i], a * x[i] + 1);
            return 1;
        }
    }
    std::printf("all %u results are right\n", n);
}
