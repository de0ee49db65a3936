// Runs a kernel's PTX on the CPU, a block at a time, and each thread as far as it can go alone.
//
// Every access is checked for its bounds and alignment, and those to shared memory for races.
#pragma once

#include <functional>

#include "arithmetic.h"

class Machine {
    static constexpr u32 WARP = 32, FINISHED = ~0u;

    struct Thread {
        u64* registers;
        u8* local;
        u32 next;
        bool carry;
        std::vector<u32> callers;
    };

    // Who has used a byte of shared memory since the last barrier.
    struct Use {
        u64 phase;
        u32 user;
        bool is_written, has_many_users;
    };

    const Module& module;
    const Kernel& kernel;
    std::vector<u8> argument, shared, locals;
    std::vector<u64> registers;
    std::vector<Use> uses;
    std::vector<Thread> threads;
    // The host's pointer to some of the GPU's memory.
    std::function<u8*(u64 address, size_t len)> global;
    u64 phase = 0;

    void use_shared(u32 user, u64 at, u32 len, bool writes) {
        for (Use* use = &uses[at]; len-- > 0; use++) {
            if (use->phase != phase) *use = {phase, user, false, false};
            use->has_many_users |= use->user != user, use->is_written |= writes;
            REQUIRE(!(use->is_written && use->has_many_users), "two threads race for shared memory");
        }
    }

    u8* reach(Thread& thread, const Instruction& op, u64 address, u32 len) {
        Space space = Space(address >> 60);
        u64 at = address - tag(space);
        bool writes = op.opcode == OP_st;
        auto within = [&](const u8* start, size_t size) {
            REQUIRE(at + len <= size, "an access is out of bounds");
            return const_cast<u8*>(start) + at;
        };
        REQUIRE(address % len == 0, "an access is misaligned");
        REQUIRE(op.space == GENERIC || op.space == (space == TABLE ? GLOBAL : space),
                "an address is in the wrong memory");
        if (space == GLOBAL) return global(address, len);
        if (space == LOCAL) return within(thread.local, module.local_bytes);
        if (space == PARAM && !writes) return within(argument.data(), argument.size());
        if (space == TABLE && !writes) return within(module.tables.data(), module.tables.size());
        REQUIRE(space == SHARED, "an address is in the wrong memory");
        u8* bytes = within(shared.data(), shared.size());
        return use_shared(&thread - threads.data(), at, len, writes), bytes;
    }

    // Runs a thread to its end, or just past a barrier or a shuffle.
    void advance(Thread& thread) {
        u64* slots = thread.registers;
        while (true) {
            const Instruction& op = module.code[thread.next++];
            auto get = [&](int k) { return slots[op.operands[k].slot] + op.operands[k].bits; };
            auto set = [&](int k, u64 bits) { slots[op.operands[k].slot] = bits; };
            instructions += op.opcode != OP_mov && op.opcode != OP_cvta && op.space != PARAM;
            if ((slots[op.guard] & 1) != op.runs_if) continue;
            u32 width = op.type.bits / 8, count = std::max<u32>(op.braced, 1);
            switch (op.opcode) {
                case OP_bar:
                case OP_shfl: return;
                case OP_call: thread.callers.push_back(thread.next); [[fallthrough]];
                case OP_bra: thread.next = op.target; break;
                case OP_ret:
                    if (thread.callers.empty()) return void(thread.next = FINISHED);
                    thread.next = thread.callers.back(), thread.callers.pop_back();
                    break;
                case OP_ld: {
                    const u8* from = reach(thread, op, get(count), count * width);
                    for (u32 k = 0; k < count; k++) {
                        u64 bits = 0;
                        memcpy(&bits, from + k * width, width), set(k, extend(bits, op.type));
                    }
                    break;
                }
                case OP_st: {
                    u8* to = reach(thread, op, get(0), count * width);
                    for (u32 k = 0; k < count; k++) {
                        u64 bits = get(k + 1);
                        memcpy(to + k * width, &bits, width);
                    }
                    break;
                }
                case OP_cvta:
                case OP_mov: {
                    Type piece = {op.braced ? 'b' : op.type.kind, u8(op.type.bits / count)};
                    u32 outputs = op.first_braced ? 1 : count, inputs = op.first_braced ? count : 1;
                    u64 bits = inputs == 1 ? get(outputs) : 0;
                    for (u32 k = 0; inputs > 1 && k < inputs; k++) bits |= extend(get(k + 1), piece) << k * piece.bits;
                    for (u32 k = 0; k < outputs; k++) set(k, inputs > 1 ? bits : extend(bits >> k * piece.bits, piece));
                    break;
                }
                case OP_selp: set(0, get(get(3) & 1 ? 1 : 2)); break;
                case OP_cvt: set(0, convert(op, get(1))); break;
                default:
                    if (op.type.kind != 'f')
                        set(0, integer_instruction(op, get(1), get(2), get(3), get(4), thread.carry));
                    else if (width == 4) set(0, float_instruction<float>(op, get(1), get(2), get(3)));
                    else set(0, float_instruction<double>(op, get(1), get(2), get(3)));
            }
        }
    }

