// A libcuda.so for tests: two GPUs whose kernels are tx's own source, compiled for the CPU.
//
// It is built to make mistakes fail. A device address is no valid host address; an allocation ends
// at a guard page and starts out as noise; and queued work runs only when something waits for it.
//
// STAND_IN_GPUS, _VERSION, _BYTES, _POOLS and _START (what cuInit returns) describe another machine.
// STAND_IN_TRACE reports on standard error when the driver starts, and what crosses to the host.

#include <sys/mman.h>
#include <unistd.h>

#include <mutex>

#include "gpu.h"

#include "copy.cu"
#include "map.cu"
#include "matmul.cu"
#include "reduce.cu"
#include "transpose.cu"

enum Status { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, NOT_FOUND = 500 };

static u64 setting(const char* name, u64 otherwise) { return getenv(name) ? strtoull(getenv(name), 0, 10) : otherwise; }
static u64 capacity() { return setting("STAND_IN_BYTES", 16ull << 30); }

// Serves as a context, and as its one stream.
struct Gpu {
    std::vector<std::function<void()>> queue;
    size_t used;

    Status later(std::function<void()> work) { return queue.push_back(work), SUCCESS; }

    Status drain() {
        for (auto& work : queue) work();
        return queue.clear(), SUCCESS;
    }
};

static Gpu gpus[8];
static thread_local Gpu* current;
static std::mutex one_call_at_a_time;

#define API(name, parameters, ...)                \
    extern "C" Status name parameters {           \
        std::lock_guard lock(one_call_at_a_time); \
        __VA_ARGS__;                              \
        return SUCCESS;                           \
    }

static Gpu& checked(Gpu* stream) {
    require(stream && stream == current, "the stream's context is not current");
    return *stream;
}

// Memory. Pinned allocations are those with no GPU.

struct Allocation {
    size_t len;
    Gpu* gpu;
};

constexpr u64 DEVICE_TAG = 1ull << 62;
static const size_t PAGE = sysconf(_SC_PAGESIZE);
static std::map<char*, Allocation, std::greater<>> allocations;

static size_t round_up(size_t len, size_t unit) { return (len + unit - 1) / unit * unit; }

static Status allocate(u64* address, size_t len, Gpu* gpu) {
    if (len == 0) return INVALID_VALUE;
    if (len > capacity() - (gpu ? gpu->used : 0)) return OUT_OF_MEMORY;
    size_t mapped = round_up(len, PAGE);
    char* pages = (char*)mmap(0, mapped + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages, mapped, PROT_READ | PROT_WRITE)) return OUT_OF_MEMORY;
    char* start = pages + mapped - round_up(len, 16);
    // Only the start of a huge allocation is touched, so that the rest costs no memory.
    memset(start, 0xa5, min<size_t>(round_up(len, 16), 1 << 20));
    allocations[start] = {len, gpu};
    if (gpu) gpu->used += len;
    *address = (u64)start | (gpu ? DEVICE_TAG : 0);
    return SUCCESS;
}

static void release(char* start) {
    auto [len, gpu] = allocations.at(start);
    if (gpu) gpu->used -= len;
    munmap(start - (u64)start % PAGE, round_up(len, PAGE) + PAGE);
    allocations.erase(start);
}

static bool is_allocated(const void* start, size_t len, Gpu* gpu) {
    auto found = allocations.lower_bound((char*)start);
    return found != allocations.end() && found->second.gpu == gpu &&
           (char*)start + len <= found->first + found->second.len;
}

static char* on_device(u64 address, size_t len, Gpu* gpu) {
    require(is_allocated((char*)(address ^ DEVICE_TAG), len, gpu), "an address is not in this GPU's memory");
    return (char*)(address ^ DEVICE_TAG);
}

API(cuMemAllocAsync, (u64 * address, size_t len, Gpu* stream), return allocate(address, len, &checked(stream)))
API(cuMemAlloc_v2, (u64 * address, size_t len), return allocate(address, len, &checked(current)))
API(cuMemHostAlloc, (u64 * address, size_t len, u32), return allocate(address, len, nullptr))
API(cuMemFreeAsync, (u64 address, Gpu* stream), checked(stream).later([=] { release(on_device(address, 0, stream)); }))
API(cuMemFree_v2, (u64 address), release(on_device(address, 0, current)))
API(cuMemFreeHost, (char* start), release(start))
API(cuMemGetInfo_v2, (size_t * free, size_t* total), *total = capacity(), *free = capacity() - checked(current).used)
API(cuDeviceGetDefaultMemPool, (Gpu * *pool, int device), *pool = &gpus[device])
API(cuMemPoolSetAttribute, (Gpu*, int, void*))
API(cuMemPoolTrimTo, (Gpu*, size_t))

