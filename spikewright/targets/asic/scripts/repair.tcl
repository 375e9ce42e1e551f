# Real wires differ from the estimated ones. Each path that now misses hold gets a buffer.
source load.tcl
resume route
if {$has_clock} { set_propagated_clock [get_clocks clk] }
set block [ord::get_db_block]
read_spef route.spef
if {[sta::worst_slack -min] < 0} {
  remove_fillers
  foreach instance [$block getInsts] {
    dict set routed [$instance getName] [$instance getPlacementStatus]
    $instance setPlacementStatus FIRM ;# to move a cell would break its wires
  }
  global_route -start_incremental
  repair_timing -hold -hold_margin 0.03
  foreach instance [$block getInsts] {
    if {[dict exists $routed [$instance getName]]} continue
    foreach pin [$instance getITerms] {
      set net [$pin getNet]
      if {$net ne "NULL" && [$net getWire] ne "NULL"} { odb::dbWire_destroy [$net getWire] }
    }
  }
  detailed_placement
  global_route -end_incremental
  dict for {name status} $routed { [$block findInst $name] setPlacementStatus $status }
  route_in_detail
}
write_db repair.odb
