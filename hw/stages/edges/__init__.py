"""The hardware of the front end `edges`."""
