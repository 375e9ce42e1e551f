// Drives a core's AXI ports from the commands of hw/shell/commands.py on standard input.
// In place of 'S', 'Q' streams `count` packets, each after its length, and takes their results as
// they come. 'D' takes the words of a dump. 'O' sets an option and replies with the cycles so far.
// 'I' waits up to `count` cycles for the interrupt, and replies with its level.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <unistd.h>
#include "Vtop.h"

static Vtop *top;
static FILE *replies;
static uint64_t cycles, options[2] = {1 << 24, 0};  // cycles to wait / 256, and percent of stalls

static void pulse(CData &pin) { pin = 1; top->eval(); pin = 0; top->eval(); }
static void tick() { pulse(top->clk); cycles++; if (Verilated::gotFinish()) exit(5); }
static void apply() { pulse(top->apply); }  // the core sees its other inputs change only here
static bool idles() { return options[1] && (uint64_t)rand() % 100 < options[1]; }
static void stall() { while (idles()) apply(), tick(); }
static void until(const CData &flag) {
  for (uint64_t waited = 0; !flag; tick())
    if (++waited >> 8 > options[0]) exit(3);
}
static void offer(CData &valid, const CData &ready) { valid = 1; apply(); until(ready); tick(); valid = 0; }
static void take(const CData &valid, CData &ready) { ready = 1; apply(); tick(); ready = 0; if (valid) exit(4); }
static void await(const CData &valid) { apply(); until(valid); stall(); if (!valid) exit(4); }
static uint32_t in(int bytes) {
  uint32_t value = 0;
  for (int n = 0, c; n < bytes; value |= (uint32_t)c << 8 * n++)
    if ((c = getchar_unlocked()) == EOF) exit(0);
  return value;
}
static void out(uint64_t value, int bytes) { for (; bytes--; value >>= 8) putc_unlocked(value & 255, replies); }
static void queue(uint64_t packets, uint64_t due) {
  bool changed = true;
  for (uint64_t left = 0, waited = 0; due;) {
    if (!left && packets) left = in(4), packets--;
    if (!top->s_axis_tvalid && left && !idles()) {
      int bytes = std::min<uint64_t>(left, sizeof top->s_axis_tdata);
      top->s_axis_tdata = in(bytes), top->s_axis_tlast = !(left -= bytes), top->s_axis_tvalid = changed = true;
#ifdef WIDE_INPUT
      top->s_axis_tkeep = (1 << bytes) - 1;
#endif
    }
    if (top->m_axis_tready == idles()) top->m_axis_tready ^= 1, changed = true;  // ready unless idle
    if (changed) apply();
    if (top->m_axis_tvalid && top->m_axis_tready) out(top->m_axis_tdata, 4), due--, waited = 0;
    changed = top->s_axis_tvalid && top->s_axis_tready;
    tick();
    if (changed) top->s_axis_tvalid = waited = 0;
    if (++waited >> 8 > options[0]) exit(3);
  }
  top->m_axis_tready = 0;
}

int main() {
  replies = fdopen(dup(1), "w");
  dup2(2, 1);  // what the Verilog prints must not mix with the replies
  Verilated::randSeed(1);
  Verilated::randReset(2);  // memories and registers start as garbage
  top = new Vtop;
  top->clk = top->apply = top->s_axis_tvalid = top->m_axis_tready = top->s_axil_arvalid = top->s_axil_rready = 0;
  top->s_axil_awvalid = top->s_axil_wvalid = top->s_axil_bready = 0;
#ifdef MUTATION
  top->mutation = atoi(getenv("MUTATION"));
#endif
  top->rst = 1; top->eval(); apply(); tick(); top->rst = 0;
  for (;; fflush(replies)) {
    uint32_t letter = in(1), index = in(1), count = in(3), failed = 0;
    if (letter == 'O') { options[index] = count; out(cycles, 8); continue; }
    if (letter == 'I') { for (apply(); count-- && !top->irq;) tick(); out(top->irq, 1); continue; }
    if (letter == 'Q') { queue(count, count); continue; }
    if (letter == 'D') { queue(0, in(4)); continue; }
    for (; count--; stall())
      if (letter == 'W') {
        top->s_axil_awaddr = 4 * index, top->s_axil_wdata = in(4), top->s_axil_wstrb = 15;
        top->s_axil_wvalid = 1; offer(top->s_axil_awvalid, top->s_axil_awready); top->s_axil_wvalid = 0;
        await(top->s_axil_bvalid); failed |= top->s_axil_bresp; take(top->s_axil_bvalid, top->s_axil_bready);
      } else {
        top->s_axil_araddr = 4 * index; offer(top->s_axil_arvalid, top->s_axil_arready);
        await(top->s_axil_rvalid); failed |= top->s_axil_rresp; out(top->s_axil_rdata, 4);
        take(top->s_axil_rvalid, top->s_axil_rready);
      }
    out(failed != 0, 1);
  }
}
