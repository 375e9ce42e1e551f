# The cells and the ports, with buffers where a net is too long or too loaded.
source load.tcl
resume floorplan
global_placement -density $density -skip_io
place_pins -hor_layers [lindex $pin_layers 0] -ver_layers [lindex $pin_layers 1] \
  -min_distance 4 -min_distance_in_tracks
global_placement -density $density

# The wire to the root clock gate toggles even while the core sleeps, so the gate goes by its port.
set block [ord::get_db_block]
if {[set gate [$block findInst root.gate]] ne "NULL"} {
  lassign [[$block findBTerm clk] getFirstPinLocation] found x y
  $gate setLocation $x $y
  detailed_placement
}
estimate_parasitics -placement
repair_design -slew_margin 20 -cap_margin 30
detailed_placement
write_db placement.odb
