package vendors

// RoCEHeaders returns the bytes that a driver takes off its netdev's MTU before it picks the RoCE MTU.
func RoCEHeaders(driver string) int {
	switch driver {
	case "irdma", "mana": // ib_mtu_int_to_enum
		return 0
	case "rxe": // RXE_MAX_HDR_LENGTH
		return 80
	}
	return 96 // iboe_get_mtu
}

// ShowsTrust reports whether a driver's netdev has DSCP entries exactly while it trusts DSCP. Another
// can have been set to that in its firmware, without the kernel's knowing.
func ShowsTrust(driver string) bool { return driver == "mlx5" || driver == "irdma" }
