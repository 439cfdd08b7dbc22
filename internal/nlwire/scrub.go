package nlwire

// Scrub erases the memory keys and addresses from the reply to a command, in place. With
// them, whoever reads a metric or a recording could reach into a job's memory over the fabric.
func Scrub(command uint8, reply []byte) {
	if command != CmdMRGet && command != CmdPDGet {
		return
	}
	for table := Walk(reply); table.Next(); {
		if table.Type != MRTable && table.Type != PDTable {
			continue
		}
		for entry := Walk(table.Data()); entry.Next(); {
			scrubEntry(entry.Data())
		}
	}
}

func scrubEntry(entry []byte) {
	for a := Walk(entry); a.Next(); {
		switch a.Type {
		case RKey, LKey, IOVA, LocalDMALKey, UnsafeRKey:
			a.Erase()
		case Driver:
			scrubDriver(a.Data())
		}
	}
}

// scrubDriver erases the two halves of cxgb4's STag, which the kernel shows to any user
// (c4iw_fill_res_mr_entry), and whatever else a driver calls a key.
func scrubDriver(list []byte) {
	named, secret := false, false
	for a := Walk(list); a.Next(); {
		switch {
		case !named && a.Type == DriverString:
			named, secret = true, isKeyName(string(a.Text()))
		case a.Type == DriverString || a.Type >= DriverS32 && a.Type <= DriverU64:
			named = false
		}
		if secret {
			a.Erase()
		}
	}
}

func isKeyName(name string) bool {
	switch name {
	case "idx", "key", "lkey", "rkey", "mkey", "stag":
		return true
	}
	return false
}
