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

# Spikewright reads these lines from the log.
proc figure {name value} { puts "figure $name $value" }
