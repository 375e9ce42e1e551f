// Joins standard input and output to the UART pins of a bridge, at 8 cycles a bit.
#include <poll.h>
#include <unistd.h>
#include "Vtop.h"

int main() {
  Vtop top;
  unsigned char byte = 0, heard = 0;
  int sending = 0, frame = 0, hearing = 0;
  for (long cycle = 0;; cycle++) {
    top.rst = cycle < 2;
    pollfd input = {0, POLLIN, 0};
    if (!sending && cycle > 9 && cycle % 16 == 0 && poll(&input, 1, 0) && read(0, &byte, 1) == 1)
      frame = 0x200 | byte << 1, sending = 80;
    top.rx = sending ? frame >> (80 - sending--) / 8 & 1 : 1;
    top.clk = 1, top.eval(), top.clk = 0, top.eval();
    if (!hearing && !top.tx && cycle > 9) hearing = 77;
    if (hearing && --hearing % 8 == 0) {
      if (hearing) heard = heard >> 1 | top.tx << 7;
      else if (!top.tx || write(1, &heard, 1) != 1) return 1;
    }
  }
}
