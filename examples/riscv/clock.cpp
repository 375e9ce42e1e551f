// Clocks the system from power-up, at which every register and memory holds garbage.
#include <cstdio>
#include "Vtop.h"

int main(int count, char **arguments) {
  Verilated::commandArgs(count, arguments);
  Verilated::randSeed(1);
  Verilated::randReset(2);
  Vtop *top = new Vtop;
  unsigned long long cycles = 0;
  for (top->clk = 0; !Verilated::gotFinish(); cycles += top->clk ^= 1) top->eval();
  fprintf(stderr, "%llu cycles\n", cycles);
}
