# The wires' resistance and capacitance, and the checks of the finished layout.
source load.tcl
resume repair
if {$has_clock} { set_propagated_clock [get_clocks clk] }
extract_wires extraction.spef
figure antenna_violations [check_antennas]
check_power_grid -net VDD
check_power_grid -net VSS
source results.tcl
write_results extraction
