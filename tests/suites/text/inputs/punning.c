// Reads memory as other types than it was written with, so that what it prints depends on byte
// order and on the width of pointers.

int printf(const char *, ...);
#define copy __builtin_memcpy

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef u16 lanes __attribute__((vector_size(8)));

static void show(const char *what, u64 value) { printf("%s %llx\n", what, value); }

union word { u64 whole; double real; float floats[2]; u32 halves[2]; u16 quarters[4]; u8 bytes[8]; };

static const union word constant = {0x0102030405060708};
static const struct { u8 tag; u16 count; float scale; } record = {0xab, 0x1234, 1.5f};
static const char text[] = "byte order";

static void constants(void) {
    u32 word;
    u64 all;
    show("half", constant.halves[0]);
    show("quarter", constant.quarters[1]);
    show("byte", constant.bytes[6]);
    copy(&word, text + 1, sizeof word);
    show("text", word);
    show("count", ((const u8 *)&record)[2]);
    copy(&word, &record.scale, sizeof word);
    show("scale", word);
    copy(&all, &(lanes){1, 2, 3, 4}, sizeof all);
    show("lanes", all);
    all = 0x1122334455667788;
    show("cast", ((lanes)all)[1]);
}

__attribute__((noinline)) static void slots(u64 given) {
    union word cut = {given}, joined, real;
    show("cut", cut.quarters[1] + cut.bytes[0] * 0x10000ULL);
    joined.halves[0] = given;
    joined.quarters[2] = 0x5566;
    joined.bytes[6] = 0x77;
    joined.bytes[7] = given >> 8;
    show("joined", joined.whole);
    copy(&real.real, &given, sizeof given);
    real.real = -real.real;
    real.quarters[2] = 0xbeef;
    show("real", real.halves[1]);
    show("real", real.halves[0]);
    struct { u32 low : 3, middle : 17, high : 12; } fields = {5, given, 9};
    show("fields", *(u8 *)&fields);
}

__attribute__((noinline)) void forwarded(union word *place, u64 given) {
    place->whole = given;
    u64 half = place->halves[0];
    place->real = 1.25;
    u64 byte = place->bytes[0];
    show("forwarded", half << 8 | byte);
}

static int table[8] = {1, 2, 3, 4, 5, 6, 7, 8};

__attribute__((noinline)) void addresses(int *cells, long long count) {
    union { int *pointer; __UINTPTR_TYPE__ number; } held = {cells};
    held.number += 2 * sizeof(int);
    u64 sum = *held.pointer;
    for (long long i = count - 1; i >= 0; i -= 2) sum = sum << 4 | cells[i];
    show("addresses", sum + sizeof(struct { char tag; void *pointer; long long wide; }));
}

int main(void) {
    static volatile u64 unknown = 0x8877665544332211;
    union word word;
    constants();
    slots(unknown);
    forwarded(&word, unknown);
    addresses(table, unknown >> 60);
    return 0;
}