    // The operands are the result, whether there was a source, the value, the distance, the limit and the lanes.
    void shuffle(Thread* warp, const Instruction& op) {
        auto get = [&](u32 lane, int k) {
            return u32(warp[lane].registers[op.operands[k].slot] + op.operands[k].bits);
        };
        u32 values[WARP];
        for (u32 lane = 0; lane < WARP; lane++) values[lane] = get(lane, 2);
        for (u32 lane = 0; lane < WARP; lane++) {
            REQUIRE(get(lane, 4) == WARP - 1 && get(lane, 5) == ~0u, "a shuffle is not of the whole warp");
            u32 source = op.has(MOD_bfly) ? lane ^ get(lane, 3) : lane + get(lane, 3);
            warp[lane].registers[op.operands[0].slot] = values[source < WARP ? source : lane];
            warp[lane].registers[op.operands[1].slot] = source < WARP;
        }
    }

    // Runs a warp to its end, or past a barrier, and says where it stands.
    u32 advance_warp(Thread* warp) {
        while (true) {
            for (u32 lane = 0; lane < WARP; lane++) advance(warp[lane]);
            for (u32 lane = 0; lane < WARP; lane++) {
                REQUIRE(warp[lane].next == warp->next, "some threads of a warp skip a barrier or a shuffle");
            }
            if (warp->next == FINISHED || module.code[warp->next - 1].opcode == OP_bar) return warp->next;
            shuffle(warp, module.code[warp->next - 1]);
        }
    }

    void run_block(u32 block) {
        std::fill(shared.begin(), shared.end(), 0xa5);
        for (Thread& thread : threads) thread.next = kernel.start, thread.registers[BLOCK_NUMBER] = block;
        for (u32 place = 0; place != FINISHED;) {
            phase++, place = advance_warp(threads.data());
            for (u32 first = WARP; first < threads.size(); first += WARP) {
                REQUIRE(advance_warp(&threads[first]) == place, "some warps of a block skip a barrier");
            }
        }
    }

public:
    // Those executed by all threads, without the moves and parameter loads that machine code does not need.
    u64 instructions = 0;

    Machine(const Module& module, const Kernel& kernel, u32 size, std::vector<u8> argument, decltype(global) global)
        : module(module), kernel(kernel), argument(argument), shared(module.shared_bytes),
          locals(size * module.local_bytes), registers(size * module.registers), uses(shared.size()), global(global) {
        for (u32 nth = 0; nth < size; nth++) {
            threads.push_back({&registers[nth * module.registers], locals.data() + nth * module.local_bytes});
            threads[nth].registers[THREAD_NUMBER] = nth, threads[nth].registers[BLOCK_SIZE] = size;
        }
    }

    // Backwards, so that nothing can rely on the order that a CPU would take.
    void run(u32 blocks) {
        while (blocks-- > 0) run_block(blocks);
    }
};
