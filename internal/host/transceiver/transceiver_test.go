package transceiver_test

import (
	"bytes"
	"math"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/host/transceiver"
	"github.com/rdmastat/rdmastat/internal/testing/fakehost"
)

type (
	module = transceiver.Module
	lane   = transceiver.Lane
	limits = transceiver.Limits
	span   = transceiver.Span
)

var (
	dark = transceiver.Light{Dark: true}
	none transceiver.Number
)

func some(value float64) transceiver.Number { return transceiver.Number{Value: value, Known: true} }
func lit(dBm float64) transceiver.Light     { return transceiver.Light{Power: some(dBm)} }

// memory fails the test if a latched flag is read, even by a driver that reads 8 bytes at a time.
func memory(t *testing.T, m fakehost.EEPROM) transceiver.Memory {
	return func(s span) ([]byte, error) {
		start := int(s.Page)*128 + s.Offset
		if s.Diagnostics {
			start += 256
		}
		if start+s.Length > len(m) {
			return nil, syscall.EIO
		}
		for i := range (s.Length + 7) / 8 * 8 {
			if (m[0] == m[128] && !passesForSFP(m) || s.Diagnostics && m[0] == 3) && m.Latched(start+i) {
				t.Fatalf("%+v reads a latched flag", s)
			}
		}
		return bytes.Clone(m[start : start+s.Length]), nil
	}
}

// passesForSFP holds of a memory with text where an SFP has its names, whatever its identifier.
func passesForSFP(m fakehost.EEPROM) bool {
	names := string(bytes.Trim(m[22:36], " \x00")) + string(bytes.Trim(m[40:56], " \x00"))
	return names != "" && !strings.ContainsFunc(names, func(r rune) bool { return r < ' ' || r > '~' })
}

// The values are those that ethtool -m prints.
func qsfp28() module {
	return module{
		Manufacturer: "ACME OPTICS", Part: "AQ-100G-SR4", Serial: "Q2400017",
		Temperature: some(41.5), TemperatureWarning: some(70), TemperatureAlarm: some(75),
		RxLimits: limits{Low: some(-13.3), High: some(5.4)}, TxLimits: limits{Low: some(-11.4), High: some(5)},
		Lanes: []lane{
			{Number: 1, Rx: lit(0), Tx: lit(1)}, {Number: 2, Rx: lit(-1), Tx: lit(0.5)},
			{Number: 3, Rx: lit(-15), Tx: lit(-0.5)}, {Number: 4, Rx: dark, Tx: lit(-3)},
		},
	}
}

func osfp() module {
	return module{
		Manufacturer: "ACME PHOTONICS", Part: "AO-400G-DR4", Serial: "C2500342",
		Temperature: some(58.25), TemperatureWarning: some(75), TemperatureAlarm: some(80),
		RxLimits: limits{Low: some(-8.9), High: some(6.5)}, TxLimits: limits{Low: some(-5.9), High: some(7)},
		Lanes: []lane{
			{Number: 1, Rx: lit(1), Tx: lit(2)}, {Number: 2, Rx: dark, Tx: dark},
			{Number: 3, Rx: lit(-2), Tx: lit(1.5)}, {Number: 4, Rx: lit(0), Tx: lit(2.5)},
		},
	}
}

func onlyNames(m *module) { *m = module{Manufacturer: m.Manufacturer, Part: m.Part, Serial: m.Serial} }
func noLanes(m *module)   { m.Lanes, m.RxLimits, m.TxLimits = nil, limits{}, limits{} }
func noLimits(m *module) {
	m.TemperatureWarning, m.TemperatureAlarm, m.RxLimits, m.TxLimits = none, none, limits{}, limits{}
}

// variant changes a module, and what is expected of it.
type variant func(m fakehost.EEPROM, want *module)

