# A coarse route for each net, which fails if the wires do not fit.
source load.tcl
resume clock
if {$has_clock} { set_propagated_clock [get_clocks clk] }
set_global_routing_layer_adjustment [join $signal_layers -] 0.25
set_global_routing_layer_adjustment [lindex $signal_layers 0] 0.55 ;# the pins need most of it
global_route -congestion_iterations 50 -verbose

# The routes are longer than placement guessed. The margin is for what detailed routing changes.
estimate_parasitics -global_routing
repair_design -slew_margin 10 -cap_margin 20
repair_timing -hold -hold_margin 0.15 -max_buffer_percent 50
global_route -start_incremental
detailed_placement
global_route -end_incremental

repair_antennas $diode -iterations 5 -ratio_margin 20
estimate_parasitics -global_routing -spef_file global-route.spef
source results.tcl
write_results global-route
