# Every wire and via.
source load.tcl
resume global-route
route_in_detail
write_db route.odb
extract_wires route.spef ;# last, since the router cannot take the wires as this leaves them
