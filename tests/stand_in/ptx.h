// Reads PTX: the part of it that NVRTC makes of tx's kernels. Anything else is refused.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

using u8 = uint8_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i64 = int64_t;

// What a driver would put in its compiler's log, or what a GPU would fault on or get wrong.
struct Fault : std::runtime_error {
    using runtime_error::runtime_error;
};

#define REQUIRE(holds, fault) ((holds) ? void() : throw Fault(fault))

// An address's top bits say which memory it is in, so none can be mistaken for another, or for the host's.
enum Space : u8 { GENERIC, PARAM, LOCAL, SHARED, GLOBAL, TABLE };
constexpr u64 tag(Space space) { return u64(space) << 60; }

// The register's value plus `bits`, which covers registers, constants and addresses.
struct Operand {
    u32 slot;
    u64 bits;
};

// The first slots of a thread's registers.
enum : u32 { ZERO, THREAD_NUMBER, BLOCK_NUMBER, BLOCK_SIZE, FIRST_REGISTER };

// `kind` is b, u, s, f or p.
struct Type {
    char kind;
    u8 bits;
};

#define OPCODES(X)                                                                                                     \
    X(abs) X(add) X(addc) X(and) X(bar) X(bfe) X(bfi) X(bra) X(call) X(clz) X(cvt) X(cvta) X(div) X(ex2) X(fma) X(ld) \
    X(mad) X(madc) X(max) X(min) X(mov) X(mul) X(neg) X(not) X(or) X(prmt) X(rcp) X(ret) X(rsqrt) X(selp) X(setp)     \
    X(shf) X(shfl) X(shl) X(shr) X(sqrt) X(st) X(sub) X(subc) X(xor)

#define MODIFIERS(X)                                                                                              \
    X(approx) X(bfly) X(cc) X(down) X(ftz) X(hi) X(lo) X(nc) X(r) X(rm) X(rmi) X(rn) X(rni) X(rpi) X(rz) X(rzi) \
    X(sat) X(sync) X(to) X(uni) X(v2) X(v4) X(wide) X(wrap)

#define AS_OPCODE(name) OP_##name,
#define AS_MODIFIER(name) MOD_##name,
#define AS_TEXT(name) #name,
enum Opcode : u8 { OPCODES(AS_OPCODE) };
enum Modifier : u8 { MODIFIERS(AS_MODIFIER) };

// The outcomes of a comparison.
enum : u8 { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

struct Instruction {
    Opcode opcode;
    Space space;
    // A conversion has two: the result's, and the source's.
    Type type, from;
    // The outcomes that make `setp` true.
    u8 accepts;
    // How many operands came in braces, and where the first of them is.
    u8 braced, first_braced;
    // It runs if `guard`'s register has the value `runs_if`.
    bool runs_if;
    u32 guard, modifiers, target;
    Operand operands[6];

    bool has(Modifier modifier) const { return modifiers >> modifier & 1; }
};

struct Kernel {
    std::string name;
    u32 start, argument_bytes, most_threads;
};

// No function recurses, so each has registers and local memory of its own, and its parameters are registers.
struct Module {
    std::vector<Instruction> code;
    std::map<std::string, Kernel> kernels;
    std::vector<u8> tables;
    u32 registers = FIRST_REGISTER, local_bytes = 0, shared_bytes = 0;
};

class Reader {
    const char* rest;
    std::string token;
    std::vector<std::map<std::string, Operand>> scopes = {
        {{"%tid.x", {THREAD_NUMBER}}, {"%ctaid.x", {BLOCK_NUMBER}}, {"%ntid.x", {BLOCK_SIZE}}}};
    // Each function's registers for its result, and then for its parameters.
    std::map<std::string, std::vector<u32>> functions;
    std::map<std::string, u32> labels;
    std::vector<std::pair<u32, std::string>> jumps;

