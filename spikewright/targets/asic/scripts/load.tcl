# Every step starts here. The variable PDK_DIR names the design kit's folder.
source settings.tcl
set kit $::env(PDK_DIR)
foreach file $liberty_files { read_liberty $kit/$file }

proc constrain {} {
  global resistance capacitance signal_layers layers dont_use
  read_sdc constraints.sdc
  foreach layer $layers {
    set_layer_rc -layer $layer -resistance $resistance -capacitance $capacitance
  }
  set_wire_rc -resistance $resistance -capacitance $capacitance
  set_routing_layers -signal [join $signal_layers -] -clock [join $signal_layers -]
  if {[llength $dont_use]} { set_dont_use $dont_use }
}

proc resume {step} {
  read_db $step.odb
  constrain
}

# Wires that exist are kept. Diodes mend the antennas, and fillers close the rows.
proc route_in_detail {} {
  global diode fillers
  detailed_route -output_drc violations.txt -verbose 1
  for {set pass 0} {$pass < 5 && [check_antennas]} {incr pass} {
    repair_antennas $diode
    detailed_route -output_drc violations.txt -verbose 1
  }
  filler_placement $fillers
  global_connect
  check_placement
}

proc extract_wires {spef_file} {
  global kit rules_file
  define_process_corner -ext_model_index 0 typical
  extract_parasitics -ext_model_file $kit/$rules_file
  write_spef $spef_file
  read_spef $spef_file
}

# Spikewright reads these lines from the log.
proc figure {name value} { puts "figure $name $value" }
