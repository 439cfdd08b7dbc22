package ethtool

import "fmt"

// reasons are by enum ethtool_link_ext_state. Each has its own words first, and then those of its
// substates, which begin at 1.
var reasons = [][]string{
	{
		"autoneg", "no partner detected", "ack not received", "next page exchange failed",
		"no partner detected during force mode", "FEC mismatch during override", "no highest common denominator",
	},
	{
		"link training failure", "KR frame lock not acquired", "KR link inhibit timeout",
		"KR link partner did not set receiver ready", "remote side is not ready yet",
	},
	{
		"logical mismatch", "PCS did not acquire block lock", "PCS did not acquire AM lock",
		"PCS did not get align status", "FC FEC is not locked", "RS FEC is not locked",
	},
	{
		"bad signal integrity", "large number of physical errors", "unsupported rate",
		"serdes reference clock lost", "serdes ALOS",
	},
	{noCable},
	{"cable issue", "unsupported cable", "cable test failure"},
	{"EEPROM issue"},
	{"calibration failure"},
	{"power budget exceeded"},
	{"overheat"},
	{"module", "CMIS module is not ready"},
}

const noCable = "no cable"

// downReason gives the numbers of what a later kernel has added.
func downReason(state, substate uint8) string {
	words := []string{fmt.Sprint("state ", state)}
	if int(state) < len(reasons) {
		words = reasons[state]
	}
	switch {
	case substate == 0:
		return words[0]
	case int(substate) < len(words):
		return words[0] + ", " + words[substate]
	}
	return fmt.Sprint(words[0], ", substate ", substate)
}
