"""What every core has around its stages: streams, registers, counters, and a UART bridge."""