func checkVariants(t *testing.T, stage func() fakehost.EEPROM, sound func() module, variants map[string]variant) {
	for name, change := range variants {
		t.Run(name, func(t *testing.T) {
			m, want := stage(), sound()
			change(m, &want)
			got, err := new(transceiver.Reader).Read(memory(t, m.Seal()))
			require.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
}

func TestSFF8636(t *testing.T) {
	checkVariants(t, fakehost.QSFP28, qsfp28, map[string]variant{
		"an optic":         func(fakehost.EEPROM, *module) {},
		"passive copper":   func(m fakehost.EEPROM, want *module) { m[147] = 0xa0; onlyNames(want) },
		"active copper":    func(m fakehost.EEPROM, want *module) { m[147] = 0xd0; noLanes(want) },
		"no monitors":      func(m fakehost.EEPROM, want *module) { clear(m[22:58]); onlyNames(want) },
		"below freezing":   func(m fakehost.EEPROM, want *module) { m.SetWords(0, 22, 0xfa80); want.Temperature = some(-5.5) },
		"two lanes":        func(m fakehost.EEPROM, want *module) { m[113] = 0x0c; want.Lanes = want.Lanes[:2] },
		"all lanes denied": func(m fakehost.EEPROM, _ *module) { m[113] = 0x0f },
		"a laser off":      func(m fakehost.EEPROM, want *module) { m[86] = 0x04; want.Lanes[2].Tx = dark },
		"page 0 for 3":     func(m fakehost.EEPROM, want *module) { copy(m.At(3, 128), m[128:256]); noLimits(want) },
		"blank limits":     func(m fakehost.EEPROM, want *module) { clear(m.At(3, 128)); noLimits(want) },
		"limits out of order": func(m fakehost.EEPROM, want *module) {
			m.SetWords(3, 178, 20000)
			want.RxLimits = limits{}
		},
		"a limit at room temperature": func(m fakehost.EEPROM, want *module) {
			m.SetWords(3, 132, 25<<8)
			want.TemperatureWarning, want.TemperatureAlarm = none, none
		},
		"the edge of darkness": func(m fakehost.EEPROM, want *module) {
			m.SetWords(0, 34, 10, 11)
			want.Lanes[0].Rx, want.Lanes[1].Rx = dark, lit(-29.59)
		},
		"an unplugged fibre": func(m fakehost.EEPROM, want *module) {
			clear(m[34:42])
			for i := range want.Lanes {
				want.Lanes[i].Rx = dark
			}
		},
		"an active cable that measures no light": func(m fakehost.EEPROM, want *module) {
			clear(m[34:42])
			clear(m.At(3, 176))
			m[220] = 0x30
			noLanes(want)
		},
		"an idle bus": func(m fakehost.EEPROM, want *module) {
			copy(m[22:], bytes.Repeat([]byte{0xff}, 36))
			want.Temperature, want.Lanes = none, nil
		},
	})
}

func TestCMIS(t *testing.T) {
	checkVariants(t, fakehost.OSFP, osfp, map[string]variant{
		"an optic":        func(fakehost.EEPROM, *module) {},
		"a passive cable": func(m fakehost.EEPROM, want *module) { m[2] = 0x80; onlyNames(want) },
		"low power":       func(m fakehost.EEPROM, want *module) { m[3] = 1 << 1; noLanes(want) },
		"no monitors":     func(m fakehost.EEPROM, want *module) { m.SetWords(1, 159, 0); onlyNames(want) },
		"blank limits":    func(m fakehost.EEPROM, want *module) { clear(m.At(2, 128)[:128]); noLimits(want) },
		"eight lanes": func(m fakehost.EEPROM, want *module) {
			m[210] = 0
			for n := 5; n <= 8; n++ {
				want.Lanes = append(want.Lanes, lane{Number: n, Rx: dark, Tx: dark})
			}
		},
	})
}

func TestAModuleWithoutPage3HasNoLimitsAndIsSoonLeftAlone(t *testing.T) {
	var reader transceiver.Reader
	m, want, asked := fakehost.QSFP28()[:256], qsfp28(), 0
	noLimits(&want)
	read := func() module {
		got, err := reader.Read(func(s span) ([]byte, error) {
			if s.Page == 3 {
				asked++
			}
			return memory(t, m)(s)
		})
		require.NoError(t, err)
		return got
	}
	for range 10 {
		assert.Equal(t, want, read())
	}
	assert.Equal(t, 3, asked)

	m = fakehost.QSFP28()
	m[196] = 'R'
	m.Seal()
	assert.Equal(t, some(75), read().TemperatureAlarm, "another module is asked anew")
	whole := m
	for range 5 {
		m = whole[:256]
		read()
		m = whole
		assert.Equal(t, some(75), read().TemperatureAlarm, "a passing refusal")
	}
}

func TestAShortPage3IsNotTakenForAMissingOne(t *testing.T) {
	_, err := new(transceiver.Reader).Read(func(s span) ([]byte, error) {
		data, err := memory(t, fakehost.QSFP28())(s)
		if s.Page == 3 {
			data = data[:48]
		}
		return data, err
	})
	assert.ErrorIs(t, err, transceiver.ErrGarbled)
}

func TestAnyWrongByteUnderAChecksumCostsThatPage(t *testing.T) {
	names := osfp()
	onlyNames(&names)
	for _, tc := range []struct {
		stage             func() fakehost.EEPROM
		page, first, last int
		want              module
	}{
		{fakehost.QSFP28, 0, 129, 223, module{}},
		{fakehost.SFP28, 0, 1, 21, module{}},
		{fakehost.SFP28, 2, 0, 95, module{Manufacturer: "ACME OPTICS", Part: "AS-25G-SR", Serial: "S2500099"}},
		{fakehost.OSFP, 0, 129, 222, module{}},
		{fakehost.OSFP, 1, 130, 255, names},
		{fakehost.OSFP, 2, 128, 255, names},
	} {
		for offset := tc.first; offset <= tc.last; offset++ {
			m := tc.stage()
			m.At(tc.page, offset)[0] ^= 0x10
			got, err := new(transceiver.Reader).Read(memory(t, m))
			require.ErrorIs(t, err, transceiver.ErrGarbled, "page %d, byte %d", tc.page, offset)
			require.Equal(t, tc.want, got)
		}
	}
}

func TestAShortPageGivesNoValue(t *testing.T) {
	whole := memory(t, fakehost.OSFP())
	got, err := new(transceiver.Reader).Read(func(s span) ([]byte, error) {
		data, err := whole(s)
		if s.Page == 0x11 {
			data = data[:len(data)-1]
		}
		return data, err
	})
	want := osfp()
	noLanes(&want)
	assert.EqualError(t, err, "page 11h is garbled: it has 47 of 48 bytes")
	assert.Equal(t, want, got)
}

func TestOtherModulesAreRefused(t *testing.T) {
	for _, filler := range []byte{0, 0x03, 0xff} {
		got, err := new(transceiver.Reader).Read(memory(t, bytes.Repeat([]byte{filler}, 256)))
		assert.ErrorIs(t, err, transceiver.ErrFormat)
		assert.Zero(t, got)
	}
}

func TestConstantPagesAreReadOnceForEachModule(t *testing.T) {
	var reader transceiver.Reader
	m := fakehost.OSFP()
	read := func() (got module, pages []uint8) {
		got, err := reader.Read(func(s span) ([]byte, error) {
			pages = append(pages, s.Page)
			return memory(t, m)(s)
		})
		require.NoError(t, err)
		return got, pages
	}
	read()
	got, pages := read()
	assert.Equal(t, osfp(), got)
	assert.Equal(t, []uint8{0, 0, 0, 0x11, 0x10}, pages)

	m[166] = 'D'
	m.SetWords(2, 128, 85<<8)
	m.Seal()
	got, _ = read()
	assert.Equal(t, some(85), got.TemperatureAlarm)
}

// FuzzRead mends the checksums if asked to, or few inputs would get past them.
func FuzzRead(f *testing.F) {
	f.Add([]byte(fakehost.QSFP28()), true, uint8(0))
	f.Add([]byte(fakehost.SFP28()), true, uint8(0))
	f.Add([]byte(fakehost.ExternalSFP28()), true, uint8(0))
	f.Add([]byte(fakehost.OSFP()), true, uint8(0))
	f.Add([]byte(fakehost.OSFP()), false, uint8(48))
	f.Fuzz(func(t *testing.T, data []byte, seal bool, shortLength uint8) {
		m := fakehost.EEPROM(bytes.Clone(data))
		if seal && len(m) >= 512 {
			m.Seal()
		}
		got, _ := new(transceiver.Reader).Read(func(s span) ([]byte, error) {
			data, err := memory(t, m)(s)
			if s.Length == int(shortLength) {
				data = data[:len(data)/2]
			}
			return data, err
		})

		within := func(n transceiver.Number, low, high float64) {
			require.False(t, n.Known && (math.IsNaN(n.Value) || n.Value < low || n.Value > high), "%v in %+v", n, got)
		}
		require.Regexp(t, `^[ -~]{0,48}$`, got.Manufacturer+got.Part+got.Serial)
		within(got.Temperature, -50, 128)
		within(got.TemperatureWarning, 40, got.TemperatureAlarm.Value)
		for _, l := range []limits{got.RxLimits, got.TxLimits} {
			within(l.Low, -40, l.High.Value)
		}
		require.LessOrEqual(t, len(got.Lanes), 8)
		for _, l := range got.Lanes {
			within(l.Rx.Power, -30, 8.17)
			within(l.Tx.Power, -30, 8.17)
		}
	})
}
