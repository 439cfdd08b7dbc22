package nlwire

// Scrub erases the memory keys and addresses from the reply to a command, in place. With
// them, whoever reads a metric or a recording could reach into a job's memory over the fabric.
func Scrub(command uint8, reply []byte) {
	if command != CmdMRGet && command != CmdPDGet && command != CmdCQGet {
		return
	}
	for table := Walk(reply); table.Next(); {
		if table.Type != MRTable && table.Type != PDTable && table.Type != CQTable {
			continue
		}
		for entry := Walk(table.Data()); entry.Next(); {
			scrubEntry(table.Type, entry.Data())
		}
	}
}

func scrubEntry(table uint16, entry []byte) {
	for a := Walk(entry); a.Next(); {
		switch a.Type {
		case RKey, LKey, IOVA, LocalDMALKey, UnsafeRKey:
			a.Erase()
		case Driver:
			scrubDriver(table, a.Data())
		}
	}
}

func scrubDriver(table uint16, list []byte) {
	named, secret := false, false
	for a := Walk(list); a.Next(); {
		switch {
		case !named && a.Type == DriverString:
			named, secret = true, isKeyName(table, string(a.Text()))
		case a.Type == DriverString || a.Type >= DriverS32 && a.Type <= DriverU64:
			named = false
		}
		if secret {
			a.Erase()
		}
	}
}

// isKeyName knows where cxgb4 shows an STag to any user: in two halves in a region, and in the
// first word of a completion's id.
func isKeyName(table uint16, name string) bool {
	switch name {
	case "key", "lkey", "rkey", "mkey", "stag", "wrid_hi":
		return true
	}
	return name == "idx" && table == MRTable
}
