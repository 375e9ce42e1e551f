// Joins standard input and output to two UART pins, with BIT cycles a bit. With BOARD, the top
// is a board's, which has an oscillator and resets itself. Otherwise it is a bare bridge.
#include <poll.h>
#include <unistd.h>
#include "Vtop.h"

#ifdef BOARD
#define CLOCK oscillator
#else
#define CLOCK clk
#endif

const int FRAME = 10 * BIT;
const int START = 300;  // cycles, by which a board has left its reset

int main() {
  Vtop top;
  unsigned char byte = 0;
  unsigned char heard = 0;
  int frame = 0;
  int sending = 0;  // cycles left of the frame on rx
  int hearing = 0;  // cycles left until the middle of the stop bit on tx
  for (long cycle = 0;; cycle++) {
#ifndef BOARD
    top.rst = cycle < 2;
#endif
    pollfd input = {0, POLLIN, 0};
    bool may_send = !sending && cycle > START && cycle % 16 == 0;
    if (may_send && poll(&input, 1, 0) && read(0, &byte, 1) == 1) {
      frame = 0x200 | byte << 1;
      sending = FRAME;
    }
    top.rx = sending ? frame >> (FRAME - sending--) / BIT & 1 : 1;
    top.CLOCK = 1;
    top.eval();
    top.CLOCK = 0;
    top.eval();
    if (!hearing && !top.tx && cycle > START) hearing = FRAME - BIT / 2 + 1;
    if (hearing && --hearing % BIT == 0) {
      if (hearing) heard = heard >> 1 | top.tx << 7;
      else if (!top.tx || write(1, &heard, 1) != 1) return 1;
    }
  }
}
