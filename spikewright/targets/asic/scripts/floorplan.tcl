# The die, the macros and the power grid.
source load.tcl
foreach file $lef_files { read_lef $kit/$file }
read_verilog synthesis.v
link_design $top
read_def -floorplan_initialize floorplan.def

set block [ord::get_db_block]
foreach {name x y orientation} $macros {
  set instance [$block findInst $name]
  $instance setOrient $orientation
  $instance setLocation [ord::microns_to_dbu $x] [ord::microns_to_dbu $y]
  $instance setPlacementStatus FIRM
}
if {$tap ne ""} { tapcell -tapcell_master $tap -distance $tap_distance }

foreach pin $supply_pins { add_global_connection -net VDD -pin_pattern "^$pin\$" -power }
foreach pin $ground_pins { add_global_connection -net VSS -pin_pattern "^$pin\$" -ground }
global_connect
source power_grid.tcl
pdngen
check_power_grid -net VDD -floorplanning
check_power_grid -net VSS -floorplanning
write_db floorplan.odb
