// Enough of CUDA C++ to run tx's kernels on the CPU, one block after another.
#pragma once

#include <math.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <vector>

// Ends the process for a fault that a real GPU would let pass, or report much later.
inline void require(bool holds, const char* fault) {
    if (holds) return;
    fprintf(stderr, "stand-in driver: %s\n", fault);
    abort();
}

#define __device__
#define __forceinline__ inline
#define __noinline__
#define __shared__ static

using std::max;
using std::min;

template <class To, class From>
To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

inline float __uint_as_float(unsigned bits) { return same_bits<float>(bits); }
inline unsigned __float_as_uint(float value) { return same_bits<unsigned>(value); }
inline double __longlong_as_double(long long bits) { return same_bits<double>(bits); }
inline long long __double_as_longlong(double value) { return same_bits<long long>(value); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (__uint128_t)a * b >> 64; }

static struct {
    unsigned x;
} threadIdx, blockIdx;

struct Kernel {
    size_t argument_size;
    void (*run)(const void*);
};

static std::map<std::string, Kernel> kernels;

#define KERNEL(name, Argument, ...)                     \
    static Kernel& name = kernels[#name] = {sizeof(Argument), \
                                            [](const void* argument) { __VA_ARGS__(*(const Argument*)argument); }};

// A GPU promises no order, so every other block starts its threads from the last.
inline unsigned thread_at(unsigned turn, unsigned threads) { return blockIdx.x % 2 ? turn : threads - 1 - turn; }

// A thread that can stop at a barrier. It runs as far as it can before the next one starts, so a
// missing barrier shows.
struct Fibre {
    ucontext_t context;
    bool finished;
    char stack[32 << 10];
};

static Fibre fibres[1024], *running;
static ucontext_t scheduler;
static std::function<void()> thread_body;

inline void __syncthreads() {
    require(running, "some threads of a block skip a barrier");
    swapcontext(&running->context, &scheduler);
}

// Runs a thread to its next barrier, and says whether it finished instead.
inline bool resume(unsigned thread, bool from_the_start) {
    threadIdx.x = thread;
    running = &fibres[thread];
    if (from_the_start) {
        getcontext(&running->context);
        running->context.uc_stack.ss_sp = running->stack;
        running->context.uc_stack.ss_size = sizeof running->stack;
        running->context.uc_link = &scheduler;
        running->finished = false;
        makecontext(&running->context, [] { thread_body(), running->finished = true; }, 0);
    }
    swapcontext(&scheduler, &running->context);
    running = nullptr;
    return fibres[thread].finished;
}

inline void run_block(unsigned threads) {
    // Most kernels have no barrier, and need no fibres.
    if (resume(thread_at(0, threads), true)) {
        for (unsigned turn = 1; turn < threads; turn++) threadIdx.x = thread_at(turn, threads), thread_body();
        return;
    }
    for (bool first = true, finished = false; !finished; first = false) {
        if (!first) finished = resume(thread_at(0, threads), false);
        for (unsigned turn = 1; turn < threads; turn++) {
            require(resume(thread_at(turn, threads), first) == finished, "some threads of a block skip a barrier");
        }
    }
}
