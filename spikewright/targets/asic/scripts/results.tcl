# The netlist, the layout and the timing, once the wires are known or estimated.
proc write_results {step} {
  global fillers
  figure setup_slack_ns [sta::worst_slack -max]
  figure hold_slack_ns [sta::worst_slack -min]
  figure slew_violations [sta::max_slew_violation_count]
  figure capacitance_violations [sta::max_capacitance_violation_count]
  report_checks -path_delay min_max -format full_clock_expanded
  report_cell_usage
  write_verilog -remove_cells $fillers $step.v
  write_def $step.def
  write_db $step.odb
}