    // Returns the current token, and moves to the next.
    std::string take() {
        REQUIRE(*rest || !token.empty(), "the PTX ends too early");
        while (*(rest += strspn(rest, " \t\n")) == '/') rest += strcspn(rest, "\n");
        size_t length = std::max<size_t>(strcspn(rest, " \t\n,;:(){}[]<>+|@!="), *rest != 0);
        std::string taken = std::move(token);
        token.assign(rest, length), rest += length;
        return taken;
    }

    bool skip(const char* word) { return token == word && (take(), true); }
    void expect(const char* word) { REQUIRE(skip(word), "expected " + std::string(word) + " before " + token); }

    u64 number() {
        std::string word = take();
        char* end;
        bool is_float = word.size() > 2 && strchr("fFdD", word[1]);
        u64 value = is_float ? strtoull(&word[2], &end, 16) : strtoull(word.c_str(), &end, 0);
        REQUIRE(!*end || *end == 'U', "unknown name " + word);
        return value;
    }

    static Type type_of(const std::string& word) {
        if (word == "pred") return {'p', 1};
        bool is_type = strchr("busf", word[0]) && isdigit(word[1]);
        return is_type ? Type{word[0], u8(atoi(&word[1]))} : Type{};
    }

    Operand operand() {
        for (auto scope = scopes.rbegin(); scope != scopes.rend(); scope++) {
            if (auto found = scope->find(token); found != scope->end()) return take(), found->second;
        }
        return {ZERO, number()};
    }

    // After `.reg`, or `.param` outside a kernel's signature. Returns the last slot.
    u32 registers() {
        bool is_parameter = take() == ".param";
        REQUIRE(type_of(take().substr(1)).kind, "a struct is passed by value");
        do {
            std::string name = take();
            if (skip("<")) {
                for (u64 nth = number(); nth-- > 0;) scopes.back()[name + std::to_string(nth)] = {module.registers++};
                expect(">");
            } else {
                // The bits mark a parameter, which is loaded and stored as if it were in memory.
                scopes.back()[name] = {module.registers++, is_parameter ? tag(PARAM) : 0};
            }
        } while (!is_parameter && skip(","));
        return module.registers - 1;
    }

    // Places a variable at `end` of its space, and moves that on. Returns its offset.
    u32 variable(Space space, u32& end) {
        u32 alignment = skip(".align") ? number() : 8, bytes = type_of(take().substr(1)).bits / 8;
        u32 start = (end + alignment - 1) / alignment * alignment;
        scopes.back()[take()] = {ZERO, tag(space) + start};
        if (skip("[")) bytes *= number(), expect("]");
        return end = start + bytes, start;
    }

    void table() {
        u32 end = module.tables.size(), at = variable(TABLE, end);
        module.tables.resize(end);
        if (skip("=") && skip("{")) {
            do module.tables.at(at++) = number();
            while (skip(","));
            expect("}");
        } else if (token != ";") {
            u64 value = number();
            memcpy(&module.tables[at], &value, end - at);
        }
        expect(";");
    }

    static Instruction mnemonic(const std::string& text) {
        static const std::vector<std::string> opcodes = {OPCODES(AS_TEXT)}, modifiers = {MODIFIERS(AS_TEXT)},
                                              spaces = {"", "param", "local", "shared", "global"},
                                              comparisons = {"",    "lt",  "eq",  "le",  "gt",  "ne",  "ge", "num",
                                                             "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"};
        Instruction made = {};
        for (size_t start = 0, end; start < text.size(); start = end + 1) {
            std::string word = text.substr(start, (end = std::min(text.find('.', start), text.size())) - start);
            size_t place;
            auto is_among = [&](auto& words) {
                return (place = std::find(words.begin(), words.end(), word) - words.begin()) < words.size();
            };
            if (start == 0 && is_among(opcodes)) made.opcode = Opcode(place);
            else if (start > 0 && is_among(modifiers)) made.modifiers |= 1 << place;
            else if (start > 0 && is_among(spaces)) made.space = Space(place);
            else if (start > 0 && is_among(comparisons)) made.accepts = place;
            else if (start > 0 && type_of(word).kind) (made.type.kind ? made.from : made.type) = type_of(word);
            else throw Fault("unknown instruction " + text);
        }
        REQUIRE(made.opcode == OP_cvt || made.type.kind != 'f' || made.type.bits > 16, "unknown instruction " + text);
        return made;
    }

