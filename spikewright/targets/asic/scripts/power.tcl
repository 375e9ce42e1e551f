# OpenROAD's own power, from the activity of a simulation. cells.lib stands for the cells' library.
source settings.tcl
read_liberty cells.lib
foreach file [lrange $liberty_files 1 end] { read_liberty $::env(PDK_DIR)/$file }
read_db $::env(STEP).odb
read_sdc constraints.sdc
set_propagated_clock [get_clocks clk]
read_spef $::env(STEP).spef
read_saif -scope $top activity.saif
report_power -digits 6
