# Every wire and via. Diodes mend the antennas that are left, and fillers close the rows.
source load.tcl
resume global-route
detailed_route -output_drc violations.txt -verbose 1
for {set pass 0} {$pass < 5 && [check_antennas]} {incr pass} {
  repair_antennas $diode
  detailed_route -output_drc violations.txt -verbose 1
}
filler_placement $fillers
global_connect
check_placement
write_db route.odb