    void move(u32 to, u32 from) {
        module.code.push_back(mnemonic("mov.b64"));
        module.code.back().operands[0] = {to}, module.code.back().operands[1] = {from};
    }

    void call(Instruction made) {
        expect("(");
        u32 result = operand().slot;
        expect(")"), expect(",");
        std::string name = take();
        REQUIRE(functions.count(name) && !made.guard, "a call of " + name + " is not understood");
        expect(","), expect("(");
        for (size_t nth = 1; !skip(")"); skip(",")) move(functions[name].at(nth++), operand().slot);
        jumps.emplace_back(module.code.size(), name);
        module.code.push_back(made);
        move(result, functions[name][0]);
    }

    void instruction() {
        bool is_guarded = skip("@"), runs_if = is_guarded && !skip("!");
        u32 guard = is_guarded ? operand().slot : ZERO;
        std::string word = take();
        if (skip(":")) return void(labels[word] = module.code.size());
        Instruction made = mnemonic(word);
        made.guard = guard, made.runs_if = runs_if;
        if (made.opcode == OP_call) return call(made), expect(";");
        if (made.opcode == OP_bra) jumps.emplace_back(module.code.size(), take());
        u8 count = 0;
        for (bool in_braces = false; !skip(";"); skip(",") || skip("|")) {
            REQUIRE(count < 6, word + " has too many operands");
            if (skip("{")) in_braces = true, made.first_braced = count;
            bool is_address = skip("[");
            Operand& next = made.operands[count++] = operand();
            if (is_address && skip("+")) next.bits += number();
            if (is_address) expect("]");
            if (made.space == PARAM && next.slot != ZERO && next.bits == tag(PARAM))
                made.opcode = OP_mov, next.bits = 0;
            made.braced += in_braces, in_braces &= !skip("}");
        }
        REQUIRE(made.opcode != OP_setp || count == 3, "unknown form of " + word);
        module.code.push_back(made);
    }

    void block() {
        scopes.emplace_back();
        for (expect("{"); !skip("}");) {
            if (token == "{") block();
            else if (token == ".reg" || token == ".param") registers(), expect(";");
            else if (skip(".shared")) variable(SHARED, module.shared_bytes), expect(";");
            else if (skip(".local")) variable(LOCAL, module.local_bytes), expect(";");
            else if (skip(".pragma")) take(), expect(";");
            else instruction();
        }
        scopes.pop_back();
    }

    void function() {
        std::vector<u32> slots;
        scopes.emplace_back();
        expect("("), slots.push_back(registers()), expect(")");
        std::string name = take();
        for (expect("("); !skip(")"); skip(",")) slots.push_back(registers());
        // Calls made since its declaration use the registers of that, so the definition takes them too.
        std::vector<u32>& declared = functions.try_emplace(name, slots).first->second;
        for (auto& [_, parameter] : scopes.back()) parameter.slot = declared.at(parameter.slot - slots[0]);
        if (!skip(";")) labels[name] = module.code.size(), block();
        scopes.pop_back();
    }

    void kernel() {
        Kernel made = {take(), u32(module.code.size()), 0, 0};
        expect("("), expect(".param"), variable(PARAM, made.argument_bytes), expect(")");
        expect(".maxntid"), made.most_threads = number();
        while (token != "{") take();
        block();
        module.kernels[made.name] = made;
    }

public:
    Module module;

    explicit Reader(const char* ptx) : rest(ptx) {
        for (take(); !token.empty();) {
            if (skip(".version") || skip(".target") || skip(".address_size")) take();
            else if (skip(".global")) table();
            else if (skip(".func")) function();
            else expect(".visible"), expect(".entry"), kernel();
        }
        for (auto& [at, name] : jumps) {
            REQUIRE(labels.count(name), "unknown name " + name);
            module.code[at].target = labels[name];
        }
    }
};
