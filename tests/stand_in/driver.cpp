// A libcuda.so.1 for tests, which serves as cuBLAS too: two GPUs that interpret the PTX that they are given.
//
// It is built to make mistakes fail. A device address is no valid host address; an allocation starts out
// as noise; and queued work runs only when something waits for it. A fault ends its GPU's context.
//
// STAND_IN_GPUS, _VERSION, _BYTES, _POOLS and _START (what cuInit returns) describe another machine.
// STAND_IN_BREAK=OLD=NEW changes the PTX. STAND_IN_TRACE reports what happens on standard error.

#include <sys/mman.h>

#include <deque>
#include <mutex>

#include "machine.h"

enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_PTX = 218,
    NOT_FOUND = 500,
    NOT_READY = 600,
    LAUNCH_FAILED = 719,
    LAST_KNOWN = 999,
};

static u64 setting(const char* name, u64 otherwise) { return getenv(name) ? strtoull(getenv(name), 0, 10) : otherwise; }
static u64 capacity() { return setting("STAND_IN_BYTES", 16ull << 30); }

static void trace(const std::string& what) {
    if (getenv("STAND_IN_TRACE")) fprintf(stderr, "stand-in driver: %s\n", what.c_str());
}

// Serves as a context, and as its one stream.
struct Gpu {
    std::deque<std::function<void()>> queue;
    u64 done, used;
    Status status;

    void later(std::function<void()> work) { queue.push_back(work); }
    u64 end() const { return done + queue.size(); }

    Status run_until(u64 end) {
        try {
            for (; done < end && !status; done++) queue.front()(), queue.pop_front();
        } catch (const Fault& fault) {
            fprintf(stderr, "stand-in driver: %s\n", fault.what());
            status = LAUNCH_FAILED;
        }
        return status;
    }
};

static Gpu gpus[8];
static thread_local Gpu* current;
static std::mutex one_call_at_a_time;

// A `Fault` that is thrown here is the caller's mistake, and ends the process, since nothing catches it.
#define API(name, parameters, ...)                \
    extern "C" Status name parameters {           \
        std::lock_guard lock(one_call_at_a_time); \
        __VA_ARGS__;                              \
        return SUCCESS;                           \
    }

#define IN_CONTEXT(name, parameters, ...) \
    API(name, parameters, if (checked(current).status) return current->status; __VA_ARGS__)

static Gpu& checked(Gpu* stream) {
    REQUIRE(stream && stream == current, "the stream's context is not current");
    return *stream;
}

// Memory. Pinned allocations are those with no GPU.

struct Allocation {
    size_t len;
    Gpu* gpu;
};

static std::map<u8*, Allocation, std::greater<>> allocations;