// Copies. One from or to pageable memory is over when the call returns, as with NVIDIA's driver.

static Status host_copy(const void* host, size_t len, Gpu* stream, std::function<void()> work) {
    checked(stream).later(work);
    return is_allocated(host, len, nullptr) ? SUCCESS : stream->drain();
}

API(cuMemcpyHtoDAsync_v2, (u64 to, const void* from, size_t len, Gpu* stream),
    host_copy(from, len, stream, [=] { memcpy(on_device(to, len, stream), from, len); }))
API(cuMemcpyDtoHAsync_v2, (void* to, u64 from, size_t len, Gpu* stream),
    if (getenv("STAND_IN_TRACE")) fprintf(stderr, "stand-in driver: download of %zu bytes\n", len);
    host_copy(to, len, stream, [=] { memcpy(to, on_device(from, len, stream), len); }))
API(cuMemcpyDtoDAsync_v2, (u64 to, u64 from, size_t len, Gpu* stream),
    checked(stream).later([=] { memcpy(on_device(to, len, stream), on_device(from, len, stream), len); }))
API(cuMemcpyPeerAsync, (u64 to, Gpu* to_gpu, u64 from, Gpu* from_gpu, size_t len, Gpu* stream),
    checked(stream).later([=] { memcpy(on_device(to, len, to_gpu), on_device(from, len, from_gpu), len); }))
API(cuMemsetD8Async, (u64 to, u8 byte, size_t len, Gpu* stream),
    checked(stream).later([=] { memset(on_device(to, len, stream), byte, len); }))

// Kernels. A module is its PTX, which is searched for the kernel's name but never run.

API(cuModuleLoadData, (const char** module, const char* ptx), checked(current), *module = ptx)
API(cuModuleGetFunction, (Kernel * *kernel, const char* ptx, const char* name),
    if (!strstr(ptx, (".entry " + std::string(name) + "(").c_str()) || !kernels.count(name)) return NOT_FOUND;
    *kernel = &kernels[name])

static void run_grid(const Kernel& kernel, u32 blocks, u32 threads, std::vector<char> argument, Gpu* gpu) {
    for (char*& data : ((Job*)argument.data())->data) {
        if (data) data = on_device((u64)data, 1, gpu);
    }
    thread_body = [&] { kernel.run(argument.data()); };
    // Backwards, so that nothing can rely on the order that a CPU would take.
    for (blockIdx.x = blocks; blockIdx.x-- > 0;) run_block(threads);
}

API(cuLaunchKernel, (Kernel * kernel, u32 blocks, u32, u32, u32 threads, u32, u32, u32, Gpu* stream, char** arguments),
    if (blocks == 0 || threads > THREADS || kernel->argument_size > 4096) return INVALID_VALUE;
    std::vector<char> argument(arguments[0], arguments[0] + kernel->argument_size);
    checked(stream).later([=] { run_grid(*kernel, blocks, threads, argument, stream); }))

// Devices, contexts and streams.

API(cuDriverGetVersion, (int* version), *version = setting("STAND_IN_VERSION", 12000))
API(cuInit, (u32), if (getenv("STAND_IN_TRACE")) fputs("stand-in driver: started\n", stderr);
    return setting("STAND_IN_GPUS", 2) == 0 ? NO_DEVICE : Status(setting("STAND_IN_START", SUCCESS)))
API(cuDeviceGetCount, (int* count), *count = setting("STAND_IN_GPUS", 2))
API(cuDeviceGet, (int* device, int index), *device = index)
API(cuDeviceGetName, (char* name, int len, int), snprintf(name, len, "Stand-in GPU"))
API(cuDeviceTotalMem_v2, (size_t * total, int), *total = capacity())
API(cuDeviceGetAttribute, (int* has_pools, int, int), *has_pools = setting("STAND_IN_POOLS", 1))
API(cuDevicePrimaryCtxRetain, (Gpu * *context, int device), *context = &gpus[device])
API(cuCtxSetCurrent, (Gpu * context), current = context)
API(cuStreamCreate, (Gpu * *stream, u32), *stream = &checked(current))
API(cuStreamSynchronize, (Gpu * stream), checked(stream).drain())
API(cuGetErrorName, (Status, const char** name), *name = "CUDA_ERROR")
API(cuGetErrorString, (Status, const char** words), *words = "the stand-in refused a call")
