# The clock tree through the gates that synthesis placed, and the repair of setup and hold.
source load.tcl
resume placement
estimate_parasitics -placement

# The tree would give even a small register three buffers, which draw more than its flip-flops. A
# gate can drive those itself, so all but one are hidden while the tree is built.
set hidden {}
foreach instance [[ord::get_db_block] getInsts] {
  if {[[$instance getMaster] getName] ne $gate_cell} continue
  set net [[$instance findITerm $gate_output] getNet]
  set sinks [lmap pin [$net getITerms] { if {[$pin isOutputSignal]} continue; set pin }]
  set cells [lmap pin $sinks { [[$pin getInst] getMaster] getName }]
  if {[llength $sinks] > $gate_fanout || $gate_cell in $cells} continue
  foreach pin [lrange $sinks 1 end] {
    $pin disconnect
    lappend hidden $pin $net
  }
}
if {$has_clock} {
  clock_tree_synthesis -buf_list $clock_buffers -root_buf [lindex $clock_buffers end] \
    -sink_clustering_enable -dont_use_dummy_load -repair_clock_nets
  foreach {pin net} $hidden { $pin connect $net }
  set_propagated_clock [get_clocks clk]
  detailed_placement
  estimate_parasitics -placement
}
repair_timing -setup
repair_timing -hold -hold_margin 0.05 -max_buffer_percent 50
detailed_placement
check_placement
write_db clock.odb