static Status allocate(u64* address, size_t len, Gpu* gpu) {
    if (len == 0) return INVALID_VALUE;
    if (len > capacity() - (gpu ? gpu->used : 0)) return OUT_OF_MEMORY;
    u8* start = (u8*)mmap(0, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return OUT_OF_MEMORY;
    // Only the start of a huge allocation is touched, so that the rest costs no memory.
    memset(start, 0xa5, std::min<size_t>(len, 1 << 20));
    allocations[start] = {len, gpu};
    if (gpu) gpu->used += len;
    else trace("pinned " + std::to_string(len) + " bytes");
    *address = (u64)start | (gpu ? tag(GLOBAL) : 0);
    return SUCCESS;
}

static void release(u8* start) {
    auto [len, gpu] = allocations.at(start);
    if (gpu) gpu->used -= len;
    munmap(start, len);
    allocations.erase(start);
}

static bool is_allocated(const u8* start, size_t len, Gpu* gpu) {
    auto found = allocations.lower_bound(const_cast<u8*>(start));
    return found != allocations.end() && found->second.gpu == gpu && start + len <= found->first + found->second.len;
}

static u8* on_device(u64 address, size_t len, Gpu* gpu) {
    REQUIRE(is_allocated((u8*)(address ^ tag(GLOBAL)), len, gpu), "an address is not in this GPU's memory");
    return (u8*)(address ^ tag(GLOBAL));
}

IN_CONTEXT(cuMemAllocAsync, (u64 * address, size_t len, Gpu* stream), return allocate(address, len, &checked(stream)))
IN_CONTEXT(cuMemAlloc_v2, (u64 * address, size_t len), return allocate(address, len, current))
IN_CONTEXT(cuMemHostAlloc, (u64 * address, size_t len, u32), return allocate(address, len, nullptr))
IN_CONTEXT(cuMemFreeAsync, (u64 at, Gpu* stream), checked(stream).later([=] { release(on_device(at, 0, stream)); }))
IN_CONTEXT(cuMemFree_v2, (u64 address), release(on_device(address, 0, current)))
IN_CONTEXT(cuMemFreeHost, (u8 * start), release(start))
IN_CONTEXT(cuMemGetInfo_v2, (size_t * free, size_t* total), *total = capacity(), *free = capacity() - current->used)
API(cuDeviceGetDefaultMemPool, (Gpu * *pool, int device), *pool = &gpus[device])
API(cuMemPoolSetAttribute, (Gpu*, int, void*))
API(cuMemPoolTrimTo, (Gpu*, size_t))

// Copies. One from or to pageable memory is over when the call returns, as with NVIDIA's driver.

static Status host_copy(const u8* host, size_t len, Gpu* stream, std::function<void()> work) {
    checked(stream).later(work);
    return is_allocated(host, len, nullptr) ? SUCCESS : stream->run_until(stream->end());
}

IN_CONTEXT(cuMemcpyHtoDAsync_v2, (u64 to, const u8* from, size_t len, Gpu* stream),
    return host_copy(from, len, stream, [=] {
        trace("upload of " + std::to_string(len) + " bytes");
        memcpy(on_device(to, len, stream), from, len);
    }))
IN_CONTEXT(cuMemcpyDtoHAsync_v2, (u8 * to, u64 from, size_t len, Gpu* stream),
    return host_copy(to, len, stream, [=] {
        trace("download of " + std::to_string(len) + " bytes");
        memcpy(to, on_device(from, len, stream), len);
    }))
IN_CONTEXT(cuMemcpyDtoDAsync_v2, (u64 to, u64 from, size_t len, Gpu* stream),
    checked(stream).later([=] { memcpy(on_device(to, len, stream), on_device(from, len, stream), len); }))
IN_CONTEXT(cuMemcpyPeerAsync, (u64 to, Gpu* to_gpu, u64 from, Gpu* from_gpu, size_t len, Gpu* stream),
    checked(stream).later([=] { memcpy(on_device(to, len, to_gpu), on_device(from, len, from_gpu), len); }))
IN_CONTEXT(cuMemsetD8Async, (u64 to, u8 byte, size_t len, Gpu* stream),
    checked(stream).later([=] { memset(on_device(to, len, stream), byte, len); }))

// Kernels. A module holds one, and so serves as its handle.

static Status load(Module** module, std::string ptx, char* log, size_t room) try {
    std::string change = getenv("STAND_IN_BREAK") ? getenv("STAND_IN_BREAK") : "";
    std::string old = change.substr(0, change.find('='));
    for (size_t at = 0; !old.empty() && (at = ptx.find(old, at)) != ptx.npos; at += change.size() - old.size()) {
        ptx.replace(at, old.size(), change, old.size() + 1);
    }
    *module = new Module(Reader(ptx.c_str()).module);
    REQUIRE((*module)->kernels.size() == 1 && (*module)->shared_bytes <= 48 << 10, "the module is too large");
    return SUCCESS;
} catch (const Fault& fault) {
    return snprintf(log, room, "%s", fault.what()), INVALID_PTX;
}

IN_CONTEXT(cuModuleLoadDataEx, (Module * *module, const char* ptx, u32 count, int* options, char** values),
    REQUIRE(count == 2 && options[0] == 5 && options[1] == 6, "the options are not those of an error log");
    return load(module, ptx, values[0], (size_t)values[1]))
IN_CONTEXT(cuModuleGetFunction, (Module * *kernel, Module* module, const char* name),
    return *kernel = module, module->kernels.count(name) ? SUCCESS : NOT_FOUND)

IN_CONTEXT(cuLaunchKernel,
    (Module * module, u32 blocks, u32, u32, u32 threads, u32, u32, u32, Gpu* stream, u8** arguments),
    const Kernel& kernel = module->kernels.begin()->second;
    if (blocks == 0 || threads % 32 || threads > kernel.most_threads) return INVALID_VALUE;
    REQUIRE(kernel.argument_bytes <= 4096, "an argument is too large");
    std::vector<u8> argument(arguments[0], arguments[0] + kernel.argument_bytes);
    checked(stream).later([=] {
        auto global = [=](u64 at, size_t len) { return on_device(at, len, stream); };
        Machine machine(*module, kernel, threads, argument, global);
        machine.run(blocks);
        trace("ran " + kernel.name + " in " + std::to_string(machine.instructions) + " instructions");
    }))

// Devices, contexts, streams and events.

struct Event {
    Gpu* gpu;
    u64 place;
};

API(cuDriverGetVersion, (int* version), *version = setting("STAND_IN_VERSION", 12000))
API(cuInit, (u32), trace("started");
    return setting("STAND_IN_GPUS", 2) == 0 ? NO_DEVICE : Status(setting("STAND_IN_START", SUCCESS)))
API(cuDeviceGetCount, (int* count), *count = setting("STAND_IN_GPUS", 2))
API(cuDeviceGet, (int* device, int index), *device = index)
API(cuDeviceGetName, (char* name, int len, int), snprintf(name, len, "Stand-in GPU"))
API(cuDeviceTotalMem_v2, (size_t * total, int), *total = capacity())
// The two that are asked for: the number of multiprocessors, and whether there are memory pools.
API(cuDeviceGetAttribute, (int* value, int which, int), *value = which == 16 ? 2 : setting("STAND_IN_POOLS", 1))
API(cuDevicePrimaryCtxRetain, (Gpu * *context, int device), *context = &gpus[device])
API(cuCtxSetCurrent, (Gpu * context), current = context)
IN_CONTEXT(cuStreamCreate, (Gpu * *stream, u32), *stream = current)
IN_CONTEXT(cuStreamQuery, (Gpu * stream), return checked(stream).queue.empty() ? SUCCESS : NOT_READY)
IN_CONTEXT(cuStreamSynchronize, (Gpu * stream), return checked(stream).run_until(stream->end()))
IN_CONTEXT(cuEventCreate, (Event * *event, u32), *event = (new Event{current, 0}))
IN_CONTEXT(cuEventRecord, (Event * event, Gpu* stream), event->place = checked(stream).end())
IN_CONTEXT(cuEventQuery, (Event * event), return checked(event->gpu).done >= event->place ? SUCCESS : NOT_READY)
IN_CONTEXT(cuEventSynchronize, (Event * event), return checked(event->gpu).run_until(event->place))
IN_CONTEXT(cuEventDestroy_v2, (Event * event), delete event)
API(cuGetErrorName, (Status status, const char** name), *name = "CUDA_ERROR"; return Status(status > LAST_KNOWN))
API(cuGetErrorString, (Status, const char** words), *words = "the stand-in refused a call")

// cuBLAS, on a GPU too old for bfloat16. A session is its GPU.

struct Matrices {
    u64 start;
    int type, pitch;
    i64 stride;
    bool is_transposed;

    u8 bits() const { return type == 0 ? 32 : type == 1 ? 64 : 16; }

    u8* at(int matrix, i64 row, i64 column, Gpu* gpu) const {
        if (is_transposed) std::swap(row, column);
        REQUIRE(row < pitch, "a pitch is too short");
        return on_device(start + (matrix * stride + row + column * pitch) * (bits() / 8), bits() / 8, gpu);
    }

    double read(int matrix, i64 row, i64 column, Gpu* gpu) const {
        u64 stored = 0;
        return memcpy(&stored, at(matrix, row, column, gpu), bits() / 8), decode_float(stored, bits());
    }
};

static void multiply(Matrices c, Matrices a, Matrices b, int count, int m, int n, int k, Gpu* gpu) {
    trace("ran cuBLAS");
    for (i64 nth = 0; nth < i64(count) * m * n; nth++) {
        i64 matrix = nth / m / n, row = nth % m, column = nth / m % n;
        double sum = 0;
        for (int deep = 0; deep < k; deep++) sum += a.read(matrix, row, deep, gpu) * b.read(matrix, deep, column, gpu);
        u64 stored = encode_float(sum, c.bits());
        memcpy(c.at(matrix, row, column, gpu), &stored, c.bits() / 8);
    }
}

IN_CONTEXT(cublasCreate_v2, (Gpu * *session), *session = current)
IN_CONTEXT(cublasSetStream_v2, (Gpu*, Gpu* stream), checked(stream))
IN_CONTEXT(cublasSetMathMode, (Gpu*, int))
IN_CONTEXT(cublasGemmStridedBatchedEx,
    (Gpu * gpu, int transposes_a, int transposes_b, int m, int n, int k, const u8* alpha,
     u64 a, int a_type, int a_pitch, i64 a_stride, u64 b, int b_type, int b_pitch, i64 b_stride, const u8* beta,
     u64 c, int c_type, int c_pitch, i64 c_stride, int count, int sum_type, int),
    if (c_type == 14) return Status(15);
    auto number = [&](const u8* bytes) { return sum_type == 70 ? *(const double*)bytes : *(const float*)bytes; };
    REQUIRE(sum_type == (c_type == 1 ? 70 : 68) && number(alpha) == 1 && number(beta) == 0, "it is no plain product");
    checked(gpu).later([=] {
        multiply({c, c_type, c_pitch, c_stride, false}, {a, a_type, a_pitch, a_stride, transposes_a == 1},
                 {b, b_type, b_pitch, b_stride, transposes_b == 1}, count, m, n, k, gpu);
    }))
