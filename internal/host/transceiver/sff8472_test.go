package transceiver_test

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/transceiver"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

func sfp28() module {
	return module{
		Manufacturer: "ACME OPTICS", Part: "AS-25G-SR", Serial: "S2500099",
		Temperature: some(36.25), TemperatureWarning: some(75), TemperatureAlarm: some(80),
		RxLimits: limits{Low: some(-16), High: some(3)}, TxLimits: limits{Low: some(-9), High: some(3)},
		Lanes: []lane{{Number: 1, Rx: lit(-3), Tx: lit(-1)}},
	}
}

func TestSFF8472(t *testing.T) {
	checkVariants(t, fakehost.SFP28, sfp28, map[string]variant{
		"an optic":                 func(fakehost.EEPROM, *module) {},
		"a maker's byte like QSFP": func(m fakehost.EEPROM, _ *module) { m[128] = 0x11 },
		"a maker's byte like OSFP": func(m fakehost.EEPROM, _ *module) { m[128] = 0x19 },
		"passive copper":           func(m fakehost.EEPROM, want *module) { m[8] = 0x04; onlyNames(want) },
		"no diagnostics":           func(m fakehost.EEPROM, want *module) { m[92] = 0; onlyNames(want) },
		"an address to change":     func(m fakehost.EEPROM, want *module) { m[92] |= 0x04; onlyNames(want) },
		"not ready":                func(m fakehost.EEPROM, want *module) { m.At(2, 110)[0] = 0x01; onlyNames(want) },
		"the laser off":            func(m fakehost.EEPROM, want *module) { m.At(2, 110)[0] = 0x80; want.Lanes[0].Tx = dark },
		"an unplugged fibre":       func(m fakehost.EEPROM, want *module) { m.SetWords(2, 104, 0); want.Lanes[0].Rx = dark },
		"a copper module": func(m fakehost.EEPROM, want *module) {
			clear(m.At(2, 24)[:16])
			m.SetWords(2, 102, 0, 0)
			noLanes(want)
		},
	})
}

func TestExternalCalibration(t *testing.T) {
	setPolynomial := func(m fakehost.EEPROM, fromFourthPower ...float32) {
		for i, c := range fromFourthPower {
			binary.BigEndian.PutUint32(m.At(2, 56+4*i), math.Float32bits(c))
		}
	}
	checkVariants(t, fakehost.ExternalSFP28, sfp28, map[string]variant{
		"slopes and offsets": func(fakehost.EEPROM, *module) {},
		"every power of the count": func(m fakehost.EEPROM, want *module) {
			setPolynomial(m, 1e-9, 2e-6, 3e-3, 3, 1000) // at 1000 they add 1000, 2000, 3000, 3000 and 1000
			m.SetWords(2, 104, 1000)
			m.SetWords(2, 32, 1000, 0, 900, 100)
			want.Lanes[0].Rx, want.RxLimits = lit(0), limits{Low: some(-10), High: some(0)}
		},
		"below zero after the offset": func(m fakehost.EEPROM, want *module) { m.SetWords(2, 102, 20); want.Lanes[0].Tx = dark },
		"a constant that is no number": func(m fakehost.EEPROM, want *module) {
			setPolynomial(m, float32(math.NaN()))
			want.Lanes[0].Rx, want.RxLimits = transceiver.Light{}, limits{}
		},
	})
}

// The dumps are from the netdev mailing list: "bnxt_en: Invalid data read from SFP EEPROM" of 25 April
// 2025, and "amd-xgbe: fix active cable" of 12 November 2022. Each has the first 96 bytes at A0h.
func TestRealSFPs(t *testing.T) {
	for _, tc := range []struct {
		a0, a2 string
		want   module
	}{
		{
			`03040710000000000000000667000000 0803001e496e74656c20436f72702020 2020202000001b2146544c5838353734
			4433424e4c2d49544120202003520089 001a00004134314153594b2020202020 20202020323030373036202068f005e4`,
			`5d00f3005800f800908871488ca07530 196407d0186a09c4271009d01f070c5a 271000641f07009e0000000000000000
			00000000000000000000000000000000 000000003f8000000000000001000000 010000000100000001000000000000a3
			235685e010f816940015000000003200`,
			module{
				Manufacturer: "Intel Corp", Part: "FTLX8574D3BNL-IT", Serial: "A41ASYK",
				Temperature: some(35.34), TemperatureWarning: some(88), TemperatureAlarm: some(93),
				RxLimits: limits{Low: some(-20), High: some(0)}, TxLimits: limits{Low: some(-6), High: some(0)},
				Lanes: []lane{{Number: 1, Rx: lit(-26.78), Tx: lit(-2.38)}},
			},
		},
		{
			`03042100000000000800000667000000 000005004d696b726f54696b20202020 2020202000000000532b414f30303035
			2020202020202020312e30200c00005a 00120000535453543035304231393030 30303120323130353135202000000525`,
			"", module{Manufacturer: "MikroTik", Part: "S+AO0005", Serial: "STST050B1900001"},
		},
	} {
		m := make(fakehost.EEPROM, 512)
		for offset, dump := range map[int]string{0: tc.a0, 256: tc.a2} {
			_, err := hex.Decode(m[offset:], []byte(strings.Join(strings.Fields(dump), "")))
			require.NoError(t, err)
		}
		got, err := new(transceiver.Reader).Read(memory(t, m))
		require.NoError(t, err)
		assert.Equal(t, tc.want, got)
	}
}
