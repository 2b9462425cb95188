// The benchmark's host, on XRT's native API.
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

#include "heavy.cpp"

static int add(const xrt::device &card, xrt::kernel kernel) {
    const int n = 4096;
    xrt::bo in(card, n * sizeof(int), kernel.group_id(0));
    xrt::bo sum(card, n * sizeof(int), kernel.group_id(2));
    std::generate_n(in.map<int *>(), n, [next = 0]() mutable { return next++; });
    in.sync(XCL_BO_SYNC_BO_TO_DEVICE);
    kernel(in, in, sum, n).wait();
    sum.sync(XCL_BO_SYNC_BO_FROM_DEVICE);
    int next = 0;
    return !std::all_of(sum.map<int *>(), sum.map<int *>() + n,
                        [&](int x) { return x == 2 * next++; });
}

template <class Work> static double seconds(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Prints the best time of each way, taken in turns.
static int race(const xrt::device &card, xrt::kernel kernel) {
    const unsigned rounds = 300000000;
    xrt::bo out(card, sizeof(unsigned), kernel.group_id(0));
    void (*volatile call)(unsigned *, unsigned) = heavy;
    unsigned state = 0;
    double direct = 1e9, emulated = 1e9;
    for (int turn = 0; turn < 7; turn++) {
        direct = std::min(direct, seconds([&] { call(&state, rounds); }));
        emulated = std::min(emulated, seconds([&] { kernel(out, rounds).wait(); }));
    }
    out.sync(XCL_BO_SYNC_BO_FROM_DEVICE);
    std::printf("%f %f\n", direct, emulated);
    return *out.map<unsigned *>() != state;
}

// Holds nearly all of a bank until its input ends.
static int hold(const xrt::device &card, xrt::kernel kernel, long pages) {
    const long size = (16L << 30) - (1 << 20);
    xrt::bo buffer(card, size, kernel.group_id(2));
    kernel(nullptr, nullptr, buffer, size, pages).wait();
    std::puts("ready");
    std::fflush(stdout);
    std::getchar();
    return buffer.map<char *>()[size / pages * (pages - 1)] != 1;
}

int main(int argc, char **argv) {
    xrt::device card(0);
    const xrt::kernel kernel(card, card.load_xclbin(argv[1]), argv[2]);
    if (argc > 3) {
        return hold(card, kernel, std::stol(argv[3]));
    }
    return std::string(argv[2]) == "vadd" ? add(card, kernel) : race(card, kernel);
}
