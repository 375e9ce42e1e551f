# The wires' resistance and capacitance, and the checks of the finished layout.
source load.tcl
resume route
if {$has_clock} { set_propagated_clock [get_clocks clk] }
define_process_corner -ext_model_index 0 typical
extract_parasitics -ext_model_file $kit/$rules_file
write_spef extraction.spef
read_spef extraction.spef
figure antenna_violations [check_antennas]
check_power_grid -net VDD
check_power_grid -net VSS
source results.tcl
write_results extraction
